"""The stereo node, and if asked image_proc, RViz and a recorder.

Only the settings that are given reach the node, so the others keep their values from params_file.
"""

import posixpath
from dataclasses import asdict, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, ExecuteProcess, OpaqueFunction, Shutdown
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from linstereo_ros.common.files import require_new, shipped
from linstereo_ros.faults import Fault, warning
from linstereo_ros.ros.dds import large_message_environment, shared_memory_faults
from linstereo_ros.settings import BLOCK_MATCHER_PARAMETERS, NodeSettings, from_text

DEFAULTS = asdict(NodeSettings())
SIDES = ("left", "right")
RECORDED = (
    "disparity", "depth/image_rect", "depth/camera_info", "points2", "confidence",
    "depth/error", "depth/left_image", "linstereo/timing",
)  # fmt: skip
SHOWN = ("points2", "depth/image_rect", "disparity/preview")
ARGUMENTS = {
    "namespace": ("", "The node's namespace, and so that of its inputs and outputs."),
    "left_namespace": ("left", "The left camera's namespace."),
    "right_namespace": ("right", "The right camera's namespace."),
    "left_image": ("", "The left or only image topic. Empty: image_rect in left_namespace."),
    "right_image": ("", "The right image topic. Empty: image_rect in right_namespace."),
    "left_camera_info": ("", "The left calibration topic. Empty: camera_info beside the image."),
    "right_camera_info": ("", "The right calibration topic. Empty: camera_info beside the image."),
    "params_file": ("", "A parameter file, or the profile `underwater` or `ground`."),
    "launch_image_proc": ("false", "Debayer and rectify each image_raw with image_proc."),
    "rviz": ("false", "Open RViz with the shipped layout."),
    "fixed_frame": ("", "RViz's fixed frame. Empty: frame_id, else camera_link."),
    "record": ("", "A new folder, to record the outputs, /tf and /tf_static in."),
}


def _remappings(given: dict[str, str]) -> list[tuple[str, str]]:
    topics = {"left/image_rect_color": f"{given['left_namespace']}/image_rect_color"}
    for side in SIDES:
        image = given[f"{side}_image"] or f"{given[f'{side}_namespace']}/image_rect"
        beside = posixpath.join(posixpath.dirname(image.removesuffix("/compressed")), "camera_info")
        topics[f"{side}/image_rect"] = image
        topics[f"{side}/camera_info"] = given[f"{side}_camera_info"] or beside
    return list(topics.items())


def _parameter_file(name: str) -> Path:
    if name in ("", "underwater", "ground"):
        return shipped(f"config/{name or 'stereo'}.yaml")
    return Path(name).expanduser().resolve(strict=True)  # launch would pass over a missing file


def _stereo_node(given: dict[str, str]) -> Node:
    values: dict[str, Any] = {
        name: given[name] for name in BLOCK_MATCHER_PARAMETERS if given.get(name)
    }
    kinds: dict[str, type] = {
        "use_sim_time": bool,
        **{name: type(default) for name, default in DEFAULTS.items()},
    }
    for name, kind in kinds.items():
        if given.get(name):
            values[name] = ParameterValue(from_text(name, kind, given[name]), value_type=kind)
    return Node(
        package="linstereo_ros",
        executable="linstereo",
        name="linstereo",
        namespace=given["namespace"],
        arguments=["node"],
        parameters=[_parameter_file(given["params_file"]), values],
        remappings=_remappings(given),
        additional_env=large_message_environment(),
        output="screen",
        on_exit=_stop_all,
    )


def _stop_all(event: Any, context: LaunchContext) -> Shutdown | None:
    """A node that could not start makes `ros2 launch` fail too."""
    if context.is_shutdown:
        return None
    if event.returncode:
        raise RuntimeError(
            f"linstereo exited with status {event.returncode}: see its message above"
        )
    return Shutdown()


def _image_proc(given: dict[str, str]) -> list[Node]:
    """As image_proc's own launch file: a Bayer mosaic that is rectified first loses its colours."""
    if given["layout"] not in ("", "separate"):
        seen = f"image_proc cannot rectify the two views of a {given['layout']} frame"
        raise Fault("bad setting", seen, "Use rectify:=true in place of launch_image_proc")
    if given["calibration"] or from_text("rectify", bool, given["rectify"] or "false"):
        seen = "image_proc rectifies, and rectify or a calibration of raw images does so again"
        cure = "Leave out launch_image_proc, unless you calibrated its rectified images"
        _say(warning("bad setting", seen, cure))
    steps: list[tuple[str, str, str, list[tuple[str, str]]]] = []
    for side in SIDES:
        steps.append((side, "debayer_node", "debayer_node", []))
        steps.append((side, "rectify_node", "rectify_mono_node", [("image", "image_mono")]))
    if from_text("use_color", bool, given["use_color"] or "true"):
        colour = [("image", "image_color"), ("image_rect", "image_rect_color")]
        steps.append(("left", "rectify_node", "rectify_color_node", colour))
    return [
        Node(
            package="image_proc",
            executable=executable,
            name=name,
            namespace=posixpath.join("/", given["namespace"], given[f"{side}_namespace"]),
            remappings=remappings,
            additional_env=large_message_environment(),
        )
        for side, executable, name, remappings in steps
    ]


def _near_misses(given: dict[str, str]) -> list[Fault]:
    """Only warnings: an included launch file inherits all of its parent's arguments."""
    known = [*_arguments(), *BLOCK_MATCHER_PARAMETERS]
    return [
        warning("launch argument", f"Ignoring the unknown argument {name}", f"Try {alike[0]}")
        for name in given
        if name not in (*known, "ros_namespace")  # which PushRosNamespace sets
        and (alike := get_close_matches(name.lower(), known, 1, 0.75))
    ]


def _say(fault: Fault) -> None:
    get_logger("linstereo").warning(str(fault))


def _actions(context: LaunchContext) -> list[Any]:
    given = context.launch_configurations
    for fault in _near_misses(given) + shared_memory_faults():
        _say(fault)
    node = _stereo_node(given)
    actions: list[Any] = []

    def within(name: str) -> str:
        return posixpath.join("/", given["namespace"], name)

    if from_text("launch_image_proc", bool, given["launch_image_proc"]):
        actions += _image_proc(given)
    if from_text("rviz", bool, given["rviz"]):
        frame = given["fixed_frame"] or given["frame_id"] or "camera_link"
        actions.append(
            Node(
                package="rviz2",
                executable="rviz2",
                arguments=["-d", str(shipped("config/stereo.rviz")), "-f", frame],
                remappings=[(f"/{topic}", within(topic)) for topic in SHOWN],
            )
        )
    if given["record"]:
        folder = Path(given["record"]).expanduser()
        require_new(folder)
        if folder.exists():
            folder.rmdir()  # it is empty, and rosbag wants to make it
        topics = [*map(within, RECORDED), "/tf", "/tf_static", "/diagnostics"]
        command = ["ros2", "bag", "record", "-o", str(folder), *topics]
        actions.append(ExecuteProcess(cmd=command, output="screen"))
    return [*actions, node]  # last: launch would leave it running if another package is missing


def _arguments() -> dict[str, tuple[str, str]]:
    arguments = ARGUMENTS | {"use_sim_time": ("", "Follow /clock, as when playing a bag.")}
    for entry in fields(NodeSettings):
        default = DEFAULTS[entry.name]
        arguments[entry.name] = ("", f"{entry.metadata['text']} Unless set: {default!r}.")
    return arguments


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in _arguments().items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=_actions)])
