"""A bag as the source of a survey."""

from collections.abc import Iterator
from pathlib import Path

from linstereo_ros.faults import Fault, Level, warning
from linstereo_ros.recordings.bag_pairs import BagPairs, message_of, topics_in
from linstereo_ros.recordings.bag_reader import TF, BagReader
from linstereo_ros.recordings.source import SLACK, Part, Shot, Source, listed, spread
from linstereo_ros.settings import PipelineSettings
from linstereo_ros.streams.messages import INFO
from linstereo_ros.streams.topics import Sides


class Bag(Source):
    """`transforms` is filled by `samples`, if `with_transforms`."""

    def __init__(
        self,
        path: Path,
        part: Part,
        settings: PipelineSettings,
        images: Sides = ("", ""),
        infos: Sides = ("", ""),
        with_transforms: bool = False,
    ) -> None:
        super().__init__(part, str(path))
        self._settings = settings
        self._bag = bag = self.enter_context(BagReader(path))
        self.faults += bag.doubts
        files = bool(settings.calibration or settings.left_calibration)
        self._topics = topics_in(bag, settings, images, infos, any(infos) and not files)
        self.has_cameras = not files and (any(infos) or self._calibrated())
        self.name = f"{' and '.join(filter(None, self._topics.images))} in {path}"
        self.topic = self._topics.images[0]
        self._tf = {topic for topic, kind in bag.types.items() if kind == TF and with_transforms}

    def _calibrated(self) -> bool:
        """A driver without a calibration sends CameraInfo all the same, full of zeros."""
        bag, infos = self._bag, self._topics.infos
        if (
            len({topic for topic in infos if bag.types.get(topic) == INFO and bag.counts[topic]})
            < 2
        ):
            if others := sorted(topic for topic, kind in bag.types.items() if kind == INFO):
                seen = f"The bag has CameraInfo, but none beside each view: {listed(others)}"
                self.faults.append(warning("topics", seen, "Give --left-info and --right-info"))
            return False
        return BagPairs(bag, self._topics.images, infos, self._settings).cameras[0].usable

    def _pairs(self) -> BagPairs:
        infos = self._topics.infos if self.has_cameras else ()
        return BagPairs(self._bag, self._topics.images, infos, self._settings)

    def _chosen(self, pairs: BagPairs, tf: set[str], lost: list[Fault]) -> Iterator[Shot]:
        count, past = 0, False
        for record in self._bag.records(pairs.wanted | tf):
            try:
                if record.topic in tf:
                    static = record.topic.endswith("tf_static")
                    self.transforms.add(message_of(self._bag, record), static)
                elif shot := pairs.add(record):
                    self.length, past = f"{shot.time:g} s", shot.time + SLACK >= self.part.end
                    if self.part.holds(shot.time):
                        if count % self.part.every == 0:
                            yield shot
                        count += 1
            except Fault as fault:
                if all(fault.cause != known.cause for known in lost):
                    lost.append(fault.with_traceback(None))
            if past and not tf:
                return

    def shots(self) -> Iterator[Shot]:
        pairs = self._pairs()
        yield from self._chosen(pairs, set(), self.faults)
        if pairs.orphans:
            seen = f"Left out for want of a partner: {pairs.orphans} images"
            self.faults.append(warning("unpaired", seen))
        for fault in pairs.faults()[0]:  # an error only if it cost most of the pairs
            level = fault.level if pairs.orphans > 2 * pairs.pairs else Level.WARN
            self.faults.append(Fault(fault.cause, fault.seen, fault.cure, level))
        self.faults += [Fault("bag", self._bag.damage)] if self._bag.damage else []

    def samples(self, count: int) -> Iterator[Shot]:
        kept: list[Shot] = []
        step, self.total = 1, 0
        for last in self._chosen(self._pairs(), self._tf, []):
            if self.total % step == 0:
                kept.append(last)
            self.total += 1
            if len(kept) == 2 * count:
                kept, step = kept[::2], 2 * step
        if kept and last.time > kept[0].time:
            self.rate = (last.number - kept[0].number) / (last.time - kept[0].time)
        if kept and last is not kept[-1]:
            kept.append(last)
        return (kept[index] for index in spread(len(kept), count))
