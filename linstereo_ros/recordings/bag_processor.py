"""Every pair of a recorded bag through the node's pipeline, into another bag."""

import posixpath
from collections.abc import Sequence

from linstereo_ros.faults import Fault
from linstereo_ros.io.pictures import Preview
from linstereo_ros.pipeline import Pipeline
from linstereo_ros.recordings.bag_pairs import BagPairs
from linstereo_ros.recordings.bag_reader import TF, BagReader, Record
from linstereo_ros.recordings.bag_writer import TYPES, BagWriter, make
from linstereo_ros.recordings.stream import FEATURE_CHECK_PAIRS, Stream, with_flags
from linstereo_ros.streams.fault_board import FaultBoard
from linstereo_ros.streams.messages import Outputs, header_message
from linstereo_ros.streams.topics import StereoTopics, absolute

__all__ = ["FEATURE_CHECK_PAIRS", "TF", "TYPES", "BagProcessor"]


class BagProcessor:
    def __init__(
        self,
        source: BagReader,
        topics: StereoTopics,
        pipeline: Pipeline,
        outputs: Sequence[str],
        rectify: bool,
        board: FaultBoard,
    ) -> None:
        self._source, self._topics, self._outputs = source, topics, outputs
        infos = () if pipeline.has_calibration else topics.infos
        self.pairs = BagPairs(source, topics.images, infos, pipeline.settings)
        self.stream = Stream(pipeline, board, rectify, topics.images[0])
        self.pairer, self.faults, self.written = self.pairs.pairer, self.stream.lost, 0
        self._preview = Preview()
        self.wanted = self.pairs.wanted | {t for t, kind in source.types.items() if kind == TF}

    def add(self, record: Record, target: BagWriter) -> None:
        """What is wrong with a message is counted. Only the target's own faults are raised."""
        if record.topic not in self.pairs.wanted:
            target.write_serialised(absolute(record.topic), TF, record.time, record.data)
            return
        shot = None
        try:
            if not (shot := self.pairs.add(record)):
                return
            views, frame = self.stream.measure(shot)
            header = header_message(make, shot.stamp or 0, views.frame_id)
            outputs = Outputs(make, header, frame, lambda: views.left, preview=self._preview)
            messages = {
                posixpath.join(self._topics.namespace, t): outputs[t] for t in self._outputs
            }
        except Fault as fault:
            self.stream.lose(fault, shot.name if shot else "")
            return
        target.write_frame(record.time, messages)
        self.written += 1

    def advice(self) -> list[Fault]:
        """One fault of each cause. Those that lost pairs come first."""
        faults = [*map(with_flags, self.pairs.faults()[0]), *self.stream.faults.values()]
        faults += self._source.doubts
        return sorted(faults, key=lambda fault: -fault.level)

    def summary(self) -> str:
        (doubts, lost), orphans = self.pairs.faults(), self.pairs.orphans
        lost["damaged bag"] = int(bool(self._source.damage))
        faults = self.stream.summary(lost, sound=not (orphans or doubts))
        return f"{self.pairs.pairs} pairs, {orphans} orphans{faults}; {self.written} frames written"
