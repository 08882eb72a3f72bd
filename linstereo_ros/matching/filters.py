"""The parts of the mask that need whole regions, and so stay on the host; and all, for arrays."""

import cv2
import numpy as np

from linstereo_ros.backends.stages import FIXED_POINT
from linstereo_ros.common.colour import grey
from linstereo_ros.matching.padding import halves_of, options_for, padded
from linstereo_ros.model.frame import mask
from linstereo_ros.settings import MatcherSettings

__all__ = ["grey", "in_large_regions", "valid_pixels"]


def blind(image: np.ndarray) -> np.ndarray | None:
    """uint8 mask of where a view shows nothing: clipped highlights, and black margins."""
    cells = mask.blind(halves_of(image), clipping_too=True)[0].numpy().astype(np.uint8)
    return cells.repeat(2, 0).repeat(2, 1)[: len(image), : image.shape[1]] if cells.any() else None


def floating(disparity: np.ndarray) -> np.ndarray:
    return mask.floating(padded(disparity))[0, : len(disparity), : disparity.shape[1]].numpy()


def _fixed_point(disparity: np.ndarray, valid: np.ndarray) -> np.ndarray:
    return (disparity * FIXED_POINT + 1).astype(np.int16) * valid


def _unspeckled(levels: np.ndarray, size: int, step: float) -> np.ndarray:
    return cv2.filterSpeckles(levels, 0, size, int(FIXED_POINT * step))[0] > 0


def without_speckles(
    disparity: np.ndarray, valid: np.ndarray, size: int, step: float
) -> np.ndarray:
    return _unspeckled(_fixed_point(disparity, valid), size, step)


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
    maps = padded(disparity)[None], padded(confidence)[None]
    unseen = mask.blind(halves_of(left, right), clipping_too=True)
    trusted = mask.trusted(*maps, unseen, options_for(left, settings))
    valid = trusted[0, 0, : len(left), : left.shape[1]].numpy()
    return in_large_regions(_fixed_point(disparity, valid), confidence, settings)
