"""The faults that stand now. Feeds the log, throttled, and /diagnostics."""

import re
import threading
import time
from collections.abc import Callable, Iterable

from linstereo_ros.faults import Fault, Level

REPEAT_SECONDS = 10.0


def _kind(fault: Fault) -> str:
    """Faults that differ only in their figures are the same fault."""
    return fault.cause + re.sub(r"[-+\d.]+", "", fault.seen)


class FaultBoard:
    """Each source reports all that it sees wrong, so an empty report is its recovery."""

    def __init__(
        self, log: Callable[[Level, str], None], clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._log, self._clock, self._lock = log, clock, threading.Lock()
        self._standing: dict[str, list[Fault]] = {}
        self._unseen: dict[str, Fault] = {}  # so that one bad frame still reaches /diagnostics
        self._logged_at: dict[str, float] = {}
        self._announced: set[str] = set()  # causes whose recovery is owed to the log

    def report(self, source: str, faults: Iterable[Fault] = ()) -> None:
        now = self._clock()
        with self._lock:
            # A raised fault's traceback would keep its frame's images alive.
            self._standing[source] = [fault.with_traceback(None) for fault in faults]
            self._logged_at = {k: t for k, t in self._logged_at.items() if now < t + REPEAT_SECONDS}
            for fault in self._standing[source]:
                self._unseen[_kind(fault)] = fault
                if _kind(fault) not in self._logged_at:
                    self._logged_at[_kind(fault)] = now
                    self._announced.add(fault.cause)
                    self._log(fault.level, str(fault))
            causes = {fault.cause for standing in self._standing.values() for fault in standing}
            for cause in sorted(self._announced - causes):
                self._log(Level.OK, f"Recovered from: {cause}.")
            self._announced &= causes

    def note(self, text: str) -> None:
        """Plain information for the log, which is no fault."""
        self._log(Level.OK, text)

    def take(self) -> list[Fault]:
        """What stands, and what came and went since the last call. The worst is first."""
        with self._lock:
            standing = {_kind(f): f for faults in self._standing.values() for f in faults}
            faults, self._unseen = self._unseen | standing, {}
        return sorted(faults.values(), key=lambda fault: -fault.level)
