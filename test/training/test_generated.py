from functools import partial

import cv2
import numpy as np
import pytest

from linstereo_ros.training.ambiguous import KINDS, add_ambiguous
from linstereo_ros.training.augment import augment, seen_from_right
from linstereo_ros.training.foreground import add_thin_things
from linstereo_ros.training.generated import GeneratedScenes
from linstereo_ros.training.glare import add_lamp
from linstereo_ros.training.scenes.render import Scene, render
from linstereo_ros.training.too_near import pass_close

ROWS, COLUMNS = np.indices((96, 160), np.float32)


def assert_views_agree(views, disparity, where):
    def error(extra):
        warped = cv2.remap(views[1], COLUMNS - disparity + extra, ROWS, cv2.INTER_LINEAR)
        return cv2.absdiff(warped, views[0])[where].mean()

    assert error(0) < min(error(-1), error(1))


@pytest.mark.parametrize("seed", range(4))
def test_a_scenes_views_agree_with_its_disparity(seed):
    scene = render(np.random.default_rng(seed), 96, 160, 20)
    seen = seen_from_right(*scene.disparities) & (scene.disparities[0] > 0)
    assert_views_agree(scene.images, scene.disparities[0], seen)


@pytest.mark.parametrize("add", [add_thin_things, *(partial(add_ambiguous, k) for k in KINDS)])
def test_painted_things_are_where_their_disparity_says_and_span_the_range(add):
    medians = []
    for seed in range(48):
        views = [np.full((96, 160, 3), 100, np.float32) for _ in range(2)]
        disparities = [np.full((96, 160), 5, np.float32) for _ in range(2)]
        add(np.random.default_rng(seed), views, disparities, 64, np.eye(3))
        if (seen := (disparities[0] > 5) & seen_from_right(*disparities)).any():
            assert_views_agree(views, disparities[0], seen)
            medians.append(np.median(disparities[0][seen]))
    assert len(medians) > 36 and min(medians) < 15 and max(medians) > 40


def test_thin_things_are_as_misrectified_as_the_scene_behind_them(monkeypatch):
    knock = np.array([[1.0, 0, 0], [0, 1, 2], [0, 0, 1]])
    monkeypatch.setattr("linstereo_ros.training.augment.misrectification", lambda *_: knock)
    wall = np.random.default_rng(0).integers(256, size=(192, 324, 3), dtype=np.uint8)
    scene = Scene((wall[:, :-4], wall[:, 4:]), (np.full((192, 320), 4, np.float32),) * 2)
    errors = np.zeros((2, 3))  # of the wall and of thin things, by the rows that they are off
    for seed in range(24):
        sample = augment(np.random.default_rng(seed), scene, (96, 160), 64)
        for index, drop in enumerate((-2, 0, 2)):
            warped = cv2.remap(
                sample.right, COLUMNS - sample.disparity, ROWS + drop, cv2.INTER_LINEAR
            )
            error, thin = cv2.absdiff(warped, sample.left), sample.disparity > 5
            errors[:, index] += [error[sample.visible & part].sum() for part in (~thin, thin)]
    assert errors.argmin(1).tolist() == [0, 0] and errors.all()


def test_processes_that_share_a_batch_get_the_samples_of_one():
    whole = GeneratedScenes(3, range(2), (64, 64))(17)[0]
    halves = [GeneratedScenes(3, range(rank, rank + 1), (64, 64))(17)[0][0] for rank in range(2)]
    np.testing.assert_equal(halves, whole)
    assert not np.array_equal(whole[0].left, whole[1].left)


def test_hard_samples_keep_their_size_and_their_truth():
    wall = np.random.default_rng(0).integers(256, size=(48, 84, 3), dtype=np.uint8)
    wall = cv2.resize(wall, (336, 192), interpolation=cv2.INTER_CUBIC)
    scene = Scene((wall[:, :-16], wall[:, 16:]), (np.full((192, 320), 16, np.float32),) * 2)
    errors = np.zeros(3)  # summed, since glare or haze leaves some samples only noise
    for seed in range(40):
        sample = augment(np.random.default_rng(seed), scene, (96, 160), 64, hard=True)
        assert {part.shape[:2] for part in sample} == {(96, 160)}
        for index, extra in enumerate((-0.5, 0, 0.5)):
            across = COLUMNS - sample.disparity + extra
            warped = cv2.remap(sample.right, across, ROWS, cv2.INTER_LINEAR)
            errors[index] += cv2.absdiff(warped, sample.left)[sample.visible].sum()
    assert errors.argmin() == 1


def test_an_endless_net_is_known_but_never_trusted(monkeypatch):
    monkeypatch.setattr("linstereo_ros.training.ambiguous.KINDS", {"endless net": 1})
    scene = render(np.random.default_rng(0), 192, 320, 20)
    for seed in range(8):
        sample = augment(np.random.default_rng(seed), scene, (96, 160), 64, hard=True)
        net = sample.judged == 3
        assert (sample.known & net).any() and not sample.visible[net].any()


@pytest.mark.parametrize("seed", range(4))
def test_a_thing_that_passes_close_matches_only_past_the_range(seed):
    views = [np.full((96, 320, 3), 100, np.float32) for _ in "lr"]
    left, right = pass_close(np.random.default_rng(seed), views, 32)
    fitting = [d for d in range(1, 96) if np.array_equal(views[0][:, d:], views[1][:, :-d])]
    assert len(fitting) == 1 and fitting[0] > 32
    assert (views[0][~left] == 100).all() and (views[1][~right] == 100).all()


def test_a_lamps_spot_is_never_trusted(monkeypatch):
    spots = []

    def noted(rng, views):
        spots.append(add_lamp(rng, views))
        return spots[-1]

    monkeypatch.setattr("linstereo_ros.training.augment.add_lamp", noted)
    scene = render(np.random.default_rng(0), 192, 320, 20)
    for seed in range(30):
        count = len(spots)
        sample = augment(np.random.default_rng(seed), scene, (96, 160), 64, hard=True)
        if len(spots) > count:
            spot = spots[-1][0]
            assert np.median(sample.left[spot]) > 240 and not sample.visible[spot].any()
    assert spots
