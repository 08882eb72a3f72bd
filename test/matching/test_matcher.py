from dataclasses import replace

import numpy as np
import pytest
from misses import missed
from wall import FAST, pair

from linstereo_ros import StereoMatcher
from linstereo_ros.backends.parity import layered_pair
from linstereo_ros.common.colour import grey
from linstereo_ros.datasets.motorcycle import motorcycle
from linstereo_ros.faults import Fault
from linstereo_ros.matching.filters import valid_pixels, without_doubtful_islands
from linstereo_ros.settings import MatcherSettings


@pytest.fixture(scope="module")
def matcher():
    return StereoMatcher(**FAST)


@pytest.mark.parametrize("size", [(1, 1), (7, 3), (33, 65), (161, 97)])
def test_any_size_gives_dense_results(matcher, size):
    result = matcher(*pair(size=size))
    assert result.disparity.shape == result.confidence.shape == result.valid.shape == size[::-1]
    assert (result.disparity.dtype, result.confidence.dtype, result.valid.dtype) == (
        "f4",
        "f4",
        bool,
    )
    assert (
        np.isfinite(result.disparity).all()
        and 0 <= result.confidence.min() <= result.confidence.max() <= 1
    )


def test_grey_colour_and_strided_views_match(matcher):
    left, right = pair()
    for views in (
        (grey(left), grey(right)),
        (grey(left), right),
        (left[::-1, :, ::-1], right[::-1, :, ::-1]),
    ):
        assert abs(np.median(matcher(*views).disparity) - 8) < 0.2


def test_the_range_can_be_raised_without_retraining():
    result = StereoMatcher(**FAST | {"max_disparity": 384})(*pair(300, (640, 96)))
    assert abs(np.median(result.disparity[result.valid]) - 300) < 0.3
    assert result.valid[:, 320:].mean() > 0.8


@pytest.mark.parametrize(
    ("left", "words"),
    [
        (np.zeros((96, 160), np.float32), "uint8"),
        (np.zeros((96, 160, 4), np.uint8), "shape"),
        (np.zeros((0, 160), np.uint8), "zero size"),
        (np.zeros((90, 160), np.uint8), "160x90 and the right 160x96"),
        (np.broadcast_to(np.uint8(0), (50000, 50000)), "too large"),
    ],
)
def test_bad_images_are_named(matcher, left, words):
    with pytest.raises(Fault, match=words):
        matcher(left, pair()[1])


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"iterations": 0}, "1 to 32"),
        ({"iteration": 2}, "Use iterations"),
        ({"backend": "sgbm"}, "one of"),
        ({"device": "tpu"}, "cuda"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(Fault, match=words):
        StereoMatcher(**options)


def test_a_doubtful_island_must_be_larger_than_a_sure_one():
    confidence = np.zeros((100, 100), np.float32)
    confidence[:16, :16], confidence[40:, 40:] = 0.95, 0.65
    expected = confidence > 0.5
    confidence[20:36, 20:36] = 0.65
    assert np.array_equal(
        without_doubtful_islands(confidence, confidence > 0.5, 100, 0.5), expected
    )


@pytest.mark.parametrize("quality", ["fast", "best"])
def test_each_quality_gives_outputs_of_the_same_size_and_units(matcher, quality):
    left, right, _ = layered_pair(150, 250, 64)
    usual = matcher(left, right)
    found = matcher(left, right, replace(matcher.settings, quality=quality, iterations=32))
    assert found.disparity.shape == found.valid.shape == found.error.shape == (150, 250)
    both = found.valid & usual.valid
    assert 0 < np.median(np.abs(found.disparity - usual.disparity)[both]) < 0.5
    again = matcher(left, right, replace(matcher.settings, quality=quality, iterations=1))
    np.testing.assert_array_equal(again.disparity, found.disparity)


@pytest.mark.parametrize(
    "quality", [pytest.param("fast", marks=missed("a board is 1 px off", always=True)), "best"]
)
def test_each_quality_agrees_on_every_camouflaged_board(matcher, quality):
    left, right, layers = layered_pair(150, 250, 64)
    usual = matcher(left, right)
    found = matcher(left, right, replace(matcher.settings, quality=quality))
    for layer in np.unique(layers):
        both = (layers == layer) & found.valid & usual.valid
        assert 0 < np.median(np.abs(found.disparity - usual.disparity)[both]) < 0.5


@pytest.mark.parametrize("generation", [1, 2])
def test_the_error_bound_holds_for_most_valid_pixels_of_a_real_pair(model):
    scene = motorcycle()
    result = StereoMatcher(**FAST, model=model)(*scene[:2])
    counted = result.valid & np.isfinite(scene.disparity)
    assert result.error.dtype == np.float32
    assert 0.8 < (np.abs(result.disparity - scene.disparity) < result.error)[counted].mean() < 0.98


def test_the_mask_for_arrays_is_generation_1s(first_model):
    matcher = StereoMatcher(**FAST, model=first_model)
    left, right, _ = layered_pair(100, 170, 64)
    left[:9], right[40:60, 30:60] = 0, 255
    result = matcher(left, right)
    expected = valid_pixels(left, right, result.disparity, result.confidence, matcher.settings)
    assert (expected != result.valid).mean() < 0.002 and 0.3 < expected.mean() < 0.9


def test_each_rule_of_the_mask_drops_its_pixels():
    left, right = pair(8, (200, 96))
    disparity, confidence = np.full((96, 200), 8, np.float32), np.ones((96, 200), np.float32)
    confidence[:10, 20:40] = 0.39
    disparity[20:40, 100:130], disparity[20:40, 130] = 30, 19
    disparity[50:70, 150:180] = 63.5
    disparity[80:85, 100:105] = 20
    left[50:70, 20:40], right[50:70, 60:80] = 255, 0
    valid = valid_pixels(left, right, disparity, confidence, MatcherSettings(max_disparity=64))
    dropped = {
        "doubtful": valid[:10, 20:40],
        "out of the right view": valid[:, :7],
        "between two surfaces": valid[20:40, 130],
        "at the end of the range": valid[50:70, 150:180],
        "a speckle": valid[80:85, 100:105],
        "clipped": valid[50:70, 20:40],
        "black in the right view": valid[50:70, 68:88],
    }
    assert [name for name, part in dropped.items() if part.any()] == []
    assert valid[20:40, 100:130].all() and valid[50:70, 48:64].all() and valid[90:, 8:].all()
