"""Counts the images that DDS loses on their way to the node, from its publisher's numbering."""

from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.node import Node
from rclpy.subscription import Subscription

from linstereo_ros.faults import Fault, warning

# A node that is held up finds five images after each gap, so that alone stays under the limit.
RECENT_IMAGES, MOST_GAPS = 20, 4
DDS_CURE = "Give the publisher the Fast DDS profile config/fastdds.xml, or compress the images"


class Losses:
    def __init__(self, node: Node, topic: str) -> None:
        self._node, self._topic = node, node.resolve_topic_name(topic)
        self._last: int | None = None
        self._gaps: deque[int] = deque(maxlen=RECENT_IMAGES)  # how many were lost before each
        self.count: int | None = None  # None while no image has come with a number

    def around(self, callback: Callable[[Any], None]) -> Callable[..., None]:
        """The callback to subscribe with."""
        if not hasattr(Subscription, "CallbackType"):  # Humble passes the message alone
            return callback

        def numbered(message: Any, info: dict[str, Any]) -> None:
            if (number := info["publication_sequence_number"]) is not None:
                self._note(number)
            callback(message)

        return numbered

    def _note(self, number: int) -> None:
        # A publisher that restarts numbers from 1 again, and two publishers each number their own.
        gap = 0 if self._last is None else max(number - self._last - 1, 0)
        if gap and self._node.count_publishers(self._topic) > 1:
            gap = 0
        self._last, self.count = number, (self.count or 0) + gap
        self._gaps.append(gap)

    def faults(self) -> list[Fault]:
        if sum(map(bool, self._gaps)) <= MOST_GAPS:
            return []
        lost = sum(self._gaps)
        seen = f"DDS lost {lost} of the last {lost + len(self._gaps)} images on {self._topic}"
        return [warning("lost images", seen, f"Check the link and the processor load. {DDS_CURE}")]
