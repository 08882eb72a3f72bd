"""From two cameras' calibrations to the one rectified rig that turns disparity into metres."""

import math
from dataclasses import dataclass, replace

import numpy as np

from linstereo_ros.faults import Fault, warning

PLAUSIBLE_BASELINE = (0.005, 2.0)  # metres
_OVERRIDE = "Calibrate the cameras as a stereo pair, or set left_calibration and right_calibration"


@dataclass(frozen=True)
class Calibration:
    """One camera, as sensor_msgs/CameraInfo describes it. Matrices are row-major."""

    width: int
    height: int
    p: tuple[float, ...]
    k: tuple[float, ...] = ()
    d: tuple[float, ...] = ()
    r: tuple[float, ...] = ()
    distortion_model: str = "plumb_bob"
    binning: tuple[int, int] = (1, 1)
    roi: tuple[int, int, int, int] = (0, 0, 0, 0)  # x, y, width, height
    frame_id: str = ""

    def __post_init__(self) -> None:
        for name in ("p", "k", "d", "r", "binning", "roi"):  # lists could not key a cached remap
            object.__setattr__(self, name, tuple(getattr(self, name)))

    @property
    def image_size(self) -> tuple[int, int]:
        width, height = self.roi[2] or self.width, self.roi[3] or self.height
        return width // max(self.binning[0], 1), height // max(self.binning[1], 1)

    @property
    def usable(self) -> bool:
        finite = all(abs(self.p[i]) < 1e9 for i in (0, 2, 5, 6))  # false for NaN
        return finite and min(self.p[0], self.p[5]) > 1e-3

    @property
    def has_lens(self) -> bool:
        """Whether there are a K and an R to rectify with."""
        whole = len(self.k) == len(self.r) == 9 and all(map(math.isfinite, self.k + self.r))
        return whole and min(self.k[0], self.k[4]) > 0 and any(self.r)

    @property
    def distorted(self) -> bool:
        return any(self.d) or self.distortion_model in ("equidistant", "fisheye")

    def with_lens(self) -> "Calibration":
        """Without K and R, the camera is the undistorted one that P describes."""
        if self.has_lens:
            return self
        k, r = (*self.p[:3], *self.p[4:7], 0.0, 0.0, 1.0), tuple(np.eye(3).ravel().tolist())
        return replace(self, k=k, d=(0.0,) * 5, r=r, distortion_model="plumb_bob")

    def intrinsics(self, matrix: tuple[float, ...]) -> tuple[float, float, float, float]:
        """fx, fy, cx and cy of K or P, in the pixels of the cropped and binned image."""
        row = len(matrix) // 3
        across, down = (max(binning, 1) for binning in self.binning)
        cx, cy = matrix[2] - self.roi[0], matrix[row + 2] - self.roi[1]
        return matrix[0] / across, matrix[row + 1] / down, cx / across, cy / down


def pinhole(size: tuple[int, int], f: float, cx: float, cy: float, tx: float = 0) -> Calibration:
    """An undistorted camera. `tx` is -f times its distance to the right of the left one."""
    return Calibration(*size, tuple(map(float, (f, 0, cx, tx, 0, f, cy, 0, 0, 0, 1, 0))))


@dataclass(frozen=True)
class Rig:
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    offset: float  # cx_left - cx_right: what x_left - x_right is at infinity
    baseline: float  # metres

    def resized(self, width: int, height: int) -> "Rig":
        across, down = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * across - 0.5, (self.cy + 0.5) * down - 0.5
        fx, fy, offset = self.fx * across, self.fy * down, self.offset * across
        return Rig(width, height, fx, fy, cx, cy, offset, self.baseline)

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    @property
    def camera(self) -> Calibration:
        """The left view alone, as the depth image's camera_info describes it."""
        p = (self.fx, 0, self.cx, 0, 0, self.fy, self.cy, 0, 0, 0, 1, 0)
        return Calibration(self.width, self.height, tuple(map(float, p))).with_lens()

    @property
    def shift(self) -> int:
        """What to add to x_left - x_right, so that the search starts near infinity."""
        return 0 if -0.5 < self.offset < 16 else -math.floor(self.offset)


def rig_of(
    left: Calibration,
    right: Calibration,
    size: tuple[int, int],
    baseline: float = 0.0,
    rescale: bool = False,
) -> tuple[Rig, list[Fault]]:
    """The rig for images of this width and height, and any doubts about it."""
    if baseline and not right.usable:
        right = left
    for side, camera in (("left", left), ("right", right)):
        if not camera.usable:
            seen = f"The {side} camera is not calibrated, so there is no baseline or focal length"
            raise Fault("baseline", f"{seen}: its P begins {list(camera.p[:4])}", _OVERRIDE)
        if camera.image_size != size and all(camera.image_size) and not rescale:
            seen = "The {} calibration is for {}x{} images, but these are {}x{}"
            cure = "Calibrate at this size, or set rescale_camera_info if they were only resized"
            raise Fault("calibration size", seen.format(side, *camera.image_size, *size), cure)
    baseline = baseline or _baseline(left, right)
    first, second = (rig_alone(camera, size) for camera in (left, right))
    rig = replace(first, offset=first.cx - second.cx, baseline=baseline)
    if abs(rig.offset) >= rig.width:
        seen = f"The principal points are {rig.offset:g} px apart, more than the image is wide"
        raise Fault("calibration", seen, _OVERRIDE)
    doubts = _unit_doubts(baseline, left, right) + _shape_doubts(left, size)
    if abs(first.fx / second.fx - 1) > 0.005 or abs(first.cy - second.cy) > 1:
        values = f"fx {first.fx:g} and {second.fx:g}, cy {first.cy:g} and {second.cy:g}"
        doubts.append(
            warning("calibration", f"The two P are not a rectified pair: {values}", _OVERRIDE)
        )
    return rig, doubts


def rig_alone(camera: Calibration, size: tuple[int, int], matrix: tuple[float, ...] = ()) -> Rig:
    """One camera's P, or another of its matrices, for images of this size."""
    made_for = camera.image_size if all(camera.image_size) else size
    return Rig(*made_for, *camera.intrinsics(matrix or camera.p), 0.0, 0.0).resized(*size)


def _shape_doubts(camera: Calibration, size: tuple[int, int]) -> list[Fault]:
    if not all(made_for := camera.image_size):
        return []
    across, down = size[0] / made_for[0], size[1] / made_for[1]
    if abs(across / down - 1) < max(0.005, 1 / min(size)):  # a resize rounds each side
        return []
    seen = (
        f"The {made_for[0]}x{made_for[1]} calibration is rescaled by {across:.3g} across but "
        f"{down:.3g} down, to {size[0]}x{size[1]}. If this mode crops, depth is wrong"
    )
    return [warning("calibration size", seen, "Calibrate at this size")]


def _baseline(left: Calibration, right: Calibration) -> float:
    baseline = left.p[3] / left.p[0] - right.p[3] / right.p[0]
    values = f"P[3] (Tx) is {left.p[3]:g} on the left and {right.p[3]:g} on the right"
    if baseline < 0:
        cure = "The right Tx must be -fx * baseline. Check for swapped cameras, or set baseline"
        raise Fault("baseline", f"The baseline is negative: {values}", cure)
    if not 0 < baseline < 1e9:
        cure = f"{_OVERRIDE}, or set baseline in metres"
        raise Fault("baseline", f"The calibration has no baseline: {values}", cure)
    return baseline


def _unit_doubts(baseline: float, left: Calibration, right: Calibration) -> list[Fault]:
    if PLAUSIBLE_BASELINE[0] <= baseline <= PLAUSIBLE_BASELINE[1]:
        return []
    if baseline > PLAUSIBLE_BASELINE[1]:
        mistake = "probably in millimetres (mm) or centimetres, not metres"
    else:
        mistake = "probably not multiplied by fx"
    values = f"right P[3] {right.p[3]:g}, fx {left.p[0]:g}"
    seen = f"The baseline is {baseline:g} m ({values}). Its units look wrong: {mistake}"
    return [warning("baseline units", seen, "Make P[3] -fx * metres, or set baseline in metres")]
