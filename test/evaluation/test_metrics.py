import numpy as np
import pytest
from wall import pair

from linstereo_ros.datasets.pairs import LabelledPair
from linstereo_ros.evaluation import conditions, metrics

LEFT, RIGHT = pair()


def test_scores_of_a_known_error():
    labelled = LabelledPair(LEFT, RIGHT, np.full((96, 160), 8.0), None, 10, 2)
    found, everywhere = np.repeat([8.0, 10.5], 48)[:, None] * np.ones(160), np.ones((96, 160), bool)
    assert list(metrics.disparity_scores(labelled, found, everywhere).values()) == [
        1.25,
        50,
        50,
        0,
        0,
    ]
    assert list(metrics.mask_scores(labelled, found, everywhere).values()) == pytest.approx(
        [100, 50, 0.1, 0.02**0.5]
    )
    assert list(metrics.ranking_scores(labelled, found, -found).values())[::4] == [50, 0]


def test_only_a_valid_pixel_that_is_well_too_far_is_seen_through():
    truth = np.array([[50.0] * 7 + [np.nan]])
    labelled = LabelledPair(LEFT[:1, :8], RIGHT[:1, :8], truth)
    found, valid = (
        np.array([[50, 46, 44, 10, 10, 60, 51, 0.0]]),
        np.array([[1, 1, 1, 1, 0, 1, 0, 1]]) > 0,
    )
    scores = metrics.obstacle_scores(labelled, found, valid, np.full((1, 8), 7.0))
    assert list(scores.values()) == pytest.approx([200 / 7, 200 / 7, 60])


def test_water_fades_what_is_far_and_alike_in_both_views():
    views = [np.vstack([far[:48], near[48:]]) for far, near in zip(pair(4), pair(20), strict=True)]
    truth = np.repeat(np.float32([4, 20]), 48)[:, None] * np.ones(160, np.float32)
    murky = conditions.under_water(LabelledPair(*views, truth))
    far, near = murky.left[:30, :, 1], murky.left[66:, :, 1]
    assert far.std() < 0.7 * near.std() and murky.left[..., 0].mean() < 50
    assert np.abs(near[:, 20:].astype(int) - murky.right[66:, :-20, 1]).mean() < 3.5


@pytest.mark.parametrize("kind", ["rope", "net"])
def test_an_obstacle_is_where_its_label_says(kind):
    wall = LabelledPair(*pair(8, (320, 96)), np.full((96, 320), 8, np.float32))
    painted = conditions.behind_obstacle(wall, kind, 1, 64)
    rows, columns = np.nonzero(np.isfinite(painted.disparity))
    (disparity,) = np.unique(painted.disparity[rows, columns]).astype(int)
    here = painted.left[rows, columns].astype(int)
    assert 18 <= disparity < 64 and len(rows) > 200
    assert np.abs(here - painted.right[rows, columns - disparity]).mean() < 4
    assert np.abs(here - painted.right[rows, columns - 8]).mean() > 15
