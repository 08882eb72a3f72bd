import cv2
import numpy as np
import pytest

from linstereo_ros.matching.filters import in_large_regions
from linstereo_ros.matching.regions import Regions
from linstereo_ros.settings import MatcherSettings


def patches(rng, shape, high):
    """Random values, each over a block of a random size."""
    down, across = rng.integers(1, 6, 2)
    return rng.uniform(0, high, shape).repeat(down, 0).repeat(across, 1)[: shape[0], : shape[1]]


def by_opencv(levels, confidence, settings):
    size, threshold = settings.speckle_size, settings.confidence_threshold
    valid = cv2.filterSpeckles(levels.copy(), 0, size, int(16 * settings.speckle_range))[0] > 0
    if confidence is None:
        return valid
    count, labels = cv2.connectedComponents(valid.view(np.uint8), connectivity=4)
    sureness = ((confidence - threshold) / (1 - threshold)) ** 2
    worth = 4 * np.bincount(labels[::2, ::2].ravel(), sureness[::2, ::2].ravel(), count)
    return valid & (worth > size)[labels]


@pytest.mark.parametrize("generation", [1, 2])
def test_the_mask_is_opencvs_at_any_size_and_step(generation):
    rng, partly_kept = np.random.default_rng(generation), 0
    for _ in range(400):
        shape = tuple(rng.choice([1, 2, 7, 24, 41], 2, p=[0.1, 0.1, 0.1, 0.35, 0.35]))
        levels = 1 + patches(rng, shape, 60) + patches(rng, shape, 30)
        levels = (levels * (patches(rng, shape, 1) > rng.uniform(0, 0.5))).astype(np.int16)
        confidence = (0.4 + patches(rng, shape, 0.6)).astype("f4") if generation == 1 else None
        settings = MatcherSettings(
            speckle_size=int(rng.integers(1, 30)), speckle_range=int(rng.integers(0, 40)) / 16
        )
        expected = by_opencv(levels, confidence, settings)
        np.testing.assert_array_equal(in_large_regions(levels, confidence, settings), expected)
        partly_kept += 0 < expected.sum() < (levels > 0).sum()
    assert partly_kept > 150


@pytest.mark.parametrize("turns", range(4))
def test_a_long_thin_winding_thing_is_one_region(turns):
    levels = np.zeros((201, 201), np.int16)
    levels[:, ::2], levels[0, 1::4], levels[-1, 3::4] = 9, 9, 9
    levels = np.rot90(levels, turns)
    regions = Regions(levels, 0)
    regions.keep_over(np.count_nonzero(levels) - 1)
    np.testing.assert_array_equal(regions.mask, levels > 0)
    regions.keep_over(np.count_nonzero(levels))
    assert not regions.mask.any()


def test_an_empty_mask_stays_empty():
    levels, confidence = np.zeros((8, 9), np.int16), np.ones((8, 9), np.float32)
    assert not in_large_regions(levels, confidence, MatcherSettings()).any()
