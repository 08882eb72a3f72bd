"""What is done beside the frames, in its own thread: the feature check, and following a knock."""

import math
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from linstereo_ros.camera.alignment import against_the_driver
from linstereo_ros.camera.views import Views
from linstereo_ros.common.files import fresh
from linstereo_ros.faults import Fault, first_line, warning
from linstereo_ros.io.calibration import write_calibration
from linstereo_ros.pipeline import Pipeline
from linstereo_ros.ros.inputs import Inputs
from linstereo_ros.streams.fault_board import FaultBoard
from linstereo_ros.streams.pairing import SIDES

FEATURE_CHECK_SECONDS = 1.0


class Inspector:
    def __init__(self, pipeline: Pipeline, inputs: Inputs, board: FaultBoard) -> None:
        self._pipeline, self._inputs, self._board = pipeline, inputs, board
        self._thread = ThreadPoolExecutor(1, "feature check")
        self._running: Future[None] | None = None
        self._started = -math.inf
        self._notices: tuple[str, ...] = ()
        self._saved = ""  # the value of save_calibration that is dealt with
        self.figures: dict[str, Any] = {}  # for /diagnostics

    def offer(self, views: Views) -> None:
        if views.notices != self._notices:
            self._notices = views.notices
            self._board.note(" ".join(views.notices))
        idle = self._running is None or self._running.done()
        if idle and time.monotonic() > self._started + FEATURE_CHECK_SECONDS:
            self._started = time.monotonic()
            self._running = self._thread.submit(self._inspect, views)

    def _inspect(self, views: Views) -> None:
        try:
            faults = self._pipeline.check(views) + self._contradictions(views)
            self._describe(views)
            self._save(views)
        except Exception as error:  # nobody waits for this thread's result
            seen = f"The feature check failed with {type(error).__name__}: {first_line(error)}"
            faults = [warning("internal error", seen, "Report it")]
        self._board.report("features", faults)

    def _contradictions(self, views: Views) -> list[Fault]:
        topic = self._inputs.images[0].subscription.topic_name
        left = views.optics[0] if views.optics else None
        if (
            left
            and left.camera.distorted
            and not left.raw
            and "rect" not in topic
            and "raw" in topic
        ):
            seen = f"The images are taken to be rectified, but {topic} is named as raw ones are"
            return [warning("rectify", f"{seen}, and has distortion", "Set rectify to true")]
        return against_the_driver(views, self._inputs.reported) if self._inputs.reported else []

    def _describe(self, views: Views) -> None:
        if views.optics:
            right = views.optics[1]
            knock = right.knock.described(right.view.resized(*right.size))
            self.figures = {
                "images": "raw" if right.raw else "rectified",
                "realigned": knock if any(right.knock) else "no",
            }

    def _save(self, views: Views) -> None:
        """Waits for a pair that has the correction which the features call for."""
        name, realigner = getattr(views.settings, "save_calibration", ""), self._pipeline.realigner
        settled = views.optics and realigner.informed and views.optics[1].knock == realigner.knock
        if name == self._saved or (name and views.settings.realign and not settled):
            return
        self._saved = name
        if not name:
            self._board.report("saving")
            return
        try:
            folder = Path(name).expanduser()
            folder = folder if folder.is_dir() and not any(folder.iterdir()) else fresh(folder)
            for side, camera in zip(SIDES, views.corrected_cameras(), strict=True):
                write_calibration(folder / f"{side}.yaml", camera, side)
        except OSError as error:
            seen = f"Cannot save the calibration in {name}: {error.strerror}"
            self._board.report("saving", [warning("calibration file", seen, "Name another folder")])
        else:
            self._board.report("saving")
            self._board.note(f"Saved the calibration as left.yaml and right.yaml in {folder}.")

    def close(self) -> None:
        self._thread.shutdown(cancel_futures=True)
