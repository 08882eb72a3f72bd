from dataclasses import replace

import numpy as np
import pytest
from wall import SIZE, assert_at, cameras, measure, pair

from linstereo_ros.camera.geometry import Calibration, pinhole, rig_of
from linstereo_ros.faults import Fault, Level


@pytest.mark.parametrize(
    ("right", "words"),
    [
        (cameras(tx=0)[1], "no baseline"),
        (cameras(tx=float("nan"))[1], "no baseline"),
        (Calibration(0, 0, (0.0,) * 12), "no baseline"),
        (Calibration(*SIZE, (float("nan"),) * 12), "no baseline"),
        (cameras(tx=10)[1], "negative.* 0 on the left and 10 on the right"),
    ],
)
def test_a_bad_baseline_is_an_error_until_it_is_overridden(right, words):
    with pytest.raises(Fault, match=words) as caught:
        measure(*pair(), (cameras()[0], right))
    assert caught.value.level == Level.ERROR
    assert_at(measure(*pair(), (cameras()[0], right), baseline=0.1).metres)


def test_the_same_tx_on_both_cameras_is_an_error():
    with pytest.raises(Fault, match="-10 on the left and -10 on the right"):
        rig_of(cameras()[1], cameras()[1], SIZE)


@pytest.mark.parametrize(("tx", "words"), [(-10000, "millimetres"), (-0.1, "not multiplied by fx")])
def test_a_unit_mistake_is_named(tx, words):
    (doubt,) = rig_of(*cameras(tx=tx), SIZE)[1]
    assert doubt.level == Level.WARN and words in str(doubt)


def test_binning_and_a_region_give_the_same_cloud():
    full = [pinhole((800, 600), 200, 260, 146, tx) for tx in (0, -20)]
    cropped = tuple(replace(c, binning=(2, 2), roi=(100, 50, 320, 192)) for c in full)
    np.testing.assert_allclose(
        measure(*pair(), cropped).points(None), measure(*pair()).points(None), atol=1e-6
    )


def test_a_calibration_for_another_size_is_rescaled_only_if_asked():
    large = cameras((320, 192), -20, f=200)
    with pytest.raises(Fault, match=r"320x192.*160x96"):
        measure(*pair(), large)
    assert_at(measure(*pair(), large, rescale_camera_info=True).metres)


def test_rescaling_to_another_shape_gives_both_factors():
    (doubt,) = rig_of(*cameras((320, 240)), SIZE, rescale=True)[1]
    assert doubt.level == Level.WARN and "0.5 across but 0.4 down" in str(doubt)
    assert rig_of(*cameras((1242, 375)), (414, 124), rescale=True)[1] == []


def test_the_principal_points_offset_scales_with_the_images():
    rig = cameras((320, 192), -20, offset=6)
    assert_at(measure(*pair(16, (320, 192)), rig, scale=0.5).metres, 2)


@pytest.mark.parametrize(("f", "cy"), [(102, 48), (100, 50)])
def test_two_projections_that_are_no_rectified_pair(f, cy):
    (doubt,) = rig_of(cameras()[0], pinhole(SIZE, f, 80, cy, -10), SIZE)[1]
    assert f"not a rectified pair: fx 100 and {f}, cy 48 and {cy}" in str(doubt)


def test_a_calibration_may_be_built_from_lists_and_arrays():
    left, right = cameras()
    given = [Calibration(*SIZE, list(left.p)), Calibration(*SIZE, np.array(right.p))]
    assert_at(measure(*pair(), given).metres)
