"""A mask's connected regions, found among its rows' runs, which are far fewer than its pixels.

OpenCV's `filterSpeckles` gives the same regions, but floods every pixel. It is the faster
only on a map like noise, which has a run for every few pixels.
"""

import numpy as np


def _merged(roots: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Each node's root, once the trees of `first` have joined those of `second`."""
    roots = roots.copy()
    while True:
        first, second = roots.take(first), roots.take(second)
        if not len(apart := np.flatnonzero(first != second)):
            return roots
        first, second = first[apart], second[apart]
        np.minimum.at(roots, np.maximum(first, second), np.minimum(first, second))
        while ((higher := roots.take(roots)) != roots).any():
            roots = higher


def _steps(levels: np.ndarray, offset: int, step: int) -> np.ndarray:
    """Where the level that lies `offset` further on differs by more than `step`."""
    change = levels[offset:] - levels[:-offset]
    return np.abs(change, out=change) > step


class Regions:
    """Neighbours in a row or a column share a region if their levels are within `step`.

    Levels are int16, and 0 where there is nothing.
    """

    def __init__(self, levels: np.ndarray, step: int) -> None:
        self._shape, width, levels = levels.shape, levels.shape[1], levels.ravel()
        present, begins = levels > 0, np.empty(levels.size, bool)
        np.not_equal(present[1:], present[:-1], out=begins[1:])
        begins[1:] |= _steps(levels, 1, step)
        begins[::width] = True
        self._starts = np.flatnonzero(begins)
        self._lengths = np.diff(self._starts, append=levels.size)
        self._kept = present[self._starts]

        # Two runs' contact is noted where it begins, and again wherever a step in it ends.
        parted = _steps(levels, width, step)
        noted = begins[:-width] | begins[width:]
        noted[1:] |= parted[:-1] > parted[1:]
        noted &= present[:-width]
        noted &= present[width:]
        places = np.flatnonzero(noted)
        upper, lower = (self._starts.searchsorted(places + n, "right") - 1 for n in (0, width))
        parted = parted[places]
        self._roots = _merged(np.arange(len(self._starts)), upper[~parted], lower[~parted])
        self._across_steps = upper[parted], lower[parted]

    def keep_over(self, least: float, weights: np.ndarray | None = None) -> None:
        """Drops each region that has no more pixels than that, or no more of its runs' weights."""
        totals = np.bincount(self._roots, self._lengths if weights is None else weights)
        self._kept &= totals[self._roots] > least

    def join_touching(self) -> None:
        """Kept regions that touch become one, whatever the step between them."""
        beside = np.flatnonzero(self._kept[1:] & self._kept[:-1])
        beside = beside[self._starts[beside + 1] % self._shape[1] > 0]
        first, second = np.concatenate([self._across_steps, (beside, beside + 1)], 1)
        both = self._kept[first] & self._kept[second]
        self._roots = _merged(self._roots, first[both], second[both])

    def sums(self, samples: np.ndarray) -> np.ndarray:
        """Each run's sum of `samples`, which lie on every second pixel of every second row."""
        rows, columns = np.divmod(self._starts, self._shape[1])
        sampled = np.flatnonzero((rows & 1 == 0) & (self._lengths > columns & 1))
        firsts = rows[sampled] // 2 * samples.shape[1] + (columns[sampled] + 1) // 2
        sums = np.zeros(len(rows))
        sums[sampled] = np.add.reduceat(samples.ravel(), firsts)
        return sums

    @property
    def mask(self) -> np.ndarray:
        return self._kept.repeat(self._lengths).reshape(self._shape)
