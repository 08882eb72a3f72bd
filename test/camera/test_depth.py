from dataclasses import replace

import numpy as np
from wall import cameras, floats, measure, outputs, pair

from linstereo_ros.camera.depth import DepthFrame
from linstereo_ros.camera.geometry import Rig
from linstereo_ros.settings import PipelineSettings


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


def test_the_error_is_in_metres_and_found_only_when_wanted():
    frame, asked = measure(*pair(), max_range=3.0), []
    disparity = np.array([[8, 4, 2, np.nan]], np.float32)
    frame = replace(
        frame, measured=disparity, find_error=lambda: asked.append(1) or np.float32(0.4)
    )
    assert outputs(frame)["depth/image_rect"] and not asked
    error = floats(outputs(frame)["depth/error"])
    np.testing.assert_allclose(error, [1.25 * 0.05, 2.5 * 0.1, np.nan, np.nan], rtol=1e-5)


def test_points_and_range_with_oblong_pixels_and_an_offset():
    rig, disparity = Rig(4, 3, 100, 50, 1, 1, 3, 0.1), np.full((3, 4), 5, np.float32)
    frame = DepthFrame(rig, PipelineSettings(), disparity, disparity)
    np.testing.assert_allclose(frame.points(None)[2, 3, :3], (0.04, 0.04, 2), rtol=1e-6)
    assert outputs(frame)["disparity"].max_disparity == 192 - 3


def test_a_match_beyond_infinity_is_unknown_and_not_behind_the_camera():
    assert np.isnan(measure(*pair(), cameras(offset=12)).metres).all()
