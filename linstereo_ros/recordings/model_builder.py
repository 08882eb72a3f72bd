"""Places each view, by tracking or by TF, and fuses only those whose place is sure."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from linstereo_ros.camera.depth import DepthFrame
from linstereo_ros.camera.views import Views
from linstereo_ros.common.colour import as_rgb
from linstereo_ros.faults import Fault, Level, warning
from linstereo_ros.recordings.fusion import Volume
from linstereo_ros.recordings.source import Shot, listed
from linstereo_ros.recordings.tracking import Tracker, View, agrees, moved
from linstereo_ros.recordings.transforms import Transforms, quaternion

VOXELS_ACROSS, FINEST = 320, 0.25  # the view, by default; pixels, at the least


def voxel_size_for(frames: list[DepthFrame], asked: float | None = None) -> float:
    """By default, one or two pixels wide at the usual range."""
    known = np.concatenate([np.empty(0), *(f.metres[np.isfinite(f.metres)][::7] for f in frames)])
    if not known.size:
        return asked or 0.01
    usual, rig = float(np.median(known)), frames[0].rig
    fitting = float(f"{usual / rig.fx * max(rig.width / VOXELS_ACROSS, 1.5):.2g}")
    if asked and not FINEST * usual / rig.fx <= asked <= usual / 4:
        pixel = f"{usual:.3g} m away, where a pixel is {usual / rig.fx:.2g} m wide"
        seen = f"--voxel-size {asked:g} does not suit a scene {pixel}"
        raise Fault("bad setting", seen, f"Give it in metres, such as {fitting:g}")
    return asked or fitting


class TfPoses:
    """The poses of a bag's TF, where the depth bears them out."""

    def __init__(self, transforms: Transforms, fixed_frame: str) -> None:
        self._transforms, self._fixed = transforms, fixed_frame
        self._origin: np.ndarray | None = None
        self._points = np.zeros((0, 3))  # the last placed view's

    def locate(self, view: View, views: Views, stamp: int) -> np.ndarray | str:
        """The pose in the first view's frame, or why there is none."""
        if (pose := self._transforms.pose(views.frame_id, self._fixed, stamp)) is None:
            return "TF has no pose"
        if views.optics and views.optics[0].raw and views.optics[0].camera.r:
            pose[:3, :3] = pose[:3, :3] @ np.reshape(views.optics[0].camera.r, (3, 3)).T
        self._origin = np.linalg.inv(pose) if self._origin is None else self._origin
        pose = self._origin @ pose
        if not agrees(moved(self._points, np.linalg.inv(pose)), view):
            return "The depth contradicts TF's pose"
        self._points = moved(view.sparse_points, pose)
        return pose


@dataclass
class _Gap:
    why: str
    first: str
    last: str
    pairs: int = 0

    def __str__(self) -> str:
        return self.first if self.pairs == 1 else f"{self.first} to {self.last}"


class ModelBuilder(ExitStack):
    """However the block ends, fused.ply and trajectory.txt hold what was placed."""

    def __init__(
        self,
        folder: Path,
        voxel_size: float,
        poses: TfPoses | None,
        say: Callable[[Level, str], None],
    ) -> None:
        super().__init__()
        self._folder, self._poses, self._say = folder, poses, say
        self.volume, self._tracker = Volume(voxel_size), Tracker()
        self._gaps: list[_Gap] = []
        self._lost, self._origin, self._full_at = False, "", ""
        self.placed = self.triangles = 0
        self.length = 0.0  # of the path, in metres
        self._place = np.zeros(3)
        self.callback(self._write_mesh)

    def add(self, shot: Shot, views: Views, frame: DepthFrame) -> None:
        depth = np.where(np.isfinite(frame.metres), frame.metres, np.float32(np.nan))
        view = View(as_rgb(views.left), depth, frame.rig)
        pose = (
            self._poses.locate(view, views, shot.stamp or 0)
            if self._poses
            else self._tracker.locate(view)
        )
        if not isinstance(pose, np.ndarray):
            self._miss(shot, pose or "Tracking is lost")
            return
        self._lost, self._origin = False, self._origin or shot.name
        self._write_pose(shot, pose)
        if self.volume.full:
            self._full_at = self._full_at or shot.name
        else:
            self.volume.add(view, pose)

    def _miss(self, shot: Shot, why: str) -> None:
        if not self._lost or self._gaps[-1].why != why:
            self._gaps.append(_Gap(why, shot.name, shot.name))
            self._say(Level.WARN, f"{why} at {shot.name}. Nothing is fused until that ends.")
        self._lost, self._gaps[-1].last = True, shot.name
        self._gaps[-1].pairs += 1

    def _write_pose(self, shot: Shot, pose: np.ndarray) -> None:
        time = f"{shot.time:.6f}" if shot.stamp is None else f"{Decimal(shot.stamp).scaleb(-9):.9f}"
        values = (f"{value:.7f}" for value in (*pose[:3, 3], *quaternion(pose[:3, :3])))
        with (self._folder / "trajectory.txt").open("a") as file:
            print(time, *values, file=file)
        self.length += float(np.linalg.norm(pose[:3, 3] - self._place))
        self._place, self.placed = pose[:3, 3], self.placed + 1

    def _write_mesh(self) -> None:
        self.triangles = self.volume.write(self._folder / "fused.ply")

    def faults(self) -> list[Fault]:
        """What the model lacks."""
        faults = []
        for why in dict.fromkeys(gap.why for gap in self._gaps):
            gaps = [gap for gap in self._gaps if gap.why == why]
            seen = f"{why} for {sum(gap.pairs for gap in gaps)} pairs, which the model leaves out"
            cure = "Check the calibration, lower --every, or model the rest with --start"
            cure = cure if self._lost else ""
            if self._poses:
                cure = "Check that TF ends in the left optical frame, or leave out --fixed-frame"
            where = listed([str(gap) for gap in gaps], 10)
            faults.append(warning("tracking", f"{seen}: {where}", cure))
        if self._full_at:
            seen = f"The model reached its greatest size, and ends at {self._full_at}"
            faults.append(Fault("fusion", seen, "Raise --voxel-size, or fuse it in parts"))
        if not self.triangles:
            seen = "There is no fused.ply: no surface was seen from enough known places"
            faults.append(Fault("fusion", seen, "Check the depth in depth.mp4, and --voxel-size"))
        return faults

    def summary(self) -> str:
        mesh = f"{self.triangles} triangles at a voxel size of {self.volume.voxel_size:g} m"
        path = f"a path of {self.length:.3f} m from {self._origin}, which is the origin"
        return f"Fused {self.volume.views} pairs into {mesh}, along {path}"
