"""The parts of the mask that need whole regions, and so stay on the host; and all, for arrays."""

import numpy as np

from linstereo_ros.backends import opencv_stages
from linstereo_ros.backends.opencv_stages import fixed_point, floating, trusted
from linstereo_ros.backends.stages import FIXED_POINT
from linstereo_ros.common.colour import grey
from linstereo_ros.matching.regions import Regions
from linstereo_ros.settings import MatcherSettings

__all__ = ["floating", "grey", "in_large_regions", "valid_pixels"]


def blind(image: np.ndarray) -> np.ndarray | None:
    """uint8 mask of where a view shows nothing: clipped highlights, and black margins."""
    cells = opencv_stages.blind(image)
    return cells.repeat(2, 0).repeat(2, 1)[: len(image), : image.shape[1]] if cells.any() else None


def _unspeckled(levels: np.ndarray, size: int, step: float) -> Regions:
    regions = Regions(levels, int(FIXED_POINT * step))
    regions.keep_over(size)
    return regions


def _drop_doubtful(islands: Regions, confidence: np.ndarray, size: int, threshold: float) -> None:
    """Texture that has no match still has chance ones: patches a little over the threshold."""
    margins = confidence[::2, ::2] - threshold
    islands.join_touching()
    islands.keep_over(size / 4 * max(1 - threshold, 1e-3) ** 2, islands.sums(np.square(margins)))


def without_speckles(
    disparity: np.ndarray, valid: np.ndarray, size: int, step: float
) -> np.ndarray:
    return _unspeckled(fixed_point(disparity, valid), size, step).mask


def without_doubtful_islands(
    confidence: np.ndarray, valid: np.ndarray, size: int, threshold: float
) -> np.ndarray:
    islands = Regions(valid.astype(np.int16), 1)
    _drop_doubtful(islands, confidence, size, threshold)
    return islands.mask


def in_large_regions(
    levels: np.ndarray, confidence: np.ndarray | None, settings: MatcherSettings
) -> np.ndarray:
    """The mask, from the device's levels. Generation 1 gives a confidence."""
    if not (size := settings.speckle_size):
        return levels > 0
    regions = _unspeckled(levels, size, settings.speckle_range)
    if confidence is not None:
        _drop_doubtful(regions, confidence, size, settings.confidence_threshold)
    return regions.mask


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
