"""Pairs left and right images by stamp, and explains why when it cannot."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from statistics import median, median_low
from typing import Any, Protocol

from linstereo_ros.faults import Fault, warning
from linstereo_ros.settings import PipelineSettings

SIDES = ("left", "right")
FIRST_TOLERANCE = 1_000_000  # ns. Stamps farther apart wait until the frame period is known.
SLOWEST_FIRST_PERIOD = 0.03  # seconds; a silence is never taken to show a longer one


@dataclass(frozen=True, eq=False)
class Frame:
    message: Any
    received: float = 0.0  # seconds, on whichever clock the caller keeps
    delay: float = 0.0  # seconds from the stamp to receipt, if the two clocks agree

    @property
    def stamp(self) -> int:
        return stamp_of(self.message)


Pair = tuple[Frame, Frame]


def stamp_of(message: Any) -> int:
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


class Synchroniser(Protocol):
    def add(self, side: int, frame: Frame, tolerance: int) -> Frame | None:
        """The other side's nearest waiting frame, if it is within `tolerance` ns."""


class StampQueues:
    def __init__(self, queue_size: int, approximate: bool) -> None:
        self._queues: list[deque[Frame]] = [deque(maxlen=queue_size) for _ in SIDES]

    def add(self, side: int, frame: Frame, tolerance: int) -> Frame | None:
        others = self._queues[1 - side]
        nearest = min(others, key=lambda other: abs(other.stamp - frame.stamp), default=None)
        if nearest is None or abs(nearest.stamp - frame.stamp) > tolerance:
            self._queues[side].append(frame)
            return None
        others.remove(nearest)
        return nearest


class Pairer:
    """Every frame ends in a pair, as an orphan, or still waiting."""

    def __init__(
        self,
        settings: PipelineSettings,
        synchroniser: Callable[[int, bool], Synchroniser] = StampQueues,
    ) -> None:
        self._settings, self._make = settings, synchroniser
        self._waiting: list[list[Frame]] = [[], []]
        self._stamps: list[deque[int]] = [deque(maxlen=40) for _ in SIDES]
        self._unpaired = [0, 0]  # frames since the last pair
        self._repeats = [0, 0]  # frames in a row with the stamp of the one before
        self._last_period: int | None = None  # from before the stamps last jumped back
        self.pairs = self.orphans = 0
        self._restart()

    @property
    def waiting(self) -> int:
        return sum(map(len, self._waiting))

    def add(self, side: int, frame: Frame) -> Pair | None:
        stamps = self._stamps[side]
        self._repeats[side] = self._repeats[side] + 1 if stamps and frame.stamp == stamps[-1] else 0
        if stamps and frame.stamp <= stamps[-1]:  # a bag looped, a clock was reset, or stands still
            self._last_period = self.period
            stamps.clear()
            self._orphan(side, len(self._waiting[side]))
            self._restart()
        timed = self.period is not None
        stamps.append(frame.stamp)
        if not timed and self.period is not None and (held := self._held_pair(self.tolerance)):
            self._waiting[side].append(frame)
            self._restart()
            return held
        self._unpaired[side] += 1
        partner = self._synchroniser.add(side, frame, self.tolerance)
        if partner is None:
            self._waiting[side].append(frame)
            self._orphan(side, len(self._waiting[side]) - self._settings.queue_size)
            return None
        # What came before a pair can never be used, since outputs go out in order.
        orphans = self.orphans
        self._orphan(side, len(self._waiting[side]))
        self._orphan(1 - side, self._waiting[1 - side].index(partner))
        self._waiting[1 - side].remove(partner)
        if self.orphans > orphans:
            self._restart()
        self.pairs, self._unpaired = self.pairs + 1, [0, 0]
        return (frame, partner) if side == 0 else (partner, frame)

    def after_a_silence(self, now: float) -> Pair | None:
        """The first pair, once the wait for a second shows that the period is long enough."""
        frames = self._waiting[0] + self._waiting[1]
        if self.period is not None or not frames:
            return None
        silence = min(now - max(frame.received for frame in frames), SLOWEST_FIRST_PERIOD)
        return self._held_pair(self._tolerance_at(round(1e9 * silence)))

    def _held_pair(self, tolerance: int) -> Pair | None:
        """Each side's first frame, if they turn out to be a pair."""
        if list(map(len, self._waiting)) != [1, 1]:
            return None
        (left,), (right,) = self._waiting
        if abs(left.stamp - right.stamp) > tolerance:
            return None
        self.pairs, self._unpaired, self._waiting = self.pairs + 1, [0, 0], [[], []]
        self._restart()
        return left, right

    def _orphan(self, side: int, count: int) -> None:
        if count > 0:
            del self._waiting[side][:count]
            self.orphans += count

    def _restart(self) -> None:
        """A synchroniser that holds just the waiting frames, of which one side has none."""
        self._synchroniser = self._make(self._settings.queue_size, self._settings.approximate_sync)
        for side, frames in enumerate(self._waiting):
            for frame in frames:
                self._synchroniser.add(side, frame, 0)

    @property
    def period(self) -> int | None:
        gaps = [later - earlier for stamps in self._stamps for earlier, later in pairwise(stamps)]
        return median_low(gaps) if gaps else self._last_period

    @property
    def tolerance(self) -> int:
        """Under half a frame, so that an orphan is never paired with its neighbour's partner."""
        return self._tolerance_at(self.period)

    def _tolerance_at(self, period: int | None) -> int:
        if not self._settings.approximate_sync:
            return 0
        most = FIRST_TOLERANCE if period is None else (period - 1) // 2
        return min(round(self._settings.approximate_sync_tolerance_seconds * 1e9) or most, most)

    @property
    def skew(self) -> float:
        """Seconds by which the right stamps are later than the nearest left ones."""
        left, right = (list(stamps) for stamps in self._stamps)
        if not left or not right:
            return 0.0
        gaps = [min((theirs - ours for ours in left), key=abs) for theirs in right[-9:]]
        return median(sorted(gaps, key=abs)[: max(len(gaps) - 1, 1)]) / 1e9

    def faults(self) -> list[Fault]:
        faults = []
        if max(self._repeats) >= 2:
            side = self._repeats.index(max(self._repeats))
            stamp = self._stamps[side][-1] / 1e9
            seen = f"The stamps do not advance: every {SIDES[side]} image is stamped {stamp:.3f}"
            faults.append(warning("stamps", seen, "Make the driver stamp each image at capture"))
        if min(self._unpaired) >= 3:
            faults.append(self._why("No images are paired", self.skew))
        return faults

    def _why(self, what: str, skew: float) -> Fault:
        seen = f"{what}: the stamp skew (right - left) is {1e3 * skew:.4g} ms"
        if abs(skew) * 1e9 <= self.tolerance:
            cure = "One side arrives much later than the other: raise queue_size"
        elif 2e9 * abs(skew) > (self.period or 0):
            cure = "That is over half a frame: give both cameras one clock"
        elif self._settings.approximate_sync:
            cure = f"Set approximate_sync_tolerance_seconds above {abs(skew):.3g}, or to 0"
        else:
            cure = "Set approximate_sync to true, or trigger the cameras together"
        return Fault("synchronisation", seen, cure)
