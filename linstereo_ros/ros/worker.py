"""The inference thread. One pair waits at most, and the newest wins."""

import threading
from collections import Counter
from collections.abc import Callable

from linstereo_ros.streams.pairing import Pair

PROCESSED = "processed"
POLL_SECONDS = 0.005


class Worker:
    """`handle` returns PROCESSED or a reason for dropping; `hold` a reason to wait, or none."""

    def __init__(self, handle: Callable[[Pair], str], hold: Callable[[], str | None]) -> None:
        self._handle, self._hold = handle, hold
        self._changed = threading.Condition()
        self._waiting: Pair | None = None
        self._outcomes: Counter[str] = Counter()
        self._busy = self._stopping = False
        self._thread = threading.Thread(target=self._run, name="inference", daemon=True)
        self._thread.start()

    def offer(self, pair: Pair) -> None:
        with self._changed:
            if self._waiting is not None:
                self._outcomes[(None if self._busy else self._hold()) or "busy"] += 1
            self._waiting = pair
            self._changed.notify()

    def outcomes(self) -> tuple[Counter[str], int]:
        """What became of the pairs so far, and how many have no outcome yet."""
        with self._changed:
            return self._outcomes.copy(), self._busy + (self._waiting is not None)

    def stop(self, seconds: float) -> bool:
        """False if a frame is still running after that long."""
        with self._changed:
            self._stopping = True
            self._changed.notify()
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _take(self) -> Pair | None:
        with self._changed:
            while not self._stopping:
                if self._waiting is not None and not self._hold():
                    pair, self._waiting, self._busy = self._waiting, None, True
                    return pair
                self._changed.wait(None if self._waiting is None else POLL_SECONDS)
        return None

    def _run(self) -> None:
        while pair := self._take():
            outcome = self._handle(pair)
            with self._changed:
                self._outcomes[outcome] += 1
                self._busy = False
