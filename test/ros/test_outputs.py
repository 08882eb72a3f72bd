"""Good input, over real DDS."""

import array
from dataclasses import replace

import numpy as np
import pytest
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from wall import assert_at, calibration_files, cameras, floats, packed, pair

from linstereo_ros.datasets.motorcycle import motorcycle
from linstereo_ros.ros.factory import make, message_class
from linstereo_ros.ros.probe import FRAME_ID, TIMING, TYPES, values_of
from linstereo_ros.streams import messages


def test_every_output_of_a_real_pair_agrees_with_the_truth(bench):
    scene, rig = motorcycle(), bench(topics=list(TYPES), max_disparity=192)
    rig.answer()
    outputs = rig.exchange(rig.inputs(scene.left, scene.right, scene.cameras), 60)
    assert {message.header.frame_id for message in outputs.values()} == {FRAME_ID}
    depth, disparity = floats(outputs["depth/image_rect"]), outputs["disparity"]
    known = np.isfinite(depth)
    assert known.mean() > 0.8 and np.nanmedian(np.abs(depth / scene.metres - 1)) < 0.01
    np.testing.assert_allclose(
        disparity.f * disparity.t / floats(disparity.image)[known], depth[known], rtol=1e-5
    )
    np.testing.assert_allclose(floats(outputs["points2"])[..., 2], depth, rtol=1e-5)
    assert outputs["depth/camera_info"].k[2] == pytest.approx(scene.cameras[0].p[2])
    assert floats(outputs["confidence"])[known].min() >= 0.4
    preview = np.reshape(outputs["disparity/preview"].data, (500, 741, 3))
    assert np.array_equal(preview.any(2)[:-21], known[:-21])  # the scale lies over the rest
    error = floats(outputs["depth/error"])
    assert np.array_equal(np.isfinite(error), known)
    truth = known & np.isfinite(scene.metres)
    assert 0.75 < np.mean((np.abs(depth - scene.metres) <= error)[truth]) < 0.99
    assert bytes(outputs["depth/left_image"].data) == scene.left.tobytes()
    timing = {
        k: float(v) for k, v in values_of(outputs[TIMING].status[0]).items() if k.endswith("_ms")
    }
    parts = set(timing) - {"waiting_ms", "total_ms", "age_ms"}
    assert {"decoding_ms", "backbone_ms", "refine_ms", "publishing_ms"} < parts
    assert sum(timing[part] for part in parts) == pytest.approx(timing["total_ms"], abs=0.1)
    assert timing["age_ms"] >= timing["total_ms"]


def test_the_model_rests_without_subscribers(bench):
    rig = bench(topics=())
    rig.says(0, ["Resting"])
    assert rig.figure("depth", "processed") == 0 and not rig.text(1) + rig.text(2)
    assert values_of(rig.status["model"])["backend"] == "torch"


def test_colour_is_used_when_it_comes_and_never_waited_for(bench):
    rig = bench(topics=["points2"])
    assert_at(floats(rig.answer()["points2"])[..., 2])

    def add_colour(inputs):
        red = np.full((96, 160, 3), (255, 0, 0), np.uint8)
        rig.send(
            {
                "left/image_rect_color": messages.image_message(
                    make, inputs["left/image_rect"].header, red, "rgb8"
                )
            }
        )

    rig.keep_sending(
        lambda: list(rig.received["points2"][-1].data[16:20]) == [0, 0, 255, 0], add_colour
    )


@pytest.mark.parametrize("how", ["once", "latched before the start", "stamped 0"])
def test_camera_info_is_never_waited_for(bench, how):
    rig = bench(start=False)
    infos = {topic: message for topic, message in rig.wall().items() if "info" in topic}
    durability = DurabilityPolicy.TRANSIENT_LOCAL if "latched" in how else DurabilityPolicy.VOLATILE
    for topic, message in infos.items():
        rig.sources[topic] = rig.create_publisher(
            type(message), topic, QoSProfile(depth=1, durability=durability)
        )
        if how == "stamped 0":
            message.header = messages.header_message(make, 0, "")
    if "latched" in how:
        rig.send(infos)
    rig.start()
    if "latched" not in how:
        assert rig.wait(20, lambda: all(p.get_subscription_count() for p in rig.sources.values()))
        rig.wait(0.5)
        rig.send(infos)
    assert_at(rig.depth(rig=()))
    rig.recovers(rig=())


def test_a_new_calibration_or_size_holds_from_the_next_frame(bench):
    rig = bench()
    assert_at(rig.depth())
    assert_at(floats(rig.exchange(rig.wall(rig=cameras(offset=3)), 20)["depth/image_rect"]), 2.0)
    depth = floats(
        rig.exchange(rig.wall(views=pair(16, (224, 128)), rig=cameras((224, 128))), 20)[
            "depth/image_rect"
        ]
    )
    assert depth.shape == (128, 224)
    assert_at(depth, 0.625)


def test_calibration_files_override_camera_info(bench, tmp_path):
    assert_at(bench(**calibration_files(tmp_path)).depth(rig=cameras(tx=0)))


def test_a_remapped_topic_with_compressed_transport(bench, capfd):
    rig = bench(
        "-r",
        "left/image_rect:=port",
        "-r",
        "right/image_rect:=starboard",
        image_transport="compressed",
    )

    def compress(inputs):
        for side, name, view in zip(("left", "right"), ("port", "starboard"), pair(), strict=True):
            header, data = (
                inputs.pop(f"{side}/image_rect").header,
                array.array("B", packed(view, ".jpg").tobytes()),
            )
            inputs[f"{name}/compressed"] = message_class(messages.COMPRESSED)(
                header=header, format="jpeg", data=data
            )

    assert_at(rig.depth(compress))
    assert f"{rig.get_namespace()}/port/compressed" in capfd.readouterr().err


def test_live_changes_apply_and_bad_ones_are_rejected(bench):
    rig = bench(baseline=1)

    def change(**values):
        return rig.node.set_parameters_atomically(
            [Parameter(k, value=v) for k, v in values.items()]
        )

    assert_at(rig.depth(), 12.5)
    assert change(baseline=2, scale=2.0, iterations=4).successful
    depth = rig.depth()
    assert depth.shape == (192, 320)
    assert_at(depth, 25)
    assert "1 to 32" in change(iterations=0).reason and "a number" in change(scale="big").reason
    assert change(max_range=3).successful and np.isposinf(rig.depth()).mean() > 0.7
    assert change(confidence_threshold=1).successful and np.isnan(rig.depth()).mean() > 0.99


def test_generation_1s_weights_turn_the_plane_fit_on_unless_it_is_set(bench, first_model):
    def plane_fit(**settings):
        later = [word for name, value in settings.items() for word in ("-p", f"{name}:={value}")]
        rig = bench("--params-file", "config/stereo.yaml", *later)
        return rig.node.get_parameter("plane_fit").value

    assert plane_fit() is False and plane_fit(model=first_model) is True
    assert plane_fit(model=first_model, plane_fit=False) is False


@pytest.mark.parametrize(
    ("profile", "encoding"), [("stereo", "32FC1"), ("underwater", "16UC1"), ("ground", "32FC1")]
)
def test_the_shipped_files_apply_in_a_namespace(bench, capfd, profile, encoding):
    rig = bench(
        "--params-file",
        f"config/{profile}.yaml",
        "-p",
        "backend:=torch",
        "-p",
        "disparity_range:=4",
    )
    assert rig.answer()["depth/image_rect"].encoding == encoding
    log = capfd.readouterr().err
    assert f"depth_encoding='{encoding}'" in log and "no parameter" not in log
    assert log.count("ignored: disparity_range") == 1


def test_an_image_without_a_frame_takes_the_infos(bench):
    def blank(inputs):
        inputs["left/image_rect"].header.frame_id = ""

    assert bench().answer(blank)["depth/image_rect"].header.frame_id == FRAME_ID


def test_binning_arrives_through_camera_info(bench):
    binned = [replace(camera, binning=(2, 2)) for camera in cameras((320, 192), -20, f=200)]
    assert_at(bench().depth(rig=binned))
