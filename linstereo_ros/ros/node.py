"""The `linstereo` node: wires the subscriptions, the worker and the publishers."""

import time
from typing import Any

from rclpy.node import Node

from linstereo_ros.faults import Level
from linstereo_ros.pipeline import Pipeline
from linstereo_ros.ros import parameters
from linstereo_ros.ros.diagnostics import Diagnostics
from linstereo_ros.ros.inputs import Inputs
from linstereo_ros.ros.outputs import Publishers
from linstereo_ros.ros.processor import Processor
from linstereo_ros.ros.worker import Worker
from linstereo_ros.settings import NodeSettings
from linstereo_ros.streams.fault_board import FaultBoard
from linstereo_ros.streams.upstream import installed_adapters


class StereoNode(Node):
    def __init__(self, **options: Any) -> None:
        super().__init__("linstereo", **options)
        self.settings = parameters.declare(self)
        self.pipeline = Pipeline(self.settings, background=True)
        matcher, board = self.pipeline.matcher, FaultBoard(self._log)
        libraries = ", ".join(installed_adapters().libraries) or "none"
        self.get_logger().info(
            "Model {model} on {backend} ({device}, {precision}). ".format(**matcher.description)
            + f"ROS helper libraries in use: {libraries}"
        )
        self._worker = Worker(lambda pair: self._processor.start(pair), self._reason_to_hold)
        self._inputs = Inputs(
            self, self.settings, self.pipeline.calibration_files, self._worker.offer
        )
        self._processor: Processor = Processor(self.pipeline, self._inputs, Publishers(self), board)
        Diagnostics(self, board, self._inputs, self._worker, self._processor, matcher)
        parameters.follow(self, self.settings, self._apply)

    def _apply(self, settings: NodeSettings) -> None:
        self.settings = self.pipeline.settings = settings

    def _reason_to_hold(self) -> str | None:
        if self._inputs.cameras() is None and not self.pipeline.has_calibration:
            return "no calibration"
        rate = self.settings.max_rate
        return (
            "max_rate" if rate and time.monotonic() < self._processor.started + 1 / rate else None
        )

    def _log(self, level: Level, text: str) -> None:
        # rclpy ties a severity to each line that calls it, so these must stay three lines.
        if level == Level.ERROR:
            self.get_logger().error(text)
        elif level == Level.WARN:
            self.get_logger().warning(text)
        else:
            self.get_logger().info(text)

    def stop(self, seconds: float = 1.0) -> bool:
        """Ends the worker's threads. False if a frame is still running after that long."""
        stopped = self._worker.stop(seconds)
        if stopped:
            self._processor.close()
        return stopped
