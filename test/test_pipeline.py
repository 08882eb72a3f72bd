from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from wall import SIZE, assert_at, cameras, floats, header, measure, pair, pipeline

from linstereo_ros.camera.alignment import misalignment
from linstereo_ros.camera.geometry import Calibration, pinhole, rig_of
from linstereo_ros.datasets.motorcycle import motorcycle
from linstereo_ros.faults import Fault, Level, warning
from linstereo_ros.recordings.bag_writer import make
from linstereo_ros.streams.fault_board import FaultBoard
from linstereo_ros.streams.messages import Outputs


def outputs(frame, colour=None):
    return Outputs(make, header(), frame, lambda: pair()[0] if colour is None else colour)


@pytest.mark.parametrize(
    ("offset", "shift", "metres"), [(0, 8, 1.25), (3, 8, 2), (-20, -12, 1.25), (70, 78, 1.25)]
)
def test_disparity_depth_and_cloud_agree_whatever_the_principal_points(offset, shift, metres):
    size = (320, 96)
    left, right = pair(abs(shift), size)[:: 1 if shift > 0 else -1]
    made = outputs(measure(left, right, cameras(size, offset=offset)), left)
    disparity, depth, cloud = (
        made["disparity"],
        floats(made["depth/image_rect"]),
        floats(made["points2"]),
    )
    assert_at(depth, metres, 0.6)
    d, known = floats(disparity.image), np.isfinite(depth)
    assert (d[~known] == -1).all() and disparity.min_disparity >= 0
    np.testing.assert_allclose(disparity.f * disparity.t / d[known], depth[known], rtol=1e-5)
    np.testing.assert_allclose(cloud[..., 2], depth, rtol=1e-5)
    np.testing.assert_allclose(cloud[..., 0], (np.arange(320) - 160) * depth / 100, atol=1e-5)


def test_a_reused_cloud_equals_a_new_one_whatever_changes():
    frame, reused = measure(*pair()), {}
    nearer = replace(frame, measured=2 * frame.measured)
    changes = [
        {},
        {"use_color": False},
        {"avoid_point_cloud_padding": True},
        {"cloud_decimation": 2},
    ]
    for change, each in product(changes, (frame, nearer)):
        fresh = outputs(replace(each, settings=replace(each.settings, **change)))
        ours, expected = replace(fresh, reused=reused)["points2"], fresh["points2"]
        assert ours.data.tobytes() == expected.data.tobytes() and ours.fields == expected.fields
        assert (ours.row_step, ours.height) == (expected.row_step, expected.height)
    assert len(reused) == 1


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


def test_a_working_scale_stays_metric_and_matches_its_info():
    made = outputs(measure(*pair(16, (320, 192)), cameras((320, 192), -20), scale=0.5))
    info, depth = made["depth/camera_info"], floats(made["depth/image_rect"])
    assert_at(depth)
    assert (info.height, info.width) == depth.shape == (96, 160)
    assert list(info.k) == [50, 0, 79.75, 0, 50, 47.75, 0, 0, 1] and info.p[3] == 0


def test_range_limits_and_millimetres():
    assert np.isneginf(measure(*pair(), min_range=2.0).metres[20:80, 30:150]).all()
    far = measure(*pair(), max_range=1.0)
    assert np.isposinf(far.metres[20:80, 30:150]).all()
    assert (
        (far.disparity == -1).all()
        and not far.millimetres.any()
        and np.isnan(far.points(None)[..., 2]).all()
    )
    message = outputs(measure(*pair(), depth_encoding="16UC1"))["depth/image_rect"]
    assert message.encoding == "16UC1" and abs(np.median(message.data.view("<u2")) - 1250) < 30
    assert not measure(*pair(), cameras(tx=-800)).millimetres.any()  # 100 m


@pytest.mark.parametrize(
    ("colour", "tight", "step", "rgb"),
    [
        (True, False, 32, 16),
        (True, True, 16, 12),
        (False, False, 16, None),
        (False, True, 12, None),
    ],
)
def test_the_cloud_has_stereo_image_procs_layout(colour, tight, step, rgb):
    frame = measure(*pair(), use_color=colour, avoid_point_cloud_padding=tight, cloud_decimation=3)
    cloud = outputs(frame, np.full((96, 160, 3), (10, 20, 30), np.uint8))["points2"]
    assert (cloud.width, cloud.height, cloud.point_step, cloud.row_step) == (
        54,
        32,
        step,
        54 * step,
    )
    assert {f.name: f.offset for f in cloud.fields} == {"x": 0, "y": 4, "z": 8} | (
        {"rgb": rgb} if rgb else {}
    )
    assert not cloud.is_dense
    assert_at(floats(cloud)[..., 2])
    if rgb:
        assert list(cloud.data[rgb : rgb + 4]) == [30, 20, 10, 0]


def test_the_same_image_twice_is_an_error_and_nan():
    used, left = pipeline(max_range=5.0), pair()[0]
    views = used.prepare(left, left, cameras(), "eye")
    assert [(f.level, f.cause) for f in views.faults] == [(Level.ERROR, "same image")]
    assert np.isnan(used.measure(views)[0].metres).all()


def test_the_frame_comes_from_the_parameter_the_image_or_the_info():
    named = tuple(replace(camera, frame_id="info") for camera in cameras())
    assert pipeline(frame_id="mine").prepare(*pair(), named, "image").frame_id == "mine"
    assert pipeline().prepare(*pair(), named, "image").frame_id == "image"
    assert pipeline().prepare(*pair(), named, "").frame_id == "info"
    assert "RViz" in str(pipeline().prepare(*pair(), cameras(), "").faults[0])


@pytest.mark.parametrize("views", [pair(), motorcycle()[:2]], ids=["wall", "real"])
def test_features_reveal_a_swap_and_a_knock(views):
    left, right = views
    assert misalignment(left, right, 0) == []
    assert [fault.cause for fault in misalignment(right, left, 0)] == ["swapped"]
    assert misalignment(right, left, -70) == []
    assert "3.0 px" in str(misalignment(left, np.roll(right, 3, 0), 0)[0])


def test_the_board_throttles_the_log_and_clears_on_recovery():
    log, now = [], [0.0]
    board = FaultBoard(lambda level, text: log.append(text), lambda: now[0])
    for now[0] in (0, 1, 11):
        board.report("a", [warning("late", f"Late by {now[0]} s", "Hurry")])
    board.report("a")
    assert log == ["Late by 0 s. Hurry.", "Late by 11 s. Hurry.", "Recovered from: late."]
    assert len(board.take()) == 1 and board.take() == []
