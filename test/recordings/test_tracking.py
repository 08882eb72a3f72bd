from dataclasses import replace

import cv2
import numpy as np
import pytest
from seabed import Seabed

from linstereo_ros.camera.geometry import Rig
from linstereo_ros.recordings import tracking
from linstereo_ros.recordings.tracking import Tracker, View

SCENE = Seabed((200, 150), boulders=(), water=1)
RIG = Rig(200, 150, SCENE.f, SCENE.f, 99.5, 74.5, 0, 0.3)


def above(x):
    """Straight down on a flat seabed, whose depth says nothing of the movement."""
    pose = np.diag([1.0, -1, -1, 1])
    pose[:3, 3] = x, 0, 1
    return View(SCENE.view(pose), np.ones((150, 200), np.float32), RIG)


def test_a_flat_seabed_is_enough_and_few_keyframes_are_kept(monkeypatch):
    monkeypatch.setattr(tracking, "KEYFRAMES", 4)
    tracker = Tracker()
    for x in np.arange(16) * 0.25:
        assert tracker.locate(above(x))[:3, 3] == pytest.approx((x, 0, 0), abs=0.005 + 0.01 * x)
    assert len(tracker._keyframes) <= 4


def test_a_slight_tilt_in_every_depth_does_not_bend_the_path():
    tracker, tilt = Tracker(), np.linspace(0.99, 1.01, 200, dtype=np.float32)
    for x in np.arange(8) * 0.25:
        view = above(x)
        pose = tracker.locate(
            replace(view, depth=view.depth * tilt, rig=replace(RIG, baseline=0.1))
        )
    assert abs(pose[2, 3]) < 0.015 and abs(pose[0, 2]) < 0.015


def test_an_unknown_place_is_not_guessed_and_a_known_one_is_found_again():
    tracker = Tracker()
    assert all(tracker.locate(above(x)) is not None for x in (0, 0.4, 0.8, 1.2, 1.6))
    blurred = replace(above(1.6), image=cv2.blur(above(1.6).image, (40, 40)))
    assert tracker.locate(above(3.3)) is None and tracker.locate(blurred) is None
    assert tracker.locate(above(0.1))[:3, 3] == pytest.approx((0.1, 0, 0), abs=0.02)


def test_features_that_the_depth_contradicts_place_nothing():
    tracker, view = Tracker(), above(0)
    assert tracker.locate(view) is not None
    assert tracker.locate(replace(above(0.1), depth=view.depth * 1.2)) is None
