"""Every pair of a recorded bag through the node's pipeline, into another bag."""

import posixpath
from collections import Counter
from collections.abc import Sequence
from typing import Any

from rosbags.serde import SerdeError

from linstereo_ros.camera.alignment import misalignment
from linstereo_ros.faults import Fault, first_line, warning
from linstereo_ros.io.calibration import from_message
from linstereo_ros.io.images import decode
from linstereo_ros.pipeline import Pipeline
from linstereo_ros.recordings.bag_reader import BagReader, Record
from linstereo_ros.recordings.bag_writer import TYPES, BagWriter, make
from linstereo_ros.streams.fault_board import FaultBoard
from linstereo_ros.streams.messages import Outputs, header_message
from linstereo_ros.streams.pairing import Frame, Pair, Pairer
from linstereo_ros.streams.topics import StereoTopics

TF = "tf2_msgs/msg/TFMessage"
FEATURE_CHECK_PAIRS = 20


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
        self._source, self._topics, self._pipeline = source, topics, pipeline
        self._outputs, self._rectify, self._board = outputs, rectify, board
        self._infos = () if pipeline.calibration_files else topics.infos
        # Images may come before the first calibration does.
        self._cameras = list(pipeline.calibration_files or map(self._first_camera, self._infos))
        self.pairer = Pairer(pipeline.settings)
        self.written = 0
        self.faults: Counter[str] = Counter()  # the pairs and messages lost to each cause
        transforms = [topic for topic, kind in source.types.items() if kind == TF]
        self.wanted = {*topics.images, *self._infos, *transforms}
        if not rectify and "rect" not in topics.images[0] and any(self._cameras[0].d):
            seen = f"{topics.images[0]} looks unrectified, and its calibration has distortion"
            board.report("topics", [warning("rectification", seen, "Add --rectify")])

    def _first_camera(self, topic: str) -> Any:
        for record in self._source.records([topic]):
            return from_message(self._message(record))
        raise Fault(
            "bag", f"Cannot read a calibration from {topic}. {self._source.damage}".rstrip(". ")
        )

    def _message(self, record: Record) -> Any:
        try:
            return TYPES.deserialize_cdr(record.data, self._source.types[record.topic])
        except (SerdeError, AssertionError) as error:
            seen = f"A message on {record.topic} is corrupt ({first_line(error)})"
            raise Fault("bad message", seen) from error

    def add(self, record: Record, target: BagWriter) -> None:
        try:
            if record.topic in self._infos:
                self._cameras[self._infos.index(record.topic)] = from_message(self._message(record))
            elif record.topic in self._topics.images:
                side = self._topics.images.index(record.topic)
                if pair := self.pairer.add(side, Frame(self._message(record))):
                    self._process(pair, record.time, target)
            else:
                target.write_serialised(record.topic, TF, record.time, record.data)
        except Fault as fault:
            self.faults[fault.cause] += 1
            self._board.report("frame", [fault])

    def _process(self, pair: Pair, time: int, target: BagWriter) -> None:
        left, right = decode(pair[0].message, "left image"), decode(pair[1].message, "right image")
        cameras, frame_id = (self._cameras[0], self._cameras[1]), pair[0].message.header.frame_id
        views = self._pipeline.prepare(left, right, cameras, frame_id, self._rectify)
        header = header_message(make, pair[0].stamp, views.frame_id)
        messages = Outputs(make, header, self._pipeline.measure(views)[0], lambda: views.left)
        for topic in self._outputs:
            target.write(posixpath.join(self._topics.namespace, topic), time, messages[topic])
        self._board.report("frame", views.faults)
        if self.written % FEATURE_CHECK_PAIRS == 0:
            self._board.report("features", misalignment(views.left, views.right, views.rig.offset))
        self.written += 1

    def summary(self) -> str:
        pairer, causes = self.pairer, ", ".join(f"{c}: {n}" for c, n in self.faults.items())
        counts = f"{pairer.pairs} pairs, {pairer.orphans + pairer.waiting} orphans"
        faults = f"{self.faults.total()} faults" + (f" ({causes})" if causes else "")
        return f"{counts}, {faults}; {self.written} frames written"
