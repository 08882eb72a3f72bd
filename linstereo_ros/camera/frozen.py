"""Notices a camera that repeats its last picture while the other one moves on."""

import cv2
import numpy as np

from linstereo_ros.common.colour import grey
from linstereo_ros.faults import Fault

CELL = 4  # pixels that are averaged along each side, so that noise is no movement
LEAST_MOVING = 0.02  # share of the cells


def same(first: np.ndarray, second: np.ndarray) -> bool:
    return np.array_equal(first[::16], second[::16]) and np.array_equal(first, second)


def _moved(before: np.ndarray, now: np.ndarray) -> bool:
    size = max(now.shape[1] // CELL, 1), max(now.shape[0] // CELL, 1)
    old, new = (
        cv2.resize(grey(image).astype(np.float32), size, interpolation=cv2.INTER_AREA)
        for image in (before, now)
    )
    old = old * new.mean() / max(old.mean(), 1)  # nor is a change of exposure
    return bool(np.mean(np.abs(new - old) > 3 + 0.15 * new.std()) > LEAST_MOVING)


class FrozenViews:
    def __init__(self) -> None:
        self._last: list[np.ndarray] = []
        self._together: list[np.ndarray] = []  # the last pair in which neither lagged

    def check(self, left: np.ndarray, right: np.ndarray) -> None:
        """Takes a stream's pairs in order. If both views repeat, the scene is still."""
        last, self._last = self._last, [left.copy(), right.copy()]
        alike = [old.shape for old in last] == [left.shape, right.shape]
        repeats = list(map(same, last, self._last)) if alike else []
        if sum(repeats) != 1:
            self._together = self._last
            return
        stuck = repeats.index(True)
        if np.ptp(grey(last[stuck])) and _moved(self._together[1 - stuck], self._last[1 - stuck]):
            ours, other = ("left", "right")[:: 1 - 2 * stuck]
            seen = (
                f"The {ours} view is frozen: it repeats its last picture under a new stamp while "
                f"the {other} one moves, so the pair is dropped"
            )
            raise Fault("frozen view", seen, f"Check the {ours} camera's driver and link")
