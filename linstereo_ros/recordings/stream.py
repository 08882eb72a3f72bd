"""A recording's pairs through the pipeline, with a tally of all that went wrong on the way."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import fields
from typing import TYPE_CHECKING

from linstereo_ros.camera.depth import DepthFrame
from linstereo_ros.camera.views import Views
from linstereo_ros.faults import Fault, Level, warning
from linstereo_ros.recordings.source import Shot
from linstereo_ros.settings import PipelineSettings
from linstereo_ros.streams.fault_board import FaultBoard

if TYPE_CHECKING:  # it loads torch, which takes seconds
    from linstereo_ros.pipeline import Pipeline

FEATURE_CHECK_PAIRS = 20
NAMES = "|".join(entry.name for entry in fields(PipelineSettings))
SETTING = re.compile(
    rf"\b(?:([Ss]et|[Rr]aise|[Ll]ower) (?:the )?)({NAMES})\b( to true| parameter)?"
)


def with_flags(fault: Fault) -> Fault:
    """The node's advice, in the words of the command line."""

    def flag(match: re.Match[str]) -> str:
        verb = {"Set": "Give", "set": "give"}.get(match[1], match[1])
        return f"{verb} --{match[2].replace('_', '-')}"

    cure = re.sub(r"(--[-a-z]+) to ", r"\1 ", SETTING.sub(flag, fault.cure))
    return Fault(fault.cause, fault.seen, cure, fault.level)


def _named_raw(views: Views, topic: str) -> list[Fault]:
    left = views.optics[0] if views.optics else None
    if not topic or "rect" in topic or not left or left.raw or not left.camera.distorted:
        return []
    seen = f"{topic} looks unrectified, and its calibration has distortion"
    return [warning("raw topic", seen, "Add --rectify")]


class Stream:
    """`topic` is that of the left images, if they are a bag's."""

    def __init__(
        self, pipeline: "Pipeline", board: FaultBoard, rectify: bool = False, topic: str = ""
    ) -> None:
        self.pipeline, self._board, self._rectify, self._topic = pipeline, board, rectify, topic
        self.lost: Counter[str] = Counter()  # the pairs and messages lost to each cause
        self.faults: dict[str, Fault] = {}  # the first of each cause, whether or not it lost any
        self.notices: tuple[str, ...] = ()  # what is assumed of the images and files
        self._pairs = 0

    def report(self, source: str, faults: Iterable[Fault]) -> None:
        faults = [with_flags(fault) for fault in faults]
        self.faults = {f.cause: f for f in faults if f.level != Level.OK} | self.faults
        self._board.report(source, faults)

    def lose(self, fault: Fault, where: str = "") -> None:
        self.lost[fault.cause] += 1
        seen = f"{fault.seen}, at {where}" if where else fault.seen
        self.report("frame", [Fault(fault.cause, seen, fault.cure, fault.level)])

    def sample(self, shot: Shot) -> tuple[Views, DepthFrame]:
        """Of a pair that is out of turn."""
        views = self._prepare(shot, None)
        return views, self.pipeline.measure(views)[0]

    def measure(self, shot: Shot) -> tuple[Views, DepthFrame]:
        views = self._prepare(shot, shot.number if shot.stamp is None else shot.stamp)
        frame = self.pipeline.measure(views)[0]
        self.notices = views.notices
        self.report("frame", views.faults + _named_raw(views, self._topic))
        if self._pairs < 2 or self._pairs % FEATURE_CHECK_PAIRS == 0:
            self.report("features", self.pipeline.check(views))
        self._pairs += 1
        return views, frame

    def _prepare(self, shot: Shot, stamp: int | None) -> Views:
        left, right = shot.images()
        return self.pipeline.prepare(left, right, shot.cameras, shot.frame_id, self._rectify, stamp)

    def summary(self, lost: Counter[str], sound: bool) -> str:
        """The counts to add to a line. Never "0 faults", unless all is `sound`."""
        lost, text = self.lost + lost, ""
        if lost:
            causes = ", ".join(f"{cause}: {count}" for cause, count in lost.items())
            text += f", {lost.total()} faults ({causes})"
        if warned := [cause for cause in self.faults if cause not in lost]:
            text += f", warnings ({', '.join(warned)})"
        return ", 0 faults" if sound and not text else text
