"""The matcher's contrast stretch, for arrays."""

import cv2
import numpy as np

from linstereo_ros.matching.padding import halves_of, options_for
from linstereo_ros.model.frame.contrast import CELL, LEAST_GAIN, MOST_GAIN, OUTLYING, stretch

__all__ = ["CELL", "LEAST_GAIN", "MOST_GAIN", "OUTLYING", "stretched"]


def stretched(left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two uint8 RGB views. A pair that about fills the range of any channel is left as it is."""
    affine = stretch(halves_of(left, right), options_for(left)).numpy()
    if np.array_equal(affine, np.eye(3, 4)):
        return left, right
    return cv2.transform(left, affine), cv2.transform(right, affine)
