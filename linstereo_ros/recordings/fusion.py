"""Posed depth images into one coloured mesh, by Open3D's TSDF."""

import sys
from pathlib import Path
from typing import Any

import numpy as np

from linstereo_ros.common.files import write_atomically
from linstereo_ros.faults import Fault, first_line
from linstereo_ros.recordings.tracking import View

BLOCK = 8  # voxels a side
MOST_BLOCKS = 1 << 18  # 134 million voxels: about 4 GB, when the mesh is made
TRUNCATION = 6.0  # voxels
FEWEST_VIEWS = 3  # of a surface that is kept, which rids the model of passing fish


def import_open3d() -> Any:
    try:
        import open3d
    except (ImportError, OSError) as error:
        seen = f"--fuse needs Open3D, which {sys.executable} cannot import ({first_line(error)})"
        libraries = "sudo apt install libusb-1.0-0 libgl1 libegl1"
        absent = isinstance(error, ModuleNotFoundError)
        package = "pip install open3d-cpu (the extra `fuse`), and " if absent else ""
        raise Fault("installation", seen, f"Run {package}{libraries}") from error
    open3d.utility.set_verbosity_level(open3d.utility.VerbosityLevel.Error)
    return open3d


class Volume:
    def __init__(self, voxel_size: float) -> None:
        self._open3d = import_open3d()
        core = self._open3d.core
        self.voxel_size, self.views = voxel_size, 0
        self._grid = self._open3d.t.geometry.VoxelBlockGrid(
            ("tsdf", "weight", "color"), (core.float32,) * 3, (1, 1, 3), voxel_size, BLOCK, 4096
        )

    @property
    def full(self) -> bool:
        return bool(self._grid.hashmap().size() > 0.9 * MOST_BLOCKS)

    def add(self, view: View, pose: np.ndarray) -> None:
        """The view's image is RGB."""
        tensor, image = self._open3d.core.Tensor, self._open3d.t.geometry.Image
        # Open3D looks for blocks at every fourth pixel, and farther away would miss some.
        farthest = self.voxel_size * view.rig.fx * BLOCK / 3
        metres = np.where(view.depth < farthest, view.depth, np.float32(0))
        if not metres[: view.rig.height // 4 * 4 : 4, : view.rig.width // 4 * 4 : 4].any():
            return
        depth, colour = (image(tensor(a)) for a in (metres, view.image / np.float32(255)))
        camera = tensor(view.matrix), tensor(np.linalg.inv(pose)), 1.0, farthest, TRUNCATION
        try:
            blocks = self._grid.compute_unique_block_coordinates(depth, *camera)
            self._grid.integrate(blocks, depth, colour, *camera)
        except (RuntimeError, MemoryError) as error:
            seen = f"Open3D failed ({first_line(error)})"
            raise Fault("fusion", seen, "Raise --voxel-size") from error
        self.views += 1

    def write(self, path: Path) -> int:
        """A binary PLY file, if there are any triangles. Returns their number."""
        if not self.views:
            return 0
        views = min(FEWEST_VIEWS, (self.views + 1) // 2)
        mesh = self._grid.extract_triangle_mesh(views - 0.5)
        triangles = mesh.triangle.indices.numpy()
        if not len(triangles):
            return 0
        vertices = np.empty(len(mesh.vertex.positions), [("xyz", "<f4", 3), ("rgb", "u1", 3)])
        vertices["xyz"] = mesh.vertex.positions.numpy()
        vertices["rgb"] = np.rint(255 * mesh.vertex.colors.numpy().clip(0, 1))
        faces = np.empty(len(triangles), [("count", "u1"), ("corners", "<i4", 3)])
        faces["count"], faces["corners"] = 3, triangles
        lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
        lines += [f"property float {axis}" for axis in "xyz"]
        lines += [f"property uchar {channel}" for channel in ("red", "green", "blue")]
        lines += [f"element face {len(faces)}", "property list uchar int vertex_indices"]
        write_atomically(
            path,
            b"".join(["\n".join([*lines, "end_header\n"]).encode(), vertices.data, faces.data]),
        )
        return len(faces)
