import numpy as np
import pytest
from wall import pair, pipeline

from linstereo_ros.datasets.motorcycle import motorcycle
from linstereo_ros.matching.contrast import MOST_GAIN, stretched

PASSED, WATER = np.array([0.07, 0.37, 0.3]), np.array([20, 110, 120])


def submerged(image, seed, noise=2.5):
    grain = np.random.default_rng(seed).normal(0, noise, image.shape)
    return (image * PASSED + WATER * (1 - PASSED) + grain).clip(0, 255).astype(np.uint8)


def steps(low, high):
    """Grey bands, each many cells wide."""
    levels = np.linspace(low, high, 10).round().astype(np.uint8).repeat(32)
    return np.tile(levels[None, :, None], (160, 1, 3))


def test_a_pair_that_fills_the_range_is_left_alone():
    left, right = steps(100, 255), steps(0, 150)
    left[:40], right[:40] = (0, 9, 9), (255, 9, 9)
    assert all(new is old for new, old in zip(stretched(left, right), (left, right), strict=True))


@pytest.mark.parametrize(("low", "high"), [(2, 80), (90, 170), (180, 255)])
def test_a_dim_hazy_or_pale_pair_fills_the_range_and_keeps_every_level(low, high):
    levels = np.unique(stretched(steps(low, high), steps(low, high))[0])
    assert (len(levels), levels[0], levels[-1]) == (10, 0, 255)


def test_the_gain_has_a_limit():
    faint = steps(100, 109)
    assert np.ptp(stretched(faint, faint)[0]) == 9 * MOST_GAIN


def test_equal_colours_in_the_two_views_stay_equal():
    left, right = stretched(*(submerged(view, 0, noise=0) for view in pair(disparity=8)))
    np.testing.assert_array_equal(left[:, 8:], right[:, :-8])


def test_black_margins_and_a_few_specks_do_not_limit_the_gain():
    hazy = steps(90, 170)
    marked = hazy.copy()
    marked[:18], marked[80:84, 100:104] = 0, 255
    np.testing.assert_allclose(*(stretched(v, v)[0][90:].astype(int) for v in (marked, hazy)))


def test_noise_in_a_channel_without_detail_stays_out_of_the_brightness():
    clean = submerged(pair()[0], 0, noise=0)
    noisy = clean.copy()
    noisy[::2, ::2, 0] += 6
    (before, after) = (view.mean(2) for view in stretched(clean, noisy))
    gain = before.std() / clean.mean(2).std()
    assert (after - before)[::2, ::2].mean() < 0.5 * gain * 6 / 3


@pytest.mark.parametrize("shape", [(1, 1), (3, 400), (4, 4), (17, 23)])
@pytest.mark.parametrize("level", [0, 70, 255])
def test_a_blank_pair_of_any_size_stays(shape, level):
    blank = np.full((*shape, 3), level, np.uint8)
    np.testing.assert_array_equal(stretched(blank, blank), (blank, blank))


def test_the_matcher_stretches_unless_told_not_to():
    scene = motorcycle()
    views = [submerged(v[150:277, 200:421], i) for i, v in enumerate((scene.left, scene.right))]
    default = pipeline(plane_fit=False).matcher
    plain = pipeline(plane_fit=False, stretch_contrast=False).matcher
    assert not np.array_equal(default(*views).disparity, plain(*views).disparity)
    np.testing.assert_array_equal(default(*views).disparity, plain(*stretched(*views)).disparity)
