"""One video that holds both views, or two videos paired by their frames' times."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from linstereo_ros.faults import Fault, warning
from linstereo_ros.recordings.source import SLACK, Images, Part, Shot, Source, listed, spread
from linstereo_ros.recordings.video import Video, to_rgb


def _images(left: Any, right: Any) -> Images:
    return to_rgb(left), None if right is None else to_rgb(right)


class Videos(Source):
    """The left video's frame n goes with the right one's frame n + `offset`."""

    def __init__(self, left: Path, right: Path | None, part: Part, offset: int = 0) -> None:
        super().__init__(part, f"{left} and {right}" if right else str(left))
        self._videos = [Video(path) for path in (left, right) if path]
        first, last = self._videos[0], self._videos[-1]
        self.rate, self._lag = min(first.rate, last.rate), offset / last.rate
        self._from = max(part.start, -self._lag)
        if first.seconds and last.seconds:
            end = min(part.end, first.seconds, last.seconds - self._lag)
            frames = math.ceil(end * self.rate - 0.1) - math.ceil(self._from * self.rate - 0.1)
            self.total, self.length = math.ceil(max(frames, 0) / part.every), f"{first.seconds:g} s"
            counts = [round(video.seconds * video.rate) for video in (first, last)]
            if counts[0] != counts[1]:
                seen = "The left video has {} frames and the right has {}".format(*counts)
                seen += f". They are paired by time, with an offset of {offset} frames"
                cure = "" if offset else "If they did not start together, give --offset"
                self.faults.append(warning("unpaired", seen, cure))
        if abs(first.rate / last.rate - 1) > 1e-4:
            seen = f"The videos have {first.rate:g} and {last.rate:g} frames a second"
            self.faults.append(warning("rates", f"{seen}, so a pair's views differ in time"))

    def shots(self) -> Iterator[Shot]:
        alone: list[str] = []
        yield from islice(self._pairs(self.part, alone), 0, None, self.part.every)
        if alone:
            seen = f"Left out for want of a partner: {listed(alone)}"
            self.faults.append(warning("unpaired", seen))
        self.faults += [Fault("video", video.damage) for video in self._videos if video.damage]

    def samples(self, count: int) -> Iterator[Shot]:
        for index in spread(self.total or 1, count):
            start = self._from + index * self.part.every / self.rate
            if start < self.part.end:
                yield from islice(self._pairs(Part(start, self.part.end), []), 1)

    def _pairs(self, part: Part, alone: list[str]) -> Iterator[Shot]:
        first, last = self._videos[0], self._videos[-1]
        near = 0.5 / max(first.rate, last.rate)
        rights = last.frames(part.start + self._lag) if last is not first else iter(())
        right = next(rights, None)
        for time, left in first.frames(part.start):
            while right and right[0] - self._lag < time - near:
                if part.holds(right[0] - self._lag):
                    alone.append(f"right frame {round(right[0] * last.rate)}")
                right = next(rights, None)
            if time + SLACK >= part.end:
                last.damage = ""  # it was read a frame ahead
                return
            if not right and last.damage:
                return
            number, partner = round(time * first.rate), None
            if right and right[0] - self._lag < time + near:
                partner, right = right[1], next(rights, None)
            if not part.holds(time):
                continue
            if partner is None and last is not first:
                if time + self._lag > -near:  # or else the offset asks for that
                    alone.append(f"left frame {number}")
            else:
                name = f"frame {number} ({time:.2f} s)"
                yield Shot(number, time, partial(_images, left, partner), name)
        if right and not first.damage and not self.total:
            alone.append(f"the right frames from {round(right[0] * last.rate)} on")
