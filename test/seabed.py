"""A pass over a seabed with boulders, ray-traced through air, a flat port and water.

`python test/seabed.py FOLDER` surveys a long pass, and prints the errors of its path and mesh.
"""

import os
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest

WATER, GLASS, PORT, THICKNESS, BASELINE = 1.34, 1.5, 0.005, 0.01, 0.12
HAZE, FADING = np.array([20, 80, 100]), np.array([0.4, 0.15, 0.12])  # of red, green and blue
BOULDERS = [  # x, y, z and radius. The seabed is z = 0, and z is up.
    (0.55 * n - 0.4, 0.4 * np.sin(2.4 * n), 0.03, 0.17 + 0.06 * np.cos(1.7 * n)) for n in range(12)
]


def require_open3d():
    """It needs system libraries, which only CI is sure to have."""
    try:
        import open3d
    except (ImportError, OSError) as error:
        if os.environ.get("CI") or "cannot open shared object" not in str(error):
            raise
        pytest.skip(f"Open3D lacks a system library: {error}")
    return open3d


def write_video(path, frames, rate=10, codec="libx264", times=None, muxer=None, **options):
    with av.open(str(path), "w", options=muxer or {}) as container:
        stream = container.add_stream(codec, rate, options or {"crf": "16"})
        encoder = stream.codec_context
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        for n, image in enumerate(frames):
            if not n:
                encoder.height, encoder.width = image.shape[:2]
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), "rgb24")
            frame.pts = times[n] if times else n
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    return path


def poses(count, step):
    """The left camera's, in the world: 1.4 m up, looking down and ahead, and swaying."""
    for x in step * np.arange(count):
        down = np.array([[0, -1, 0], [-1, 0, 0], [0, 0, -1.0]])
        turn = np.array([0.3 + 0.04 * np.sin(3 * x), 0.05 * np.sin(2 * x), 0.12 * np.sin(1.5 * x)])
        pose = np.eye(4)
        pose[:3, :3] = down @ cv2.Rodrigues(turn)[0]
        pose[:3, 3] = x, 0.12 * np.sin(2 * x), 1.4 + 0.06 * np.sin(2.5 * x)
        yield pose


class Seabed:
    def __init__(self, size=(320, 240), boulders=BOULDERS, water=WATER, seed=0):
        self.size, self.f, self.boulders = size, 0.7 * size[0], boulders
        self._random = np.random.default_rng(seed)
        noises = (self._random.normal(size=(n, n, 3)).astype("f4") for n in (16, 64, 160, 400))
        layers = sum(cv2.resize(n, (1024, 1024), interpolation=cv2.INTER_CUBIC) for n in noises)
        self._sand = (150, 140, 120) + 20 * layers[..., :1] + 4 * layers
        x, y = np.meshgrid(*((np.arange(n) - (n - 1) / 2) / self.f for n in size))
        sines = np.dstack([x, y]) / np.sqrt(1 + x * x + y * y)[..., None]  # by Snell's law, over n
        air, glass, self._rays = (self._ray(sines / index) for index in (1, GLASS, water))
        self._starts = PORT * air / air[..., 2:] + THICKNESS * glass / glass[..., 2:]
        self._starts *= water != 1

    @staticmethod
    def _ray(sines):
        return np.dstack([sines, np.sqrt(1 - (sines**2).sum(2))]).astype("f4")

    def view(self, pose, side=0):
        turn, place = pose[:3, :3].T.astype("f4"), pose[:3, 3].astype("f4")
        starts = (self._starts + np.float32([side * BASELINE, 0, 0])) @ turn + place
        rays = self._rays @ turn
        reach = -starts[..., 2] / rays[..., 2]
        for *centre, radius in (b for b in self.boulders if abs(b[0] - place[0] - 0.5) < 1.8):
            to = np.float32(centre) - starts
            along = np.einsum("ijk,ijk->ij", to, rays)
            inside = radius**2 - np.einsum("ijk,ijk->ij", to, to) + along**2
            reach = np.where(inside > 0, np.minimum(reach, along - np.sqrt(abs(inside))), reach)
        points = starts + rays * reach[..., None]
        at = ((points[..., :2] + points[..., 2:] * (0.7, 0.5)) * 200 + 300).astype("f4")
        sand = cv2.remap(self._sand, at, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        clear, lamp = np.exp(-FADING * reach[..., None]), self._rays[..., 2:] ** 3
        image = sand * clear * lamp * np.where(points[..., 2:] > 0.005, 0.8, 1.1) + HAZE * (
            1 - clear
        )
        return (image + self._random.normal(0, 1.5, image.shape)).clip(0, 255).astype(np.uint8)

    def side_by_side(self, pose):
        return np.hstack([self.view(pose, 0), self.view(pose, 1)])

    def calibration(self, path):
        """In air, as a Kalibr chain."""
        width, height = self.size
        lens = (
            "  camera_model: pinhole\n  distortion_model: radtan\n"
            f"  distortion_coeffs: [0, 0, 0, 0]\n  resolution: [{width}, {height}]\n"
            f"  intrinsics: [{self.f}, {self.f}, {(width - 1) / 2}, {(height - 1) / 2}]\n"
        )
        pose = f"[[1, 0, 0, {-BASELINE}], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]]"
        path.write_text(f"cam0:\n{lens}cam1:\n{lens}  T_cn_cnm1: {pose}\n")
        return path

    def errors(self, folder, path):
        """The relative error of the path's length, and each vertex's over its nearest range."""
        found, true = np.loadtxt(folder / "trajectory.txt")[:, 1:4], np.array(path)[:, :3, 3]
        lengths = [
            np.linalg.norm(np.diff(places, axis=0), axis=1).sum() for places in (found, true)
        ]
        mesh = require_open3d().io.read_triangle_mesh(str(folder / "fused.ply"))
        points = np.asarray(mesh.transform(path[0]).vertices)
        off = points[:, 2]
        for *centre, radius in self.boulders:
            off = np.minimum(off, np.linalg.norm(points - centre, axis=1) - radius)
        ranges = np.min([np.linalg.norm(points - place, axis=1) for place in true], axis=0)
        return lengths[0] / lengths[1] - 1, abs(off) / ranges


if __name__ == "__main__":
    from linstereo_ros.cli import main

    folder, scene, path = Path(sys.argv[1]), Seabed((640, 480)), list(poses(100, 0.04))
    video, out = folder / "pass.mp4", folder / "survey"
    if not video.exists():
        folder.mkdir(parents=True, exist_ok=True)
        write_video(video, map(scene.side_by_side, path))
    lens = ["--calibration", str(scene.calibration(folder / "air.yaml"))]
    lens += ["--refractive-index", str(WATER)]
    main(["survey", str(video), "-o", str(out), "--fuse", *lens, *sys.argv[2:]])
    length, mesh = scene.errors(out, path)
    print(f"Path {length:+.2%}. Of {len(mesh)} vertices, {np.mean(mesh < 0.02):.1%} are within 2 %")
    print(f"of their range, and nine in ten within {np.percentile(mesh, 90):.2%}.")
