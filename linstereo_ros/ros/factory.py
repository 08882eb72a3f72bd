"""rclpy's message classes, for `streams.messages`."""

from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from rclpy.serialization import serialize_message

from linstereo_ros.faults import Level


@cache
def message_class(name: str) -> Any:
    package, _, kind = name.split("/")
    return getattr(import_module(f"{package}.msg"), kind)


def make(kind: str, /, data: np.ndarray | None = None, **fields: Any) -> Any:
    plain = {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in fields.items()}
    message = message_class(kind)(**plain)
    if data is not None:
        message.data.frombytes(data.data)  # assigning it would check every byte
    return message


def serialised(message: Any) -> tuple[str, bytes]:
    """The name of its type, and its bytes."""
    kind = type(message)
    return f"{kind.__module__.split('.')[0]}/msg/{kind.__name__}", serialize_message(message)


def status(node: Any, component: str, level: Level, text: str, values: dict[str, Any]) -> Any:
    shown = {key: f"{v:.2f}" if isinstance(v, float) else str(v) for key, v in values.items()}
    return DiagnosticStatus(
        level=bytes([level]),
        name=f"{node.get_name()}: {component}",
        message=text,
        hardware_id=node.get_fully_qualified_name(),
        values=[KeyValue(key=key, value=value) for key, value in shown.items()],
    )
