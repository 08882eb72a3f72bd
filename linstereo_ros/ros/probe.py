"""A stand-in camera and listener for the node, and the node as a child process on localhost."""

import os
import signal
import subprocess
import sys
import time
from collections import defaultdict, deque
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from linstereo_ros.camera.geometry import Calibration
from linstereo_ros.faults import Fault
from linstereo_ros.ros import qos
from linstereo_ros.ros.dds import local_environment
from linstereo_ros.ros.factory import make, message_class
from linstereo_ros.streams import messages
from linstereo_ros.streams.pairing import SIDES, stamp_of

DIAGNOSTICS = "diagnostic_msgs/msg/DiagnosticArray"
TIMING = "linstereo/timing"
TYPES = messages.OUTPUTS | {TIMING: DIAGNOSTICS}
FRAME_ID = "left_optical_frame"
START_SECONDS = 1200  # a Jetson may have engines to build


def values_of(status: Any) -> dict[str, str]:
    return {entry.key: entry.value for entry in status.values}


class Probe(Node):
    """Callbacks run only inside `wait`."""

    def __init__(self, namespace: str, topics: Collection[str]) -> None:
        super().__init__("probe", namespace=namespace)
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)
        self.child: subprocess.Popen[bytes] | None = None
        self.received: dict[str, deque[Any]] = defaultdict(lambda: deque(maxlen=8))
        self.status: dict[str, Any] = {}  # the newest of each component
        self.listener: Callable[[str, Any], None] = lambda topic, message: None
        self.sources: dict[str, Any] = {}
        self._topics = list(topics)
        for topic in topics:
            self.create_subscription(
                message_class(TYPES[topic]), topic, partial(self._hear, topic), 5
            )
        self.create_subscription(message_class(DIAGNOSTICS), "/diagnostics", self._diagnose, 50)

    def _hear(self, topic: str, message: Any) -> None:
        self.received[topic].append(message)
        self.listener(topic, message)

    def _diagnose(self, report: Any) -> None:
        for status in report.status:
            if status.hardware_id == f"{self.get_namespace()}/linstereo":
                self.status[status.name.split(": ")[1]] = status
                self.listener("/diagnostics", status)

    def inputs(
        self, left: np.ndarray, right: np.ndarray, cameras: Collection[Calibration], stamp: int = 0
    ) -> dict[str, Any]:
        """A pair's messages by topic, stamped now unless a stamp is given."""
        stamp, built = stamp or self.get_clock().now().nanoseconds, {}
        header = partial(messages.header_message, make, stamp, FRAME_ID)
        for side, camera in zip(SIDES, cameras, strict=False):
            built[f"{side}/camera_info"] = messages.info_message(make, header(), camera)
        for side, image in zip(SIDES, (left, right), strict=True):
            encoding = "mono8" if image.ndim == 2 else "rgb8"
            built[f"{side}/image_rect"] = messages.image_message(make, header(), image, encoding)
        return built

    def send(self, inputs: Mapping[str, Any]) -> None:
        for topic, message in inputs.items():
            if topic not in self.sources:
                self.sources[topic] = self.create_publisher(
                    type(message), topic, 5, event_callbacks=qos.no_events("Publisher")
                )
            self.sources[topic].publish(message)

    def wait(self, seconds: float, until: Callable[[], object] = bool) -> bool:
        deadline = time.monotonic() + seconds
        while not until() and (left := deadline - time.monotonic()) > 0:
            if self.child and self.child.poll() is not None:
                raise Fault("node", f"The node exited with status {self.child.returncode}")
            self._spinner.spin_once(timeout_sec=min(left, 0.05))
        return bool(until())

    def exchange(self, inputs: Mapping[str, Any], seconds: float) -> dict[str, Any] | None:
        """Sends a pair, and gives every output that bears its stamp."""
        stamp = stamp_of(next(m for topic, m in inputs.items() if "info" not in topic))

        def answers() -> dict[str, Any]:
            return {t: m for t in self._topics for m in self.received[t] if stamp_of(m) == stamp}

        self.send(inputs)
        return (
            answers() if self.wait(seconds, lambda: len(answers()) == len(self._topics)) else None
        )

    def warm_up(self, inputs: Callable[[], Mapping[str, Any]]) -> None:
        """Until frames are answered, and by the back end that will stay."""
        deadline = time.monotonic() + START_SECONDS
        answered = False
        while time.monotonic() < deadline:  # at a steady rate, or the node would report a silence
            self.send(inputs())
            self.wait(0.5)
            model = self.status.pop("model", None)
            if answered and model and "being built" not in model.message:
                self.status["model"] = model
                self.exchange(inputs(), 20)  # so that none is left in the node
                return
            answered = answered or bool(model and all(self.received[t] for t in self._topics))
        raise Fault("node", f"The node was not ready after {START_SECONDS} s", "See its log above")


@contextmanager
def running_node(
    settings: Mapping[str, object], topics: Collection[str], module: str = "linstereo_ros"
) -> Iterator[Probe]:
    """The real node in a process of its own, and a probe that is connected to it."""
    os.environ.update(local_environment())
    namespace = f"/linstereo_{os.getpid()}"
    command = [
        sys.executable,
        "-m",
        module,
        "node",
        "--ros-args",
        "-r",
        f"__ns:={namespace}",
    ]
    for name, value in settings.items():
        command += ["-p", f"{name}:={value!r}"]
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    probe = Probe(namespace, topics)
    with subprocess.Popen([*command, "--log-level", "warn"]) as probe.child:
        try:
            yield probe
        finally:
            probe.child.send_signal(signal.SIGINT)
            probe.destroy_node()
            rclpy.shutdown()
