"""The distance between two pixels of the rectified left image, with an error bar."""

from dataclasses import dataclass

import numpy as np

from linstereo_ros.camera.depth import DepthFrame
from linstereo_ros.faults import Fault

Pixel = tuple[float, float]  # x, y
REACH = 2  # pixels around a point that must lie on its surface
MOST_STEP = 1.0  # pixels of disparity between neighbours; more is an edge


@dataclass(frozen=True)
class Length:
    metres: float
    error: float  # from the model's error bound alone: the calibration's own error comes on top
    pixels: tuple[Pixel, Pixel]
    points: np.ndarray  # [2, 3] metres, in the left view's optical frame

    def __str__(self) -> str:
        digits = 3 if self.error >= 0.001 else 4
        return f"{self.metres:.{digits}f} m ± {self.error:.{digits}f} m"


def length_between(frame: DepthFrame, first: Pixel, second: Pixel) -> Length:
    """Raises a Fault for a point of unknown depth or on an edge, and never guesses."""
    if np.isnan(frame.rig.baseline):
        raise Fault("length", "A length needs a calibration", "Give one")
    points, slacks = map(np.array, zip(_point(frame, first), _point(frame, second), strict=True))
    between = points[1] - points[0]
    # Each point can only be wrong along its own ray, and the two errors are taken as independent.
    metres = float(np.linalg.norm(between))
    changes = [
        max(abs(np.linalg.norm(between + way * slack) - metres) for way in (-1, 1))
        for slack in slacks
    ]
    return Length(metres, float(np.hypot(*changes)), (first, second), points)


def _point(frame: DepthFrame, pixel: Pixel) -> tuple[np.ndarray, np.ndarray]:
    """Where it is, and its error as a vector."""
    rig, name = frame.rig, f"The point {pixel[0]:g},{pixel[1]:g}"
    if not (-0.5 < pixel[0] < rig.width - 0.5 and -0.5 < pixel[1] < rig.height - 0.5):
        seen = f"{name} is outside the {rig.width}x{rig.height} rectified left image"
        raise Fault("length", seen, "Give its column and then its row")
    x, y = round(pixel[0]), round(pixel[1])
    if not np.isfinite(depth := frame.metres[y, x]):
        why = "unknown" if np.isnan(depth) else "outside min_range and max_range"
        raise Fault("length", f"{name} has a depth that is {why}", "Choose one that has a depth")
    around = frame.measured[max(y - REACH, 0) : y + REACH + 1, max(x - REACH, 0) : x + REACH + 1]
    steps = np.concatenate([np.diff(around, axis=axis).ravel() for axis in (0, 1)])
    if not (np.abs(steps) <= MOST_STEP).all():  # the mask leaves NaN between two surfaces
        seen = f"{name} is on an edge: within {REACH} px the depth jumps, or is unknown"
        raise Fault("length", seen, "Choose one a little further inside the object")
    ray = np.array([(pixel[0] - rig.cx) / rig.fx, (pixel[1] - rig.cy) / rig.fy, 1])
    return ray * depth, ray * frame.error_metres[y, x]
