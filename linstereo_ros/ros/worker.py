"""The inference thread, and the one that publishes each frame while the next is inferred.

One pair waits at most, and the newest wins. Frames end in the order in which they began.
"""

import threading
from collections import Counter
from collections.abc import Callable

from linstereo_ros.streams.pairing import Pair

PROCESSED = "processed"
POLL_SECONDS = 0.005
Rest = Callable[[], str]  # the rest of a frame's work; gives PROCESSED or a reason for dropping


class Worker:
    """`handle` returns a frame's outcome, or its Rest; `hold` a reason to wait, or none."""

    def __init__(
        self, handle: Callable[[Pair], str | Rest], hold: Callable[[], str | None]
    ) -> None:
        self._handle, self._hold = handle, hold
        self._changed = threading.Condition()
        self._waiting: Pair | None = None
        self._inferred: str | Rest | None = None
        self._outcomes: Counter[str] = Counter()
        self._begun = 0  # frames that have no outcome yet
        self._inferring = self._stopping = False
        self._threads = [
            threading.Thread(target=self._infer, name="inference", daemon=True),
            threading.Thread(target=self._finish, name="publishing", daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def offer(self, pair: Pair) -> None:
        with self._changed:
            if self._waiting is not None:
                self._outcomes[(None if self._inferring else self._hold()) or "busy"] += 1
            self._waiting = pair
            self._changed.notify_all()

    def outcomes(self) -> tuple[Counter[str], int]:
        """What became of the pairs so far, and how many have no outcome yet."""
        with self._changed:
            return self._outcomes.copy(), self._begun + (self._waiting is not None)

    def stop(self, seconds: float) -> bool:
        """False if a frame is still running after that long."""
        with self._changed:
            self._stopping = True
            self._changed.notify_all()
        for thread in self._threads:
            thread.join(seconds / len(self._threads))
        return not any(thread.is_alive() for thread in self._threads)

    def _take(self) -> Pair | None:
        """Not while a result waits to be published: by then there may be a newer pair."""
        with self._changed:
            while not self._stopping:
                ready = self._waiting is not None and self._inferred is None
                if ready and not self._hold():
                    pair, self._waiting, self._inferring = self._waiting, None, True
                    self._begun += 1
                    return pair
                self._changed.wait(POLL_SECONDS if ready else None)
        return None

    def _infer(self) -> None:
        while pair := self._take():
            rest = self._handle(pair)
            with self._changed:
                self._inferred, self._inferring = rest, False
                self._changed.notify_all()

    def _finish(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopping or self._inferred is not None)
                rest, self._inferred = self._inferred, None
                self._changed.notify_all()
            if rest is None or self._stopping:
                return
            outcome = rest if isinstance(rest, str) else rest()
            with self._changed:
                self._outcomes[outcome] += 1
                self._begun -= 1
