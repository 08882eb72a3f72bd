"""What the inference thread does with one pair: check it, measure it, publish it, time it."""

import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np

from linstereo_ros.camera.alignment import misalignment
from linstereo_ros.faults import Fault, first_line, warning
from linstereo_ros.io.images import decode
from linstereo_ros.pipeline import Pipeline, Views, resized
from linstereo_ros.ros.factory import make
from linstereo_ros.ros.inputs import Inputs
from linstereo_ros.ros.outputs import TIMING, Publishers
from linstereo_ros.ros.worker import PROCESSED
from linstereo_ros.streams.fault_board import FaultBoard
from linstereo_ros.streams.messages import Outputs, header_message
from linstereo_ros.streams.pairing import Pair
from linstereo_ros.streams.upstream import installed_adapters

RESTING = "no subscriber"
RESTING_CHECK_SECONDS = 0.5
FEATURE_CHECK_SECONDS = 2.0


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
        self._checker = ThreadPoolExecutor(1, "feature check")
        self._checked = self._features_checked = -np.inf
        self.started = -np.inf  # when the last frame did
        self.recent: deque[dict[str, Any]] = deque(maxlen=100)  # the last frames' timing
        self.valid_share = 0.0
        self.prior_fallbacks = 0

    def __call__(self, pair: Pair) -> str:
        try:
            return self._process(pair)
        except Fault as error:
            fault = error
        except Exception as error:  # the thread must outlive any one frame
            seen = f"A frame failed with {type(error).__name__}: {first_line(error)}"
            fault = Fault("internal error", seen, "If memory ran out, lower scale; else report it")
        self._board.report("frame", [fault])
        return fault.cause

    def _process(self, pair: Pair) -> str:
        started = time.monotonic()
        topics = self._publishers.subscribed()
        if not topics and started < self._checked + RESTING_CHECK_SECONDS:
            return RESTING
        self._checked = started
        views = self._prepare(pair)
        if not topics:  # the model rests, but a wrong input is still named
            self._board.report("frame", views.faults)
            self._check_features(views)
            return RESTING
        self.started, decoded = started, time.monotonic()
        frame, result = self._pipeline.measure(views)
        stages = {f"{stage}_ms": ms for stage, ms in result.stage_ms.items()}
        header, faults = header_message(make, pair[0].stamp, views.frame_id), list(views.faults)
        colour = partial(self._colour, pair[0].stamp, views, faults)
        outputs = Outputs(make, header, frame, colour, self._adapters.cloud, self._cloud)
        # All are built first: sending one wakes DDS and its subscribers, which take the cores.
        messages = {topic: outputs[topic] for topic in topics if topic != TIMING}
        built = time.monotonic()
        for topic, message in messages.items():
            self._publishers.publish(topic, message)
        done = time.monotonic()
        timing = {
            "waiting_ms": 1e3 * (started - max(side.received for side in pair)),
            "decoding_ms": 1e3 * (decoded - started),
            **stages,
            "postprocessing_ms": 1e3 * (built - decoded) - sum(stages.values()),
            "publishing_ms": 1e3 * (done - built),
            "total_ms": 1e3 * (done - started),
            "age_ms": 1e3 * (done - pair[0].received + pair[0].delay),
            "backend": self._pipeline.matcher.backend,
            **result.counts,
        }
        self._publishers.publish_timing(header, timing)
        self.recent.append(timing)
        self.valid_share = frame.valid_share
        self.prior_fallbacks += result.counts.get("prior_fallback", 0)
        self._board.report("frame", faults)
        self._board.report("engine", self._pipeline.matcher.notices)
        self._check_features(views)
        return PROCESSED

    def _prepare(self, pair: Pair) -> Views:
        left = decode(pair[0].message, "left image", self._adapters.rows)
        right = decode(pair[1].message, "right image", self._adapters.rows)
        cameras = self._inputs.cameras()
        assert cameras, "the worker holds a pair until there is a calibration"
        return self._pipeline.prepare(left, right, cameras, pair[0].message.header.frame_id)

    def _colour(self, stamp: int, views: Views, faults: list[Fault]) -> np.ndarray:
        if (message := self._inputs.colour(stamp)) is not None:
            try:
                image = decode(message, "colour image", self._adapters.rows)
                return resized(image, (views.rig.width, views.rig.height))
            except Fault as fault:
                faults.append(warning(fault.cause, fault.seen, "The left image colours the cloud"))
        return views.left

    def _check_features(self, views: Views) -> None:
        def check() -> None:
            try:
                faults = misalignment(views.left, views.right, views.rig.offset)
            except Exception as error:  # nobody waits for this thread's result
                seen = f"The check for swapped views failed with {type(error).__name__}"
                faults = [warning("internal error", f"{seen}: {first_line(error)}", "Report it")]
            self._board.report("features", faults)

        if time.monotonic() > self._features_checked + FEATURE_CHECK_SECONDS:
            self._features_checked = time.monotonic()
            self._checker.submit(check)

    def close(self) -> None:
        self._checker.shutdown(cancel_futures=True)
