"""Follows a knock over time, so that no single view can move a rig that is known."""

import threading
from collections import deque

import numpy as np

from linstereo_ros.camera.knock import Knock
from linstereo_ros.camera.rectification import Optics

KEPT = 5  # estimates
LEAST_KNOCK = 0.6  # RMS pixels; a rig that is nearer than this is left untouched
LEAST_CHANGE = 0.25  # of a correction that is in use


def _identity(optics: Optics) -> str:
    """As text, in which a NaN that a driver sends equals the last one."""
    return repr((optics.camera, optics.size, optics.raw, optics.port and optics.port.index))


class Realigner:
    """The first estimate holds at once. After it, the correction moves when most disagree."""

    def __init__(self) -> None:
        self.knock = Knock()  # the one to correct
        self._estimates: deque[Knock] = deque(maxlen=KEPT)
        self._rig = ""
        self.pairs = 0  # of this rig, that asked for the knock
        self._lock = threading.Lock()

    @property
    def informed(self) -> bool:
        return bool(self._estimates)

    def knock_of(self, right: Optics) -> Knock:
        """Another calibration or size of image starts afresh. Another scale does not."""
        with self._lock:
            if _identity(right) != self._rig:
                self._rig, self.knock, self.pairs = _identity(right), Knock(), 0
                self._estimates.clear()
            self.pairs += 1
            return self.knock

    def add(self, right: Optics, estimate: Knock) -> None:
        with self._lock:
            if _identity(right) != self._rig:
                return
            view = right.searched
            self._estimates.append(estimate)
            least = LEAST_CHANGE if any(self.knock) else LEAST_KNOCK
            against = sum(each.apart(self.knock, view) > least for each in self._estimates)
            if 2 * against > len(self._estimates):
                usual = Knock(*np.median(self._estimates, axis=0).tolist())
                self.knock = usual if usual.apart(Knock(), view) > least else Knock()
