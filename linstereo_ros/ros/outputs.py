"""The publishers."""

from typing import Any

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node

from linstereo_ros.faults import Level
from linstereo_ros.ros import qos
from linstereo_ros.ros.factory import message_class, status
from linstereo_ros.streams.messages import OUTPUTS

TIMING = "~/timing"


class Publishers:
    def __init__(self, node: Node) -> None:
        self._node = node
        kinds = {topic: message_class(kind) for topic, kind in OUTPUTS.items()}
        self._publishers = {
            topic: node.create_publisher(kind, topic, 1, qos_overriding_options=qos.overridable())
            for topic, kind in (kinds | {TIMING: DiagnosticArray}).items()
        }

    def subscribed(self) -> list[str]:
        return [topic for topic, p in self._publishers.items() if p.get_subscription_count()]

    def publish(self, topic: str, message: Any) -> None:
        self._publishers[topic].publish(message)

    def publish_timing(self, header: Any, values: dict[str, Any]) -> None:
        text = f"{values['total_ms']:.1f} ms"
        report = status(self._node, "timing", Level.OK, text, values)
        self.publish(TIMING, DiagnosticArray(header=header, status=[report]))
