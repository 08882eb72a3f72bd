"""The parts of the mask that need whole regions, and so stay on the host; and all, for arrays."""

import cv2
import numpy as np

from linstereo_ros.backends import opencv_stages
from linstereo_ros.backends.opencv_stages import fixed_point, floating, trusted
from linstereo_ros.backends.stages import FIXED_POINT
from linstereo_ros.common.colour import grey
from linstereo_ros.settings import MatcherSettings

__all__ = ["floating", "grey", "in_large_regions", "valid_pixels"]


def blind(image: np.ndarray) -> np.ndarray | None:
    """uint8 mask of where a view shows nothing: clipped highlights, and black margins."""
    cells = opencv_stages.blind(image)
    return cells.repeat(2, 0).repeat(2, 1)[: len(image), : image.shape[1]] if cells.any() else None


def _unspeckled(levels: np.ndarray, size: int, step: float) -> np.ndarray:
    return cv2.filterSpeckles(levels, 0, size, int(FIXED_POINT * step))[0] > 0


def without_speckles(
    disparity: np.ndarray, valid: np.ndarray, size: int, step: float
) -> np.ndarray:
    return _unspeckled(fixed_point(disparity, valid), size, step)


def without_doubtful_islands(
    confidence: np.ndarray, valid: np.ndarray, size: int, threshold: float
) -> np.ndarray:
    """Texture that has no match still has chance ones: patches a little over the threshold."""
    count, labels = cv2.connectedComponents(valid.view(np.uint8), connectivity=4)
    sureness = (confidence[::2, ::2] - threshold) / max(1 - threshold, 1e-3)
    kept = 4 * np.bincount(labels[::2, ::2].ravel(), np.square(sureness).ravel(), count) > size
    kept[0] = False
    return kept.take(np.asarray(labels, np.intp))


def in_large_regions(
    levels: np.ndarray, confidence: np.ndarray | None, settings: MatcherSettings
) -> np.ndarray:
    """The mask, from the device's levels, which it changes. Generation 1 gives a confidence."""
    if not (size := settings.speckle_size):
        return levels > 0
    valid = _unspeckled(levels, size, settings.speckle_range)
    if confidence is None:
        return valid
    return without_doubtful_islands(confidence, valid, size, settings.confidence_threshold)


def valid_pixels(
    left: np.ndarray,
    right: np.ndarray,
    disparity: np.ndarray,
    confidence: np.ndarray,
    settings: MatcherSettings,
) -> np.ndarray:
    """The mask that the matcher gives with a model of generation 1."""
    unseen = np.stack([opencv_stages.blind(view) for view in (left, right)])
    limits = settings.confidence_threshold, settings.max_disparity
    valid = trusted(np.maximum(disparity, 0), confidence, unseen, *limits)
    return in_large_regions(fixed_point(disparity, valid), confidence, settings)
