"""/diagnostics, once a second on a steady clock: the standing faults, and the node's figures."""

import time
from typing import Any

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from linstereo_ros.faults import Level
from linstereo_ros.matching.matcher import StereoMatcher
from linstereo_ros.ros.factory import status
from linstereo_ros.ros.inputs import Inputs
from linstereo_ros.ros.processor import RESTING, Processor
from linstereo_ros.ros.worker import PROCESSED, Worker
from linstereo_ros.streams.fault_board import FaultBoard
from linstereo_ros.streams.pairing import SIDES

# The component that shows each cause. The rest belong to "input".
COMPONENTS = {
    **dict.fromkeys(
        ("baseline", "baseline units", "calibration", "calibration size"), "calibration"
    ),
    **dict.fromkeys(("swapped", "rectification", "frame_id"), "calibration"),
    **dict.fromkeys(("rectify", "realigned", "calibration file"), "calibration"),
    **dict.fromkeys(("mask", "too near", "internal error"), "depth"),
    **dict.fromkeys(("back end", "engine"), "model"),
}


class Diagnostics:
    def __init__(
        self,
        node: Node,
        board: FaultBoard,
        inputs: Inputs,
        worker: Worker,
        processor: Processor,
        matcher: StereoMatcher,
    ) -> None:
        self._node, self._board, self._inputs = node, board, inputs
        self._worker, self._processor, self._matcher = worker, processor, matcher
        self._counts: dict[str, int] = {}
        self._counted = time.monotonic()
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        node.create_timer(1.0, self._publish, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _publish(self) -> None:
        self._board.report("topics", self._inputs.faults())
        faults, rates = self._board.take(), self._rates()
        source = "files" if self._inputs.from_files else "camera_info"
        figures = {
            "input": self._input(rates),
            "calibration": {"source": source, **self._processor.inspector.figures},
            "depth": self._depth(rates),
            "model": self._model(),
        }
        report = DiagnosticArray()
        report.header.stamp = self._node.get_clock().now().to_msg()
        for component, values in figures.items():
            own = [f for f in faults if COMPONENTS.get(f.cause, "input") == component]
            resting = component == "depth" and rates[RESTING]
            text = " ".join(map(str, own)) or (
                "Resting: no output has a subscriber" if resting else "OK"
            )
            level = max((fault.level for fault in own), default=Level.OK)
            report.status.append(status(self._node, component, level, text, values))
        self._publisher.publish(report)

    def _rates(self) -> dict[str, float]:
        outcomes, images = self._worker.outcomes()[0], self._inputs.images
        left, right = images[0], images[-1]
        counts = {"left": left.count, "right": right.count, "pairs": self._inputs.pairer.pairs}
        counts |= {name: outcomes[name] for name in (PROCESSED, RESTING)}
        now = time.monotonic()
        rates = {n: (c - self._counts.get(n, 0)) / (now - self._counted) for n, c in counts.items()}
        self._counts, self._counted = counts, now
        return rates

    def _input(self, rates: dict[str, float]) -> dict[str, Any]:
        pairer = self._inputs.pairer
        lost = {
            f"{side}_lost": feed.losses.count
            for side, feed in zip(SIDES, self._inputs.images, strict=False)
            if feed.losses and feed.losses.count is not None
        }
        return {
            "left_rate_hz": rates["left"],
            "right_rate_hz": rates["right"],
            "input_rate_hz": rates["pairs"],
            "pairs": pairer.pairs,
            "orphans": pairer.orphans,
            **lost,
            "stamp_skew_ms": 1e3 * pairer.skew,
            "clock_offset_s": self._inputs.clock_offset,
        }

    def _depth(self, rates: dict[str, float]) -> dict[str, Any]:
        outcomes, pending = self._worker.outcomes()
        processed = outcomes.pop(PROCESSED, 0)
        ages = [timing["age_ms"] for timing in self._processor.recent.copy()] or [0.0]
        return {
            "output_rate_hz": rates[PROCESSED],
            "processed": processed,
            "pending": pending,
            "dropped": outcomes.total(),
            **{f"dropped_{reason.replace(' ', '_')}": count for reason, count in outcomes.items()},
            "latency_median_ms": float(np.median(ages)),
            "latency_p95_ms": float(np.percentile(ages, 95)),
            "valid_share": self._processor.valid_share,
        }

    def _model(self) -> dict[str, Any]:
        values: dict[str, Any] = dict(self._matcher.description)
        if (recent := self._processor.recent) and "prior_inliers" in recent[-1]:
            values |= {name: recent[-1][name] for name in ("prior_inliers", "prior_ms")}
            values["prior_fallbacks"] = self._processor.prior_fallbacks
        return values
