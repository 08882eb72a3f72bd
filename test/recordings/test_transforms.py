import numpy as np
import pytest
from bags import transforms

from linstereo_ros.faults import Fault
from linstereo_ros.recordings.transforms import Transforms

HALF = np.sqrt(0.5)


def test_a_pose_is_interpolated_along_its_chain_but_not_across_a_gap():
    tree = Transforms()
    tree.add(transforms(0, "base", "/eye", (1, 0, 0, 0, 0, 0, 1)), static=True)
    for stamp, values in (
        (10**9, (2, 0, 0, 0, 0, -HALF, -HALF)),  # a quarter turn, with the other sign
        (0, (0, 0, 0, 0, 0, 0, 1)),
        (5 * 10**9, (9, 0, 0, 0, 0, 0, 1)),
    ):
        tree.add(transforms(stamp, "odom", "base", values), static=False)
    assert tree.pose("eye", "odom", 5 * 10**8)[:3, 3] == pytest.approx((1 + HALF, HALF, 0))
    assert tree.pose("eye", "odom", 5 * 10**9)[:3, 3] == pytest.approx((10, 0, 0))
    assert tree.pose("eye", "odom", 3 * 10**9) is tree.pose("eye", "odom", 6 * 10**9) is None
    for wrong in ("map", "base"):
        with pytest.raises(Fault, match="Give --fixed-frame odom"):
            tree.pose("eye", wrong, 0)
