"""Middlebury 2014's Motorcycle pair (Scharstein et al.), which scikit-image ships."""

from typing import NamedTuple

import numpy as np

from linstereo_ros.camera.geometry import Calibration, pinhole

# Its calibration at this size, from scikit-image's documentation.
FOCAL, CX, CY, DOFFS, BASELINE = 994.978, 311.193, 254.877, 31.086, 0.193001


class Motorcycle(NamedTuple):
    left: np.ndarray
    right: np.ndarray
    disparity: np.ndarray  # NaN where unknown
    metres: np.ndarray
    cameras: tuple[Calibration, Calibration]


def motorcycle() -> Motorcycle:
    from skimage.data import stereo_motorcycle

    left, right, disparity = stereo_motorcycle()
    disparity, size = np.where(np.isfinite(disparity), disparity, np.nan), left.shape[1::-1]
    cameras = pinhole(size, FOCAL, CX, CY), pinhole(size, FOCAL, CX + DOFFS, CY, -FOCAL * BASELINE)
    return Motorcycle(left, right, disparity, FOCAL * BASELINE / (disparity + DOFFS), cameras)
