"""Batches cut from data sets on disk. Each is a function of the seed and the step alone."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.random import Generator

from linstereo_ros.datasets.layouts import find_pairs
from linstereo_ros.datasets.pairs import LabelledPair
from linstereo_ros.faults import Fault
from linstereo_ros.matching.contrast import stretched
from linstereo_ros.training.augment import STRETCHED_SHARE, Sample, expose
from linstereo_ros.training.recipe import Recipe

ZOOM = (-0.2, 0.4)  # powers of two


def _unoccluded(disparity: np.ndarray) -> np.ndarray:
    """False where a pixel further right lands further left in the other view."""
    landing = np.nan_to_num(np.arange(disparity.shape[1]) - disparity, nan=np.inf)
    return landing < np.minimum.accumulate(landing[:, ::-1], 1)[:, ::-1] + 1


class RecordedPairs:
    def __init__(self, folders: Sequence[Path], recipe: Recipe, rank: int, batch: int) -> None:
        self.entries = [e for folder in folders for e in find_pairs(folder) if not e.held_out]
        if not self.entries:
            raise Fault("bad data", "The data hold only a test split", "Give the TRAIN folders too")
        self.recipe, self.rank, self.batch = recipe, rank, batch

    def __call__(self, step: int) -> tuple[list[Sample], int]:
        rng = np.random.default_rng([self.recipe.seed, self.rank, step])
        pairs = [self.entries[i].load() for i in rng.integers(len(self.entries), size=self.batch)]
        return [self._sample(rng, pair) for pair in pairs], self.recipe.max_disparity

    def _sample(self, rng: Generator, pair: LabelledPair) -> Sample:
        crop = np.array(self.recipe.crop)
        zoom = 2 ** rng.uniform(*ZOOM) if self.recipe.augment else 1
        pair = pair.resized(max(zoom, *(crop / pair.disparity.shape)))
        top, side = rng.integers(pair.disparity.shape - crop + 1)
        window = np.s_[top : top + crop[0], side : side + crop[1]]
        views = [pair.left[window], pair.right[window]]
        if self.recipe.augment:
            exposed = expose(rng, [view.astype(np.float32) for view in views])
            views = [view.clip(0, 255).astype(np.uint8) for view in exposed]
        if not self.recipe.augment or rng.random() < STRETCHED_SHARE:
            views = list(stretched(views[0].copy(), views[1].copy()))
        disparity = pair.disparity[window]
        known = np.isfinite(disparity)
        unoccluded = _unoccluded(disparity) if pair.unoccluded is None else pair.unoccluded[window]
        visible = known & unoccluded & (np.arange(crop[1]) >= disparity)
        return Sample(views[0], views[1], np.nan_to_num(disparity), known, visible, known)
