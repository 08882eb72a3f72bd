"""The matcher's contrast stretch, for arrays."""

from linstereo_ros.backends.opencv_contrast import stretched
from linstereo_ros.model.frame.contrast import CELL, LEAST_GAIN, MOST_GAIN, OUTLYING

__all__ = ["CELL", "LEAST_GAIN", "MOST_GAIN", "OUTLYING", "stretched"]
