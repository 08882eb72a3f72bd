"""The subscriptions: pairs for the worker, the newest calibration, and what is missing."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSCompatibility, ReliabilityPolicy, qos_check_compatible

from linstereo_ros.camera.geometry import Calibration
from linstereo_ros.faults import Fault, warning
from linstereo_ros.io.calibration import from_message
from linstereo_ros.pipeline import Cameras
from linstereo_ros.ros import qos
from linstereo_ros.ros.factory import message_class
from linstereo_ros.ros.latched import LatchedReader
from linstereo_ros.ros.losses import DDS_CURE, Losses
from linstereo_ros.settings import NodeSettings
from linstereo_ros.streams.messages import COMPRESSED, IMAGE, INFO
from linstereo_ros.streams.pairing import SIDES, Frame, Pair, Pairer, stamp_of
from linstereo_ros.streams.upstream import installed_adapters

PATIENCE = 2.0  # seconds of silence, or three frames if that is longer
LONGEST_DELAY = 1.0  # seconds from stamp to receipt; more is taken for a clock offset
SILENCE = 0.1  # seconds that a first pair waits for a second, which would give the frame period
ASKED_EVERY = 1.2  # seconds; if `faults` is called later than this, the executor was held up


@dataclass
class Feed:
    subscription: Any
    last: float  # when the last message came, or the subscription began
    count: int = 0
    unheard: float = 0.0  # seconds since then in which the node could not have heard one
    losses: Losses | None = None

    def heard(self) -> None:
        self.last, self.count, self.unheard = time.monotonic(), self.count + 1, 0.0


class Inputs:
    def __init__(
        self,
        node: Node,
        settings: NodeSettings,
        files: Cameras | None,
        on_pair: Callable[[Pair], None],
    ) -> None:
        self._node, self._on_pair = node, on_pair
        self._compressed = settings.image_transport == "compressed"
        self._one_stream = settings.layout != "separate"
        self._cameras: list[Calibration | None] = list(files or (None, None))
        self.from_files = bool(files or settings.calibration or settings.left_calibration)
        self.reported: Calibration | None = None  # the left driver's, where files replace it
        self._colours: deque[Any] = deque(maxlen=16)
        self.pairer = Pairer(settings, installed_adapters().synchroniser)
        self.clock_offset = 0.0
        # Callbacks run in this order, so an image finds the calibration that came with it.
        self.infos = [] if self.from_files else [self._subscribe_info(side) for side in range(2)]
        if self.from_files:
            self._subscribe_info(0)
        if settings.use_color:
            self._subscribe_image("left/image_rect_color", lambda m: self._colours.append(m))
        self.images = [
            self._subscribe_image(f"{name}/image_rect", partial(self._on_image, side))
            for side, name in enumerate(SIDES[: 1 if self._one_stream else 2])
        ]
        self._asked = time.monotonic()
        if settings.approximate_sync:
            node.create_timer(SILENCE, self._release, clock=Clock(clock_type=ClockType.STEADY_TIME))
        topics = ", ".join(feed.subscription.topic_name for feed in self.images + self.infos)
        node.get_logger().info(f"Subscribed to {topics}")

    def _subscribe(self, kind: str, topic: str, callback: Callable[[Any], None]) -> Feed:
        options = {"qos_overriding_options": qos.overridable(), "event_callbacks": qos.no_events()}
        losses = Losses(self._node, topic)
        made = self._node.create_subscription(
            message_class(kind), topic, losses.around(callback), qos.sensor(), **options
        )
        return Feed(made, time.monotonic(), losses=losses)

    def _subscribe_image(self, topic: str, callback: Callable[[Any], None]) -> Feed:
        if not self._compressed:
            return self._subscribe(IMAGE, topic, callback)
        base = self._node.resolve_topic_name(topic).removesuffix("/compressed")
        return self._subscribe(COMPRESSED, f"{base}/compressed", callback)

    def _subscribe_info(self, side: int) -> Feed:
        topic, callback = f"{SIDES[side]}/camera_info", partial(self._on_info, side)
        LatchedReader(self._node, message_class(INFO), topic, callback)
        return self._subscribe(INFO, topic, callback)

    def _on_info(self, side: int, message: Any) -> None:
        if self.from_files:
            self.reported = from_message(message)
            return
        self.infos[side].heard()
        self._cameras[side] = from_message(message)

    def _on_image(self, side: int, message: Any) -> None:
        self.images[side].heard()
        delay = (self._node.get_clock().now().nanoseconds - stamp_of(message)) / 1e9
        agree = 0 <= delay < LONGEST_DELAY
        self.clock_offset = 0.0 if agree else delay
        frame = Frame(message, time.monotonic(), delay if agree else 0.0)
        pair = self.pairer.add(side, frame)
        if self._one_stream:  # it is its own partner, and its stamps are checked like any
            pair = self.pairer.add(1, frame)
        if pair:
            self._on_pair(pair)

    def _release(self) -> None:
        if pair := self.pairer.after_a_silence(time.monotonic() - SILENCE):
            self._on_pair(pair)

    def cameras(self) -> Cameras | None:
        left, right = self._cameras
        return (left, right) if left and right else None

    def colour(self, stamp: int) -> Any:
        """The colour image with this stamp, if it has come."""
        return next((m for m in self._colours.copy() if stamp_of(m) == stamp), None)

    def faults(self) -> list[Fault]:
        now, patience = time.monotonic(), max(PATIENCE, min(3e-9 * (self.pairer.period or 0), 30))
        needed = self.images + [feed for feed in self.infos if not feed.count]
        # Compiling holds the interpreter for seconds, while messages wait in their queues.
        for feed in needed:
            feed.unheard += max(now - max(self._asked, feed.last) - ASKED_EVERY, 0)
        self._asked = now
        silent = [self._why_silent(f, now) for f in needed if now - f.last - f.unheard > patience]
        lossy = [fault for feed in self.images if feed.losses for fault in feed.losses.faults()]
        return silent or lossy + self.pairer.faults()

    def _why_silent(self, feed: Feed, now: float) -> Fault:
        topic, ours = feed.subscription.topic_name, feed.subscription.qos_profile
        since = "since its last one" if feed.count else "since the node started"
        seen = f"No messages on {topic} for {now - feed.last:.0f} s, {since}"
        publishers = self._node.get_publishers_info_by_topic(topic)
        if not publishers:
            cure = "Nothing publishes it: start the driver, or remap the topic"
            if feed in self.images[1:] and self.images[0].count:
                cure += ". If the left one holds both views, set layout"
            if not self._compressed and self._node.count_publishers(f"{topic}/compressed"):
                cure = "Only its compressed form is published: set image_transport to compressed"
            return warning("missing topic", seen, cure)
        for publisher in publishers:
            verdict, reason = qos_check_compatible(publisher.qos_profile, ours)
            if verdict == QoSCompatibility.ERROR:
                policy = "durability" if "volatile" in reason.lower() else "reliability"
                why = reason.replace("ERROR: ", "").strip(";")
                cure = f"Change the publisher, or qos_overrides.{topic}.subscription.{policy}"
                return Fault("QoS", f"The {policy} QoS on {topic} is incompatible: {why}", cure)
        info_flows = any(info.count and now - info.last < PATIENCE for info in self.infos)
        if feed in self.images and info_flows and ours.reliability == ReliabilityPolicy.BEST_EFFORT:
            seen = f"{seen}, though camera_info arrives: DDS may be losing large best-effort images"
            return warning("lost images", seen, DDS_CURE)
        return warning("silent topic", seen, f"Check its publisher, {publishers[0].node_name}")
