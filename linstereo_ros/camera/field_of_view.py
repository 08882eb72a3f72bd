"""Chooses the rectified view of two raw cameras: each one's R, and the P that they share."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from linstereo_ros.camera.geometry import Calibration

WIDEST = math.radians(100)  # along the longer side. Past it, a pinhole image is mostly smear.
MOST_ZOOM = 1.5  # of the lens's focal length. Past it, black margins are the smaller loss.
SLACK = 0.005  # of a side: how far outside the raw image the view's edge may fall


class Lens(NamedTuple):
    fx: float
    fy: float
    cx: float
    cy: float
    d: tuple[float, ...]
    model: str  # as CameraInfo names it

    @property
    def k(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def pixels(self, rays: np.ndarray) -> np.ndarray:
        """[n, 2] from [n, 3]."""
        project = cv2.fisheye.projectPoints if self.model == "equidistant" else cv2.projectPoints
        none = np.zeros((3, 1))
        return project(rays[:, None], none, none, self.k, np.array(self.d))[0].reshape(-1, 2)


class Pose(NamedTuple):
    """x_right = rotation @ x_left + translation, in metres."""

    rotation: np.ndarray
    translation: np.ndarray


def rectifying(
    lenses: tuple[Lens, Lens], pose: Pose, size: tuple[int, int]
) -> tuple[Calibration, Calibration]:
    """The widest view that both cameras fill, with zero disparity at infinity.

    That is OpenCV's choice at alpha 0, as in camera_calibration's files, where it is sound. It
    comes of undistorting the corners, which fails for fisheyes and for polynomials that fold.
    """
    fisheye = any(lens.model == "equidistant" for lens in lenses)
    left, right = ((lens.k, np.zeros(5) if fisheye else np.array(lens.d)) for lens in lenses)
    *rotations, p = cv2.stereoRectify(
        *left, *right, size, pose.rotation, pose.translation.reshape(3, 1), alpha=0
    )[:3]
    own = float(np.mean([(lens.fx, lens.fy) for lens in lenses]))
    shortest = max(size) / 2 / math.tan(WIDEST / 2)
    shortest = max(shortest if fisheye else min(shortest, 0.99 * own), 0.6 * own)
    longest = max(shortest, MOST_ZOOM * own)

    def filled(view: tuple[float, float, float]) -> bool:
        return all(_fills(*camera, view, size) for camera in zip(lenses, rotations, strict=True))

    view = p[0, 0], p[0, 2], p[1, 2]
    if fisheye or not (shortest <= view[0] <= longest and filled(view)):
        middle = (np.array(size) - 1) / 2
        x, y, z = sum(
            rotation @ np.linalg.solve(lens.k, [*middle, 1])
            for lens, rotation in zip(lenses, rotations, strict=True)
        ) + np.zeros(3)
        for f in np.geomspace(shortest, longest, 60).tolist():
            if filled(view := (f, middle[0] - f * x / z, middle[1] - f * y / z)):
                break
    f, cx, cy = map(float, view)
    first, second = (
        Calibration(
            *size,
            (f, 0.0, cx, tx, 0.0, f, cy, 0.0, 0.0, 0.0, 1.0, 0.0),
            tuple(lens.k.ravel().tolist()),
            lens.d,
            tuple(rotation.ravel().tolist()),
            lens.model,
        )
        for lens, rotation, tx in zip(
            lenses, rotations, (0.0, -f * math.hypot(*pose.translation)), strict=True
        )
    )
    return first, second


def _fills(
    lens: Lens, rotation: np.ndarray, view: tuple[float, float, float], size: tuple[int, int]
) -> bool:
    """Whether the view's edge lies in the raw image, and short of where the lens model folds."""
    f, cx, cy = view
    along, ends = np.repeat(np.linspace(0, 1, 17), 2), np.tile([0.0, 1.0], 17)
    edge = np.column_stack([np.r_[along, ends], np.r_[ends, along]]) * (np.array(size) - 1)
    rays = np.column_stack([(edge - (cx, cy)) / f, np.ones(len(edge))]) @ rotation
    if not (rays[:, 2] > 0).all():
        return False
    # Each ray, and those on the way to it from the lens's axis.
    steps = np.linspace(0.05, 1, 20)[:, None, None] * [1, 1, 0] + [0, 0, 1]
    pixels = lens.pixels((steps * rays).reshape(-1, 3)).reshape(len(steps), -1, 2)
    if not (np.abs((pixels[-1] + 0.5) / size - 0.5) <= 0.5 + SLACK).all():
        return False
    radii = np.hypot(pixels[..., 0] - lens.cx, pixels[..., 1] - lens.cy)
    return bool((np.diff(radii, axis=0) >= 0).all())
