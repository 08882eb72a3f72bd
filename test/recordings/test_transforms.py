from dataclasses import replace

import cv2
import numpy as np
import pytest
from bags import transforms
from wall import cameras, pair, pipeline

from linstereo_ros.faults import Fault
from linstereo_ros.recordings.model_builder import TfPoses
from linstereo_ros.recordings.tracking import View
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


def test_the_path_is_in_the_rectified_view_which_is_turned_from_tfs_frame():
    tree, turn = Transforms(), cv2.Rodrigues(np.array([0, 0.1, 0]))[0]
    for stamp in (0, 1):
        tree.add(transforms(stamp, "odom", "eye", (0, 0, stamp, 0, 0, 0, 1)), static=False)
    rig = [replace(camera.with_lens(), r=tuple(turn.ravel())) for camera in cameras()]
    views = pipeline().prepare(*pair(), rig, "eye", rectify=True)
    view, poses = View(views.left, np.full((96, 160), np.nan), views.rig), TfPoses(tree, "odom")
    places = [poses.locate(view, views, stamp)[:3, 3] for stamp in (0, 1)]
    assert places[1] - places[0] == pytest.approx(turn @ (0, 0, 1))
