import cv2
import numpy as np
import pytest

from linstereo_ros.training.augment import augment, seen_from_right
from linstereo_ros.training.foreground import add_thin_things
from linstereo_ros.training.generated import GeneratedScenes
from linstereo_ros.training.scenes.render import Scene, render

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


def test_thin_things_are_where_their_disparity_says_and_span_the_range():
    medians = []
    for seed in range(16):
        views = [np.full((96, 160, 3), 100, np.float32) for _ in range(2)]
        disparities = [np.full((96, 160), 5, np.float32) for _ in range(2)]
        add_thin_things(np.random.default_rng(seed), views, disparities, 64, np.eye(3))
        if (seen := (disparities[0] > 5) & seen_from_right(*disparities)).any():
            assert_views_agree(views, disparities[0], seen)
            medians.append(np.median(disparities[0][seen]))
    assert len(medians) > 12 and min(medians) < 15 and max(medians) > 40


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
