import numpy as np
import pytest
from wall import cameras, fresh_pipeline, pair

from linstereo_ros.camera.alignment import misalignment
from linstereo_ros.datasets.motorcycle import motorcycle


@pytest.mark.parametrize("views", [pair(), motorcycle()[:2]], ids=["wall", "real"])
def test_features_reveal_a_swap_and_a_knock(views):
    left, right = views
    assert misalignment(left, right, 0) == []
    assert [fault.cause for fault in misalignment(right, left, 0)] == ["swapped"]
    assert misalignment(right, left, -70) == []
    assert "3.0 px" in str(misalignment(left, np.roll(right, 3, 0), 0)[0])


@pytest.mark.parametrize("disparity", [70, 90, 150])
def test_a_scene_that_is_too_near_is_unknown_and_named(disparity):
    used, size = fresh_pipeline(), (400, 160)
    views = used.prepare(*pair(disparity, size), cameras(size), "eye")
    (fault,) = used.check(views)
    assert "too near" in str(fault) and f"Raise max_disparity above {disparity}" in str(fault)
    assert used.measure(views)[0].valid_share < 0.02
    assert used.check(used.prepare(*pair(55, size), cameras(size), "eye")) == []


@pytest.mark.parametrize("period", [8, 16, 30])
def test_a_net_or_a_chequerboard_raises_no_doubt(period):
    y, x = np.indices((240, 344))
    for pattern in ((x % period < 2) | (y % period < 2), (x // period + y // period) % 2):
        noise = np.random.default_rng(0).normal(40, 2, (2, 240, 320))
        left, right = (150 * np.stack([pattern[:, :320], pattern[:, 24:]]) + noise).astype("u1")
        used = fresh_pipeline()
        views = used.prepare(left, right, frame_id="eye")
        assert views.faults + used.check(views) == []
