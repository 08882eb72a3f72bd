import re
from dataclasses import replace

import cv2
import numpy as np
import pytest
import rigs
from rigs import BARREL, assert_flat, calibrations, knocked, photographs
from wall import cameras, fresh_pipeline, pair

from linstereo_ros.camera.features import Matches
from linstereo_ros.camera.geometry import Rig
from linstereo_ros.camera.knock import fit_knock
from linstereo_ros.datasets.motorcycle import motorcycle
from linstereo_ros.faults import Level
from linstereo_ros.pipeline import REALIGN_PAIRS

SIZE = (480, 320)
LEFT, RIGHT = pair(size=SIZE)
RIG = cameras(SIZE)


def amounts(views):
    (fault,) = views.faults
    assert fault.level == Level.WARN and "Yaw cannot be seen" in str(fault)
    roll, drop, way, zoom = re.search(
        r"roll (\S+)°, (\S+) px (\w+), zoom (\S+) %", str(fault)
    ).groups()
    return float(roll), float(drop) * (1 if way == "low" else -1), float(zoom)


def murky(image, seed):
    noise = np.random.default_rng(seed).normal(0, 1, image.shape)
    return (cv2.GaussianBlur(image, (0, 0), 1) * 0.08 + (20, 110, 120) + noise).astype(np.uint8)


def with_fish(left, right, rows, columns):
    """It swims down between the two exposures."""
    left, right, fish = left.copy(), right.copy(), LEFT[:rows, :columns][::-1]
    left[60 : 60 + rows, 60 : 60 + columns] = right[64 : 64 + rows, 30 : 30 + columns] = fish
    return left, right


@pytest.mark.parametrize("knock", [(0.3, 2, 1), (-1, -6, 1), (0, 3, 1), (0.1, 0, 1.012)])
@pytest.mark.parametrize("water", [False, True], ids=["clear", "murky"])
def test_a_knock_is_measured_and_only_the_right_view_moves(knock, water):
    left, right = (murky(LEFT, 0), murky(RIGHT, 1)) if water else (LEFT, RIGHT)
    used = fresh_pipeline()
    views = used.prepare(left, knocked(right, *knock), RIG, "eye")
    assert amounts(views) == pytest.approx((*knock[:2], 100 * knock[2] - 100), abs=0.11)
    assert views.left is left and used.check(views) == []
    assert np.percentile(np.abs(views.matches.disparities - 8), 80) < 0.3


def test_a_camera_that_really_pitched_has_its_keystone_removed():
    k = np.array([[300, 0, 240], [0, 300, 160], [0, 0, 1]])
    turned = k @ cv2.Rodrigues(np.array([0.015, 0, 0]))[0] @ np.linalg.inv(k)
    right = cv2.warpPerspective(RIGHT, turned, SIZE)
    views = fresh_pipeline().prepare(LEFT, right, cameras(SIZE, f=300.0), "eye")
    assert amounts(views) == pytest.approx((0, -4.5, 0), abs=0.11)
    assert np.percentile(np.abs(views.matches.disparities - 8), 90) < 0.2


def test_a_real_pair_is_untouched_and_mended_without_a_calibration():
    scene = motorcycle()
    views = fresh_pipeline().prepare(scene.left, scene.right, frame_id="eye")
    assert views.right is scene.right and views.faults == []
    views = fresh_pipeline(scale=0.5).prepare(scene.left, knocked(scene.right), frame_id="eye")
    assert amounts(views) == pytest.approx((0.3, 2, 0), abs=0.25)


def test_without_realign_a_knock_is_only_named():
    used, right = fresh_pipeline(realign=False), knocked(RIGHT, 0, 3)
    views = used.prepare(LEFT, right, RIG, "eye")
    assert views.right is right and "vertical residual is 3.0 px" in str(used.check(views)[0])


def test_a_fish_or_a_blank_view_moves_nothing():
    blank = [murky(np.full_like(LEFT, 128), seed) for seed in (0, 1)]
    for left, right in (blank, with_fish(*blank, 90, 170), with_fish(LEFT, RIGHT, 170, 300)):
        assert fresh_pipeline().prepare(left, right, RIG, "eye").right is right


def test_the_correction_follows_most_of_the_last_estimates():
    used, low = fresh_pipeline(), knocked(RIGHT, 0, 3)

    def corrected(left, right, looks):
        for _ in range(looks * REALIGN_PAIRS):
            views = used.prepare(left, right, RIG, "eye")
        return bool(views.faults)

    assert not corrected(LEFT, RIGHT, 2)
    assert not corrected(LEFT, low, 2)  # it may be a large fish
    assert corrected(LEFT, low, 1)
    assert corrected(0 * LEFT, 0 * LEFT + 1, 4)
    assert not corrected(LEFT, RIGHT, 3)


def test_a_new_calibration_starts_afresh_and_a_new_scale_does_not():
    used = fresh_pipeline()
    assert used.prepare(LEFT, knocked(RIGHT), RIG, "eye").faults
    used.settings = replace(used.settings, scale=0.5)
    assert amounts(used.prepare(0 * LEFT, RIGHT, RIG, "eye"))[1] == pytest.approx(2, abs=0.11)
    assert not used.prepare(0 * LEFT, RIGHT, cameras(SIZE, f=101.0), "eye").faults


@pytest.mark.parametrize("water", [None, (1.34, 0.005, 0.01)], ids=["air", "water"])
def test_the_corrected_calibration_needs_no_realigning(water):
    settings = {"rectify": True, "refractive_index": water[0] if water else 1.0}
    bent = BARREL[0], replace(BARREL[1], turn=(0.022, -0.008, 0.016), f=221.5)
    images, used = photographs(bent, 1.0, water), fresh_pipeline(**settings)
    views = used.prepare(*images, calibrations(BARREL), "eye")
    assert amounts(views)[0] == pytest.approx(0.57, abs=0.05)
    assert_flat(used.measure(views)[0].metres, 1.0)
    again = fresh_pipeline(**settings).prepare(*images, views.corrected_cameras(), "eye")
    assert again.faults == [] and np.median(np.abs(again.matches.drops)) < 0.15


def test_a_shifted_sensor_is_saved_in_k():
    rig = rigs.rectified_rig()
    left, right = photographs(rig)
    views = fresh_pipeline().prepare(left, knocked(right, 0, 4), calibrations(rig), "eye")
    assert views.corrected_cameras()[1].k[5] == pytest.approx(117 + 4, abs=0.1)


def test_a_fish_with_most_of_the_features_is_outvoted_by_area():
    rng = np.random.default_rng(0)
    left = np.vstack([rng.uniform(0, SIZE, (150, 2)), rng.uniform(60, (290, 200), (500, 2))])
    right = left - (8, 0)
    right[150:, 1] += 4
    view = Rig(*SIZE, 400, 400, 240, 160, 0, 0.1)
    assert fit_knock(Matches(left, right), view) == pytest.approx((0, 0, 0, 0), abs=1e-5)
