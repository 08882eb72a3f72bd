"""What the worker's threads do with one pair: check it, measure it, publish it, time it."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from linstereo_ros.faults import Fault, first_line, warning
from linstereo_ros.io.images import decode, decode_pair
from linstereo_ros.io.pictures import Preview
from linstereo_ros.pipeline import Measured, Pipeline, Views
from linstereo_ros.ros.factory import make
from linstereo_ros.ros.inputs import Inputs
from linstereo_ros.ros.inspector import FEATURE_CHECK_SECONDS, Inspector
from linstereo_ros.ros.outputs import TIMING, Publishers
from linstereo_ros.ros.worker import PROCESSED, Rest
from linstereo_ros.streams.fault_board import FaultBoard
from linstereo_ros.streams.messages import Outputs, header_message
from linstereo_ros.streams.pairing import Pair
from linstereo_ros.streams.upstream import installed_adapters

__all__ = ["FEATURE_CHECK_SECONDS", "RESTING", "Processor"]
RESTING = "no subscriber"
RESTING_CHECK_SECONDS = 0.5
NEEDS = {  # what a topic needs from the device, beside the disparity and the mask
    "depth/image_rect": ("metres",),
    "points2": ("metres",),
    "confidence": ("confidence",),
    "depth/error": ("metres", "error"),
}


class Processor:
    def __init__(
        self, pipeline: Pipeline, inputs: Inputs, publishers: Publishers, board: FaultBoard
    ) -> None:
        self._pipeline, self._inputs, self._publishers, self._board = (
            pipeline,
            inputs,
            publishers,
            board,
        )
        self._adapters = installed_adapters()
        self._cloud: dict[tuple[int, ...], Any] = {}
        self._preview = Preview()
        self.inspector = Inspector(pipeline, inputs, board)
        self._checked = -np.inf
        self.started = -np.inf  # when the last frame did
        self.recent: deque[dict[str, Any]] = deque(maxlen=100)  # the last frames' timing
        self.valid_share = 0.0
        self.prior_fallbacks = 0

    def __call__(self, pair: Pair) -> str:
        rest = self.start(pair)
        return rest if isinstance(rest, str) else rest()

    def start(self, pair: Pair) -> str | Rest:
        """Only the Rest reports a frame's faults, so that they reach the board in order."""
        try:
            return self._infer(pair)
        except Exception as error:  # the threads must outlive any one frame
            return partial(self._dropped, error)

    def _dropped(self, error: Exception) -> str:
        if not isinstance(error, Fault):
            seen = f"A frame failed with {type(error).__name__}: {first_line(error)}"
            error = Fault("internal error", seen, "If memory ran out, lower scale; else report it")
        self._board.report("frame", [error])
        return error.cause

    def _infer(self, pair: Pair) -> str | Rest:
        started = time.monotonic()
        topics = self._publishers.subscribed()
        if not topics and started < self._checked + RESTING_CHECK_SECONDS:
            return RESTING
        self._checked = started
        views = self._prepare(pair)
        if not topics:
            return partial(self._rested, views)
        self.started, decoded = started, time.monotonic()
        finish = self._pipeline.start(views, {need for t in topics for need in NEEDS.get(t, ())})
        marks, backend = (started, decoded, time.monotonic()), self._pipeline.matcher.backend
        self._board.report("engine", self._pipeline.matcher.notices)

        def rest() -> str:
            try:
                return self._publish(pair, views, topics, finish, marks, backend)
            except Exception as error:
                return self._dropped(error)

        return rest

    def _rested(self, views: Views) -> str:
        """The model rests, but a wrong input is still named."""
        self._board.report("frame", views.faults)
        self.inspector.offer(views)
        return RESTING

    def _publish(
        self,
        pair: Pair,
        views: Views,
        topics: list[str],
        finish: Callable[[], Measured],
        marks: tuple[float, float, float],
        backend: str,
    ) -> str:
        (started, decoded, inferred), resumed = marks, time.monotonic()
        frame, result = finish()
        queued = resumed - inferred  # behind the frame before
        stages = {f"{stage}_ms": ms for stage, ms in result.stage_ms.items()}
        header, faults = header_message(make, pair[0].stamp, views.frame_id), list(views.faults)
        colour = partial(self._colour, pair[0].stamp, views, faults)
        outputs = Outputs(
            make,
            header,
            frame,
            colour,
            self._adapters.cloud,
            self._cloud,
            views.left if "depth/left_image" in topics else None,
            self._preview,
        )
        # All are built first: sending one wakes DDS and its subscribers, which take the cores.
        messages = {topic: outputs[topic] for topic in topics if topic != TIMING}
        built = time.monotonic()
        for topic, message in messages.items():
            self._publishers.publish(topic, message)
        done = time.monotonic()
        timing = {
            "waiting_ms": 1e3 * (started - max(side.received for side in pair) + queued),
            "decoding_ms": 1e3 * (decoded - started),
            **stages,
            "postprocessing_ms": 1e3 * (built - decoded - queued) - sum(stages.values()),
            "publishing_ms": 1e3 * (done - built),
            "total_ms": 1e3 * (done - started - queued),
            "age_ms": 1e3 * (done - pair[0].received + pair[0].delay),
            "backend": backend,
            **result.counts,
        }
        self._publishers.publish_timing(header, timing)
        self.recent.append(timing)
        self.valid_share = frame.valid_share
        self.prior_fallbacks += result.counts.get("prior_fallback", 0)
        self._board.report("frame", faults)
        self.inspector.offer(views)
        return PROCESSED

    def _prepare(self, pair: Pair) -> Views:
        first, second, rows = pair[0].message, pair[1].message, self._adapters.rows
        left, right = (
            (decode(first, "left image", rows), None)
            if self._pipeline.settings.layout != "separate"
            else decode_pair(first, second, rows)
        )
        cameras = self._inputs.cameras()
        assert cameras or self._pipeline.has_calibration, "the worker holds a pair until then"
        return self._pipeline.prepare(
            left, right, cameras, first.header.frame_id, stamp=pair[0].stamp
        )

    def _colour(self, stamp: int, views: Views, faults: list[Fault]) -> np.ndarray:
        if (message := self._inputs.colour(stamp)) is not None:
            try:
                image = decode(message, "colour image", self._adapters.rows)
                return views.like_left(image)
            except Fault as fault:
                faults.append(warning(fault.cause, fault.seen, "The left image colours the cloud"))
        return views.left

    def close(self) -> None:
        self.inspector.close()
