from dataclasses import replace

import numpy as np
import pytest

from linstereo_ros.camera.depth import DepthFrame
from linstereo_ros.camera.geometry import Rig
from linstereo_ros.camera.lengths import length_between
from linstereo_ros.faults import Fault
from linstereo_ros.settings import PipelineSettings


def scene():
    """A box at 1 m before a wall at 2 m, with a hole. Disparity is good to 0.1 px."""
    disparity = np.full((100, 200), 5, np.float32)
    disparity[30:70, 80:120], disparity[10:15, 10:15] = 10, np.nan
    rig = Rig(200, 100, 100, 100, 100, 50, 0, 0.1)
    return DepthFrame(rig, PipelineSettings(), disparity, disparity, lambda: 0 * disparity + 0.1)


def test_the_bar_follows_each_points_own_ray():
    across = length_between(scene(), (50, 50), (150, 50))
    assert (across.metres, across.error) == pytest.approx((2, 0.02 * 2**0.5), rel=0.02)
    along = length_between(scene(), (100, 50), (100, 75))
    np.testing.assert_allclose(along.points, [[0, 0, 1], [0, 0.5, 2]], atol=1e-6)
    assert str(along) == "1.118 m ± 0.041 m"


@pytest.mark.parametrize(
    ("pixel", "words"),
    [
        ((12, 12), "unknown"),
        ((81, 50), "edge"),
        ((16, 12), "edge"),
        ((50, 100), "outside the 200x"),
    ],
)
def test_a_doubtful_point_is_refused(pixel, words):
    with pytest.raises(Fault, match=f"{pixel[0]},{pixel[1]} .*{words}"):
        length_between(scene(), (50, 50), pixel)


def test_no_length_past_the_range_or_without_a_calibration():
    with pytest.raises(Fault, match="max_range"):
        length_between(
            replace(scene(), settings=PipelineSettings(max_range=1.5)), (50, 50), (99, 50)
        )
    with pytest.raises(Fault, match="needs a calibration"):
        length_between(replace(scene(), rig=replace(scene().rig, baseline=np.nan)), (1, 1), (5, 5))
