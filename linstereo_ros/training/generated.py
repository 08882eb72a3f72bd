"""Batches of generated scenes. Each is a function of the seed and the step alone."""

import numpy as np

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
    (96, 15, 60),
    (192, 50, 125),
)
USES = 16  # samples drawn from a scene, on average
WINDOW = 20  # scenes of a lane that are in use at one time


class GeneratedScenes:
    """Each lane draws from a sliding window of scenes, rendered on demand and kept in memory."""

    def __init__(self, seed: tuple[int, ...], batch: int, crop: tuple[int, int]) -> None:
        self.seed, self.batch, self.crop = seed, batch, crop
        self._scenes: list[dict[int, Scene]] = [{} for _ in LANES]

    def __call__(self, step: int) -> tuple[list[Sample], int]:
        """The step's samples, and the disparity range to search them with."""
        turn, lane = divmod(step, len(LANES))
        rng = np.random.default_rng([*self.seed, 0, step])
        first = turn * self.batch // USES
        scenes = self._scenes[lane]
        for index in [index for index in scenes if index < first]:
            del scenes[index]
        size = self._size(lane)
        picks = (first + rng.choice(WINDOW, self.batch, replace=self.batch > WINDOW)).tolist()
        return [augment(rng, self._scene(lane, i), size) for i in picks], LANES[lane][0]

    def _size(self, lane: int) -> tuple[int, int]:
        """The widest disparities get a wider, lower crop, so that most pixels have a match."""
        height, width = self.crop
        if LANES[lane][0] < 128:
            return height, width
        return max(height * 2 // 3 // 32, 1) * 32, width * 3 // 2 // 32 * 32

    def _scene(self, lane: int, index: int) -> Scene:
        if index not in self._scenes[lane]:
            rng = np.random.default_rng([*self.seed, 1, lane, index])
            height, width = (int(OVERSAMPLING * length) for length in self._size(lane))
            nearest = OVERSAMPLING * log_uniform(rng, *LANES[lane][1:])
            self._scenes[lane][index] = render(rng, height, width, nearest)
        return self._scenes[lane][index]
