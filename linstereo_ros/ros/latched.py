"""Hears a latched message that was sent before the node started."""

from collections.abc import Callable
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy

from linstereo_ros.ros import qos

LOOK_SECONDS = 0.25


class LatchedReader:
    """It subscribes only while a publisher latches: a volatile one would log a QoS mismatch."""

    def __init__(self, node: Node, kind: Any, topic: str, callback: Callable[[Any], None]) -> None:
        self._node, self._kind, self._topic, self._callback = node, kind, topic, callback
        self._subscription: Any = None
        node.create_timer(LOOK_SECONDS, self._look, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _look(self) -> None:
        publishers = self._node.get_publishers_info_by_topic(
            self._node.resolve_topic_name(self._topic)
        )
        offers = [each.qos_profile for each in publishers]
        latching = [q for q in offers if q.durability == DurabilityPolicy.TRANSIENT_LOCAL]
        if latching and self._subscription is None:
            profile = qos.latched(latching[0].reliability)
            self._subscription = self._node.create_subscription(
                self._kind, self._topic, self._callback, profile, event_callbacks=qos.no_events()
            )
        elif not latching and self._subscription is not None:
            self._node.destroy_subscription(self._subscription)
            self._subscription = None
