"""OpenCV's semi-global matcher, as the yardstick. The node never runs it."""

import cv2
import numpy as np

from linstereo_ros.common.colour import grey


def _matcher(disparities: int, mode: int) -> cv2.StereoSGBM:
    return cv2.StereoSGBM.create(
        numDisparities=-(-disparities // 16) * 16, blockSize=5, P1=200, P2=800, disp12MaxDiff=1,
        preFilterCap=31, uniquenessRatio=10, speckleWindowSize=100, speckleRange=2, mode=mode,
    )  # fmt: skip


def as_in_ros(left: np.ndarray, right: np.ndarray, disparities: int = 192) -> np.ndarray:
    """What stereo_image_proc spends its time on."""
    matcher, views = _matcher(disparities, cv2.STEREO_SGBM_MODE_SGBM), [grey(left), grey(right)]
    lacking = matcher.getNumDisparities() + 3 - left.shape[1]
    if lacking > 0:  # OpenCV refuses an image that is no wider than the range
        views = [np.pad(view, ((0, 0), (0, lacking))) for view in views]
    return matcher.compute(views[0], views[1])[:, : left.shape[1]]


def at_its_best(
    left: np.ndarray, right: np.ndarray, disparities: int
) -> tuple[np.ndarray, np.ndarray]:
    """A dense disparity and the mask: the left border is padded, and holes take the background."""
    matcher = _matcher(disparities, cv2.STEREO_SGBM_MODE_SGBM_3WAY)
    border = matcher.getNumDisparities()
    first, second = (np.pad(grey(view), ((0, 0), (border, 0)), "edge") for view in (left, right))
    disparity = matcher.compute(first, second)[:, border:] / np.float32(16)
    dense = filled(np.where(disparity >= 0, disparity, np.nan))
    return cv2.medianBlur(dense, 5), disparity >= 0


def filled(disparity: np.ndarray) -> np.ndarray:
    """Each NaN takes the farther of the nearest numbers in its row, or 0."""
    nearest = np.fmin(_carried(disparity), _carried(disparity[:, ::-1])[:, ::-1])
    return np.nan_to_num(nearest).astype(np.float32)


def _carried(values: np.ndarray) -> np.ndarray:
    """Each NaN replaced by the last number before it in its row."""
    sources = np.maximum.accumulate(np.isfinite(values) * np.arange(values.shape[1]), 1)
    return np.take_along_axis(values, sources, 1)
