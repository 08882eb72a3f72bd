"""KITTI's calib_cam_to_cam.txt, and the calib.txt that holds only each camera's P."""

from typing import Any

import numpy as np

from linstereo_ros.camera.stereo_calibration import Projected, Raw, Size, StereoCalibration
from linstereo_ros.faults import Fault
from linstereo_ros.io.calibration_formats import values as read

CAMERAS = ("02", "03")


def from_text(text: str) -> StereoCalibration:
    given = {name: value.split() for name, value in read.entries(text, ":").items()}
    notices = [read.note("calibration", "Of KITTI's cameras, the colour pair 02 and 03 is used")]
    if "p2" in given:
        return StereoCalibration([_rectified(given, ("P2", "P3"), None)], notices)
    modes: list[Raw | Projected] = []
    if "k_02" in given:
        modes.append(_raw(given, notices))
    if "p_rect_02" in given or not modes:
        modes.append(_rectified(given, ("P_rect_02", "P_rect_03"), _size(given, "S_rect")))
    if len(modes) == 2 and modes[0].size == modes[1].size:
        seen = "The raw and rectified sizes are equal, so the images are taken to be raw"
        return StereoCalibration(modes[:1], [*notices, read.note("calibration", seen)])
    return StereoCalibration(modes, notices)


def _size(given: dict[str, Any], name: str) -> Size:
    return read.image_size(f"{name}_02", read.required(given, f"{name}_02"))


def _numbers(given: dict[str, Any], name: str, count: int) -> tuple[float, ...]:
    return read.finite(name, read.required(given, name), count)


def _raw(given: dict[str, Any], notices: list[Fault]) -> Raw:
    """R and T take camera 00's coordinates to each camera's."""
    left, right = (
        read.lens(
            f"camera {n}",
            read.pinhole_terms(f"K_{n}", _numbers(given, f"K_{n}", 9)),
            _numbers(given, f"D_{n}", 5),
            "plumb_bob",
        )
        for n in CAMERAS
    )
    r2, r3 = (read.rotation(f"R_{n}", _numbers(given, f"R_{n}", 9)) for n in CAMERAS)
    t2, t3 = (np.array(_numbers(given, f"T_{n}", 3)) for n in CAMERAS)
    pose = read.pose("T (from T_02 and T_03)", r3 @ r2.T, t3 - r3 @ r2.T @ t2, notices)
    return Raw(_size(given, "S"), (left, right), pose)


def _rectified(given: dict[str, Any], names: tuple[str, str], size: Size | None) -> Projected:
    """Each Tx is measured from camera 00, and ROS wants it from the left camera."""
    matrices = [_numbers(given, name, 12) for name in names]
    left, right = (
        read.undistorted(size, (p[0], p[5], p[2], p[6]), p[3] - matrices[0][3]) for p in matrices
    )
    return Projected(size, (left, right))
