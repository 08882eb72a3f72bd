"""What every kind of recording gives a survey: numbered, timed pairs."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from linstereo_ros.camera.geometry import Calibration
from linstereo_ros.faults import Fault
from linstereo_ros.recordings.transforms import Transforms

Images = tuple[np.ndarray, np.ndarray | None]  # no right one, if the left holds both views
SLACK = 1e-6  # seconds, so that a frame at exactly `start` is in, and one at `end` is out


@dataclass(frozen=True)
class Shot:
    """A pair, not yet decoded."""

    number: int  # in the whole recording, from 0
    time: float  # seconds from its start; in a folder, the number
    images: Callable[[], Images]
    name: str  # for messages, such as "frame 12 (1.20 s)"
    stamp: int | None = None  # ns, in a bag
    cameras: tuple[Calibration, Calibration] | None = None
    frame_id: str = "left"


@dataclass(frozen=True)
class Part:
    start: float = 0.0
    end: float = math.inf
    every: int = 1

    def __post_init__(self) -> None:
        if not 0 <= self.start < self.end:
            seen = (
                f"--start must be 0 or more, and before --end, not {self.start:g} and {self.end:g}"
            )
            raise Fault("bad setting", seen)

    def holds(self, time: float) -> bool:
        return self.start <= time + SLACK < self.end


class Source(ExitStack):
    """`faults` grows as it is read: an ERROR is data that were lost, and a WARN is a doubt."""

    total: int | None = None  # pairs in the part; known, or estimated, after `samples`
    rate = 10.0  # pairs a second
    length = ""  # in words
    has_cameras = False
    topic = ""  # of the left images, in a bag

    def __init__(self, part: Part, name: str) -> None:
        super().__init__()
        self.part, self.name = part, name
        self.faults: list[Fault] = []
        self.transforms = Transforms()

    def shots(self) -> Iterator[Shot]:
        """The pairs of the part."""
        raise NotImplementedError

    def samples(self, count: int) -> Iterator[Shot]:
        """About so many pairs, spread over the part. What is wrong is left for `shots` to say."""
        raise NotImplementedError


def spread(length: int, count: int) -> list[int]:
    """Up to `count` indices, with the first and the last."""
    return np.linspace(0, length - 1, min(count, length)).round().astype(int).tolist()


def listed(names: list[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
