"""The calib.txt of Middlebury and ETH3D, whose baseline is in millimetres."""

import re

from linstereo_ros.camera.stereo_calibration import Projected, StereoCalibration
from linstereo_ros.io.calibration_formats import values as read


def from_text(text: str) -> StereoCalibration:
    given = read.entries(text, "=")
    size = read.image_size("the size", [read.required(given, n) for n in ("width", "height")])
    left, right = (
        read.pinhole_terms(
            name, read.finite(name, re.findall(r"[^\[\];\s]+", read.required(given, name)), 9)
        )
        for name in ("cam0", "cam1")
    )
    (baseline,) = read.finite("baseline", [read.required(given, "baseline")], 1)
    tx = -right[0] * baseline / 1000
    cameras = read.undistorted(size, left, 0), read.undistorted(size, right, tx)
    return StereoCalibration([Projected(size, cameras)])
