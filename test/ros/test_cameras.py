"""Raw, joined, submerged, knocked and frozen cameras, over real DDS."""

import array
import time

import numpy as np
import rigs
from rclpy.parameter import Parameter
from rigs import BARREL, assert_flat, calibrations, kalibr_file, knocked, photographs
from wall import assert_at, cameras, floats, packed, pair

from linstereo_ros.io.calibration import read_calibration, write_calibration
from linstereo_ros.ros.factory import message_class
from linstereo_ros.streams import messages

WARN, ERROR = 1, 2
DEPTH = "depth/image_rect"


def test_side_by_side_jpeg_with_a_kalibr_file_and_a_flat_port(bench, tmp_path, capfd):
    rig = bench(
        topics=[DEPTH, "depth/left_image", "depth/camera_info"],
        calibration=kalibr_file(tmp_path / "camchain.yaml", BARREL),
        layout="side_by_side",
        image_transport="compressed",
        refractive_index=1.34,
    )
    frame = np.hstack(photographs(BARREL, 1.5, (1.34, 0.005, 0.01)))

    def join(inputs):
        header, data = inputs["left/image_rect"].header, packed(frame, ".jpg").tobytes()
        inputs.clear()
        inputs["left/image_rect/compressed"] = message_class(messages.COMPRESSED)(
            header=header, format="jpeg", data=array.array("B", data)
        )

    outputs = rig.answer(join)
    assert_flat(floats(outputs[DEPTH]), 1.5)
    left = outputs["depth/left_image"]
    assert (left.width, left.height, left.encoding) == (320, 240, "rgb8")
    assert outputs["depth/camera_info"].k[0] > 1.34 * calibrations(BARREL)[0].p[0]
    rig.recovers(change=join)
    assert capfd.readouterr().err.count("taken to be raw") == 1


def test_rectify_from_camera_info(bench):
    depth = bench(rectify=True).depth(views=photographs(BARREL, 1.5), rig=calibrations(BARREL))
    assert_flat(depth, 1.5)


def test_a_forgotten_rectify_is_contradicted_by_the_images_and_the_driver(bench, tmp_path, capfd):
    water, files = rigs.rectified_rig(f=293.0, d=(0.37, 0.3, 0.0, 0.0)), {}
    for side, camera in zip(("left", "right"), calibrations(water), strict=True):
        files[f"{side}_calibration"] = str(tmp_path / f"{side}.yaml")
        write_calibration(tmp_path / f"{side}.yaml", camera, side)
    sent = {"views": photographs(water, 1.0), "rig": calibrations(rigs.rectified_rig())}
    bench(**files).says(WARN, ["look raw", "driver's camera_info", "Set rectify"], **sent)
    assert "taken to be rectified already" in capfd.readouterr().err


def test_a_knock_is_mended_named_and_saved(bench, tmp_path):
    rig, (left, right) = bench(topics=[DEPTH]), pair(size=(320, 240))
    sent = {"views": (left, knocked(right, 0, 3)), "rig": cameras((320, 240))}
    rig.says(WARN, ["3.0 px low", "vertical residual is 3.0 px", "Yaw"], **sent)
    assert_at(rig.depth(**sent), share=0.9)
    (tmp_path / "kept").touch()
    rig.node.set_parameters([Parameter("save_calibration", value=str(tmp_path / "kept"))])
    rig.keep_sending((tmp_path / "kept-2/right.yaml").exists, **sent)
    assert abs(read_calibration(tmp_path / "kept-2/right.yaml").k[5] - 123) < 0.1


def test_a_frozen_view_is_dropped(bench):
    rig, (left, right) = bench(), pair()

    def move_on(inputs):
        image = np.roll(left, time.time_ns() // 1000 % 150, 1)
        inputs["left/image_rect"].data = array.array("B", image.tobytes())

    rig.says(ERROR, ["right view is frozen"], move_on, views=(left, right))
    rig.keep_sending(lambda: rig.figure("depth", "dropped_frozen_view"), move_on)
    rig.recovers()


def test_a_failure_in_the_feature_check_is_reported(bench):
    rig = bench()
    rig.node.pipeline.check = lambda views: 1 / 0
    rig.says(WARN, ["feature check failed with ZeroDivisionError"])
    assert_at(rig.depth())
