from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from wall import assert_at, floats, measure, outputs, pair

from linstereo_ros.faults import Fault
from linstereo_ros.io.pictures import Preview, colour_map
from linstereo_ros.recordings.bag_writer import make
from linstereo_ros.streams.messages import header_message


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
    image = np.random.default_rng(0).integers(0, 256, (96, 160, 3), np.uint8)
    cloud = outputs(frame, image)["points2"]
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
        packed = np.frombuffer(cloud.data, np.uint8).reshape(32, 54, step)[..., rgb : rgb + 4]
        assert (packed[..., 2::-1] == image[::3, ::3]).all() and not packed[..., 3].any()


def test_a_stamp_that_no_message_can_hold():
    last = (2**31 - 1) * 10**9 + 999_999_999
    assert header_message(make, last, "eye").stamp.sec == 2**31 - 1
    with pytest.raises(Fault, match="past the last"):
        header_message(make, last + 1, "eye")


def test_the_preview_spans_the_colours_holds_them_and_has_a_scale():
    preview, ramp = Preview(), np.tile(np.linspace(2, 3, 320, dtype="f4"), (240, 1))
    picture = preview(ramp)
    red, blue = colour_map(np.array([[1.0, 0.0]]), 0, 1)[0]
    assert picture.shape == (240, 320, 3) and (picture[0, [0, -1]] == (red, blue)).all()
    assert (picture[-16:] > 200).all(2).any()  # white figures
    assert np.array_equal(preview(1.02 * ramp)[-21:], picture[-21:])
    assert np.exp(preview.ends) == pytest.approx((2, 3), rel=0.02)
    preview(3 * ramp), preview(np.nan * ramp)
    assert np.exp(preview.ends) == pytest.approx((6, 9), rel=0.02)


def test_the_left_image_is_the_matched_one_and_not_the_clouds_colour():
    grey = pair()[0][..., 0]
    image = replace(outputs(measure(*pair())), left=grey)["depth/left_image"]
    assert image.encoding == "mono8" and image.data.tobytes() == grey.tobytes()
