"""The settings as ROS parameters."""

from collections.abc import Callable
from dataclasses import Field, asdict, fields
from difflib import get_close_matches
from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.faults import Fault
from linstereo_ros.settings import BLOCK_MATCHER_PARAMETERS, NodeSettings, allowed


def _declared(node: Node, entry: Field[Any], default: Any) -> Any:
    descriptor = ParameterDescriptor(
        description=entry.metadata["text"],
        additional_constraints=allowed(entry),
        read_only=not entry.metadata["live"],
        dynamic_typing=True,
    )
    return node.declare_parameter(entry.name, default, descriptor).value


def declare(node: Node) -> NodeSettings:
    """The types are dynamic, so that `baseline:=1` is a number; `from_mapping` checks them."""
    entries = {entry.name: entry for entry in fields(NodeSettings)}
    model = _declared(node, entries.pop("model"), NodeSettings.model)
    defaults = asdict(NodeSettings(model=str(model)))  # the weights decide plane_fit's
    values = {"model": model} | {n: _declared(node, e, defaults[n]) for n, e in entries.items()}
    settings = from_mapping(NodeSettings, values)
    listed = ", ".join(f"{name}={value!r}" for name, value in asdict(settings).items())
    node.get_logger().info(f"Settings: {listed}")
    _report_unused(node, list(values))
    return settings


def _report_unused(node: Node, known: list[str]) -> None:
    given = [name for name in node._parameter_overrides if not node.has_parameter(name)]
    if ignored := [name for name in given if name in BLOCK_MATCHER_PARAMETERS]:
        node.get_logger().warning(
            f"These block-matcher parameters are ignored: {', '.join(ignored)}."
        )
    for name in set(given) - set(ignored):  # a file keyed /** may hold other nodes' parameters
        for similar in get_close_matches(name, known, 1, 0.8):
            node.get_logger().warning(f"There is no parameter {name}. Is it meant to be {similar}?")


def follow(node: Node, settings: NodeSettings, apply: Callable[[NodeSettings], None]) -> None:
    """Hands each good live change to `apply`, and rejects a bad one with the reason."""

    def on_set(parameters: list[Parameter]) -> SetParametersResult:
        nonlocal settings
        values = asdict(settings)
        if changes := {p.name: p.value for p in parameters if p.name in values}:
            try:
                settings = from_mapping(NodeSettings, values | changes)
            except Fault as fault:
                return SetParametersResult(successful=False, reason=str(fault))
            apply(settings)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set)
