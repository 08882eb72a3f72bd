"""Batches of generated scenes. Each is a function of the seed and the step alone."""

import numpy as np
from numpy.random import Generator

from linstereo_ros.training.augment import Sample, augment
from linstereo_ros.training.scenes.render import Scene, render
from linstereo_ros.training.scenes.textures import log_uniform

OVERSAMPLING = 2.0  # scenes are rendered large and shrunk, which smooths their edges
# Steps take turns through these lanes: the disparity range, and the span of the nearest
# disparities within it. Zooming in takes a few samples past their range, on purpose.
LANES = (
    (64, 6, 40),
    (96, 25, 65),
    (64, 15, 62),
    (128, 40, 90),
    (64, 8, 45),
    (96, 25, 70),
    (160, 12, 60),
    (192, 50, 125),
)
HARD_LANES = (*LANES[:-1], (192, 60, 170))
USES = 16  # samples drawn from a scene, on average
WINDOW = 3  # scenes that each place in a lane's batches draws from at one time


class GeneratedScenes:
    """Each place in a lane's batches draws from its own sliding window of scenes, kept in memory.

    So processes that share a batch get the samples that one would, and render no scene twice.
    """

    def __init__(self, seed: int, places: range, crop: tuple[int, ...], hard: bool = False) -> None:
        self.seed, self.places, self.crop, self.hard = seed, places, crop, hard
        self._scenes: dict[tuple[int, int, int], Scene] = {}

    def __call__(self, step: int) -> tuple[list[Sample], int]:
        """The step's samples, and the disparity range to search them with."""
        turn, lane = divmod(step, len(LANES))
        samples = []
        for place in self.places:
            rng = np.random.default_rng([self.seed, 0, step, place])
            first = (turn + 5 * place) // USES  # staggered, so that rendering is spread out
            self._scenes.pop((lane, place, first - 1), None)
            key = lane, place, first + int(rng.integers(WINDOW))
            if key not in self._scenes:
                self._scenes[key] = self._scene(np.random.default_rng([self.seed, 1, *key]), lane)
            samples.append(self._sample(rng, self._scenes[key], lane))
        return samples, LANES[lane][0]

    def held_out(self, index: int) -> tuple[Sample, int]:
        """A sample of a scene that no seed trains on, and its disparity range."""
        rng, lane = np.random.default_rng([0, 2, index]), index % len(LANES)
        return self._sample(rng, self._scene(rng, lane), lane), LANES[lane][0]

    def _sample(self, rng: Generator, scene: Scene, lane: int) -> Sample:
        return augment(rng, scene, self._size(lane), LANES[lane][0], self.hard)

    def _size(self, lane: int) -> tuple[int, int]:
        """The widest disparities get a wider, lower crop, so that most pixels have a match."""
        height, width = self.crop
        if LANES[lane][0] < 128:
            return height, width
        return max(height * 2 // 3 // 32, 1) * 32, width * 3 // 2 // 32 * 32

    def _scene(self, rng: Generator, lane: int) -> Scene:
        height, width = (int(OVERSAMPLING * length) for length in self._size(lane))
        nearest = log_uniform(rng, *(HARD_LANES if self.hard else LANES)[lane][1:])
        return render(rng, height, width, OVERSAMPLING * nearest)
