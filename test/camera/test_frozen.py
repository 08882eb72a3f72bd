import numpy as np
import pytest
from wall import cameras, fresh_pipeline, pair

from linstereo_ros.faults import Fault


def noisy(image, seed):
    noise = np.random.default_rng(seed).normal(0, 4, image.shape)
    return (image + noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("side", ["left", "right"])
def test_a_view_that_repeats_while_the_other_moves_is_dropped(side):
    used, order = fresh_pipeline(), 1 if side == "left" else -1
    stuck, other = pair()[::order]
    used.prepare(*pair(), cameras(), stamp=0)
    for n, rolled in enumerate((2, 4, 4)):  # it stays wrong when the vehicle stops
        with pytest.raises(Fault, match=f"The {side} view is frozen"):
            used.prepare(*(stuck, noisy(np.roll(other, rolled, 1), n))[::order], cameras(), stamp=n)
    assert not used.prepare(*(np.roll(v, 4, 1) for v in pair()), cameras(), "eye", stamp=9).faults


def test_a_still_scene_is_not_dropped_nor_a_pair_without_a_stamp():
    used, (left, right) = fresh_pipeline(), pair()
    still = [(left, right), (left, right), (left, noisy(right, 0)), (left, right // 2)]
    covered = [(0 * left, right), (0 * left, right[::-1])]
    for stamp, views in enumerate(still + covered):
        assert not used.prepare(*views, cameras(), "eye", stamp=stamp).faults
    for other in (right, np.roll(right, 5, 1)):
        assert not used.prepare(left, other, cameras(), "eye").faults
