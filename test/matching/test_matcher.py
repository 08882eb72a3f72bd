import numpy as np
import pytest
from wall import FAST, pair

from linstereo_ros import StereoMatcher
from linstereo_ros.common.colour import grey
from linstereo_ros.faults import Fault
from linstereo_ros.matching.filters import without_doubtful_islands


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
