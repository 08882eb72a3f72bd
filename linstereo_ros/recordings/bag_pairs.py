"""A bag's image messages to pairs with their calibration, and why some found no partner."""

from array import array
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.serde import SerdeError

from linstereo_ros.camera.geometry import Calibration
from linstereo_ros.faults import Fault, first_line
from linstereo_ros.io.calibration import from_message, read_stereo
from linstereo_ros.io.images import decode, decode_pair
from linstereo_ros.recordings.bag_reader import BagReader, Record
from linstereo_ros.recordings.bag_writer import TYPES
from linstereo_ros.recordings.source import Images, Shot
from linstereo_ros.settings import PipelineSettings
from linstereo_ros.streams.pairing import FIRST_TOLERANCE, Frame, Pairer
from linstereo_ros.streams.topics import Sides, StereoTopics, find_topics


def topics_in(
    source: BagReader, settings: PipelineSettings, images: Sides, infos: Sides, need_infos: bool
) -> StereoTopics:
    types = {topic: kind for topic, kind in source.types.items() if source.counts[topic]}
    raw = settings.rectify or bool(settings.calibration and _is_raw(settings.calibration))
    try:
        return find_topics(types, images, infos, raw, need_infos, settings.layout != "separate")
    except Fault as fault:
        if not source.damage:
            raise
        if not types:
            raise Fault("bag", f"{source.damage}, before its first message") from None
        raise Fault(fault.cause, f"{source.damage}. {fault.seen}", fault.cure) from None


def _is_raw(calibration: str) -> bool:
    stereo = read_stereo(Path(calibration).expanduser())
    return stereo.size is None or stereo.is_raw(stereo.size)


def message_of(source: BagReader, record: Record) -> Any:
    try:
        return TYPES.deserialize_cdr(record.data, source.types[record.topic])
    except (SerdeError, AssertionError, IndexError) as error:
        seen = f"A message on {record.topic} is corrupt ({first_line(error)})"
        raise Fault("bad message", seen) from error


def _images(left: Any, right: Any = None) -> Images:
    return (decode(left, "image"), None) if right is None else decode_pair(left, right)


class BagPairs:
    """`infos` are the topics of the two calibrations, or none."""

    def __init__(
        self, source: BagReader, images: Sides, infos: Collection[str], settings: PipelineSettings
    ) -> None:
        self._source, self._images, self._infos = source, images, list(infos)
        self._settings, self.pairer = settings, Pairer(settings)
        # Images may come before the first calibration does.
        self.cameras = [self._first_camera(topic) for topic in infos]
        self.wanted = {*filter(None, images), *infos}
        self.pairs = 0
        self._start: int | None = None
        self._stamps = array("q"), array("q")
        self._doubts: dict[str, Fault] = {}

    def _first_camera(self, topic: str) -> Calibration:
        for record in self._source.records([topic]):
            with suppress(Fault):  # it is counted when its turn comes
                return from_message(message_of(self._source, record))
        seen = f"Cannot read a calibration from {topic}. {self._source.damage}"
        raise Fault("bag", seen.rstrip(". "))

    def add(self, record: Record) -> Shot | None:
        message = message_of(self._source, record)
        if record.topic in self._infos:
            self.cameras[self._infos.index(record.topic)] = from_message(message)
            return None
        frame, side = Frame(message), self._images.index(record.topic)
        if frame.stamp >= 2**31 * 10**9:
            stamp = f"sec {message.header.stamp.sec}, nanosec {message.header.stamp.nanosec}"
            seen = f"An image on {record.topic} has an impossible stamp ({stamp})"
            raise Fault("bad stamp", seen, "Check the camera driver's clock")
        if not self._images[1]:
            return self._shot(record.time, frame)
        self._stamps[side].append(frame.stamp)
        pair = self.pairer.add(side, frame)
        self._doubts = {fault.cause: fault for fault in self.pairer.faults()} | self._doubts
        return self._shot(record.time, *pair) if pair else None

    def _shot(self, recorded: int, *frames: Frame) -> Shot:
        self._start = recorded if self._start is None else self._start
        number, time, self.pairs = self.pairs, (recorded - self._start) / 1e9, self.pairs + 1
        frame_id = frames[0].message.header.frame_id
        return Shot(
            number,
            time,
            partial(_images, *(frame.message for frame in frames)),
            f"pair {number} ({time:.2f} s)",
            frames[0].stamp,
            (self.cameras[0], self.cameras[1]) if self.cameras else None,
            frame_id.lstrip("/") if self._source.is_ros1 else frame_id,  # tf2 refuses a slash
        )

    @property
    def orphans(self) -> int:
        return self.pairer.orphans + self.pairer.waiting

    def faults(self) -> tuple[list[Fault], Counter[str]]:
        """Why images found no partner, and how many pairs a skew cost."""
        doubts, lost = dict(self._doubts), Counter[str]()
        if (skews := self._skews()).size:
            skew, lost["synchronisation"] = np.median(skews) / 1e6, len(skews)
            counts = f"{len(skews)} of {len(self._stamps[0])} pairs are lost"
            seen = f"{counts} to a stamp skew (right - left) of {skew:.4g} ms"
            cure = "Add --approximate-sync"
            if self._settings.approximate_sync:
                most = abs(skews).max() / 1e9
                cure = f"Raise --approximate-sync-tolerance-seconds above {most:.3g}"
            doubts["synchronisation"] = Fault("synchronisation", seen, cure)
        return list(doubts.values()), lost

    def _skews(self) -> np.ndarray:
        """Of the images that are too far from a partner to pair, but within half a frame of it."""
        left, right = (np.unique(np.frombuffer(stamps, np.int64)) for stamps in self._stamps)
        limit = self._settings.approximate_sync_tolerance_seconds * 1e9
        if not (self.orphans and len(left) and len(right)) or (
            self._settings.approximate_sync and not limit
        ):
            return np.zeros(0)
        after = np.searchsorted(right, left)
        gaps = right[np.clip([after - 1, after], 0, len(right) - 1)] - left
        skews = np.where(abs(gaps[0]) < abs(gaps[1]), *gaps)
        periods = [np.median(np.diff(stamps)) for stamps in (left, right) if len(stamps) > 1]
        near = 2 * abs(skews) < min(periods, default=2 * FIRST_TOLERANCE)
        return skews[near & (abs(skews) > limit * self._settings.approximate_sync)]
