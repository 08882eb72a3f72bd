"""What the launch file starts, read through the real launch libraries where they are installed."""

import runpy

import pytest

pytest.importorskip("launch_ros", reason="the ROS wheels lack launch and launch_ros")

from launch import LaunchContext
from launch.logging import get_logger

from linstereo_ros.faults import Fault


def actions(**given):
    context = LaunchContext()
    context.launch_configurations.update(given)
    *arguments, opaque = runpy.run_path("launch/stereo.launch.py")[
        "generate_launch_description"
    ]().entities
    for argument in arguments:
        argument.execute(context)
    return opaque.execute(context)


def test_no_argument_is_needed():
    assert [action.node_package for action in actions()] == ["linstereo_ros"]


def test_the_extras(tmp_path):
    *nodes, recorder, stereo = actions(
        rviz="true", launch_image_proc="True", namespace="rov", record=str(tmp_path / "bag")
    )
    packages = [node.node_package for node in (*nodes, stereo)]
    assert packages == [*["image_proc"] * 5, "rviz2", "linstereo_ros"]
    recorded = {word[0].text for word in recorder.cmd}
    assert {"/rov/points2", "/rov/depth/left_image", "/tf", "/tf_static"} < recorded


def test_image_proc_rectifies_what_it_has_debayered():
    context, found = LaunchContext(), []
    for node in actions(launch_image_proc="true", namespace="rov")[:-1]:
        node._perform_substitutions(context)
        found.append((node.node_name, dict(node.expanded_remapping_rules or ()).get("image")))
    assert found == [
        ("/rov/left/debayer_node", None),
        ("/rov/left/rectify_mono_node", "image_mono"),
        ("/rov/right/debayer_node", None),
        ("/rov/right/rectify_mono_node", "image_mono"),
        ("/rov/left/rectify_color_node", "image_color"),
    ]
    with pytest.raises(Fault, match="Use rectify:=true"):
        actions(launch_image_proc="true", layout="side_by_side")


def test_rectifying_twice_is_said(monkeypatch):
    said = []
    monkeypatch.setattr(get_logger("linstereo"), "warning", said.append)
    for given in ({}, {"rectify": "true"}, {"calibration": "camchain.yaml"}):
        actions(launch_image_proc="true", **given)
    assert sum("does so again" in line for line in said) == 2


def test_a_near_miss_is_a_warning_and_a_parents_argument_is_not(monkeypatch):
    said = []
    monkeypatch.setattr(get_logger("linstereo"), "warning", said.append)
    assert actions(max_rnage="5", world="pool", use_rviz="1", ros_namespace="/a", P1="200")
    assert [line for line in said if "argument" in line] == [
        "Ignoring the unknown argument max_rnage. Try max_range."
    ]


def test_bad_arguments_are_named(tmp_path):
    with pytest.raises(Fault, match="scale must be a number"):
        actions(scale="0,5")
    with pytest.raises(Fault, match="already exists"):
        actions(record="config")
    with pytest.raises(FileNotFoundError):
        actions(params_file=str(tmp_path / "none.yaml"))
