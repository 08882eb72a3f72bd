"""No compiled program is used until it agrees with torch in FP32, over the whole range."""

from dataclasses import replace

import cv2
import numpy as np

from linstereo_ros.backends.program import Prediction, Program, Request
from linstereo_ros.faults import Fault
from linstereo_ros.settings import MatcherSettings

TINTS = np.array([[1, -1, -1], [-1, 1, 1], [1, 1, -1], [-1, -1, 1], [1, -1, 1]])
LAYERS = 1 + len(TINTS)
MOST_DIFFERENT = 0.1  # share of pixels; rounding alone flips a few
MOST_AMBIGUOUS = 0.25  # where occluded ones count too, or a layer's few
FEWEST_PIXELS = 100  # for a share of them to mean something


def textured_pair(height: int, width: int, disparity: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """A wall with detail at several scales, facing the cameras."""
    rng, span = np.random.default_rng(0), width + disparity
    levels = np.full((height, span, 3), 128, np.float32)
    for n in (2, 5, 16):
        coarse = rng.normal(0, 28, (height // n + 2, span // n + 2, 3)).astype(np.float32)
        levels += cv2.resize(coarse, (span, height))
    wall = levels.clip(1, 250, out=levels).astype(np.uint8)
    return wall[:, :width].copy(), wall[:, disparity:].copy()


class _Boards:
    """A wall, and the paint and disparities for boards before it, out to the end of the range."""

    def __init__(self, height: int, width: int, max_disparity: int) -> None:
        nearest, count = min(0.9 * max_disparity, 0.6 * width), min(len(TINTS), height // 32)
        self.disparities = [round(nearest * layer / count) for layer in range(1, count + 1)]
        self.left, self.right = textured_pair(height, width, 3)
        self.paint, self.layers = self.left[::-1, ::-1].copy(), np.zeros((height, width), np.uint8)

    def hazy(self) -> tuple[np.ndarray, ...]:
        return self.left // 2 + 60, self.right // 2 + 60, self.layers


def layered_pair(height: int, width: int, max_disparity: int) -> tuple[np.ndarray, ...]:
    """Hazy boards that look like the wall between them; and each left pixel's layer, from 0."""
    scene = _Boards(height, width, max_disparity)
    for layer, disparity in enumerate(scene.disparities, 1):
        top = height * (layer - 1) // len(scene.disparities)
        rows = slice(top + 3, top + height // len(scene.disparities) - 3)
        first, last = max(disparity + 2, width // 3), width - 9
        board = scene.paint[rows, first:last]
        scene.left[rows, first:last], scene.layers[rows, first:last] = board, layer
        scene.right[rows, first - disparity : last - disparity] = board
    return scene.hazy()


def banded_pair(height: int, width: int, max_disparity: int) -> tuple[np.ndarray, ...]:
    """Likewise, but the boards are tinted, and run out of the view so as to hide no wall.

    Generation 2 is in doubt over camouflage and beside a wide occlusion. There the slightest
    rounding moves its error bound far, and a sound engine would be refused.
    """
    scene = _Boards(height, width, max_disparity)
    bands, last = np.array_split(np.arange(height), 1 + len(scene.disparities)), width - 9
    for layer, disparity in enumerate(scene.disparities, 1):
        rows = bands[layer]
        board = (scene.paint[rows, :last] + 80 * TINTS[layer - 1]).clip(1, 250)
        scene.left[rows, :last], scene.layers[rows, :last] = board, layer
        scene.right[rows, : last - disparity] = board[:, disparity:]
    return scene.hazy()


class Parity:
    def __init__(self, reference: Program) -> None:
        shape = reference.shape
        scene = banded_pair if reference.stages[0].fine else layered_pair
        *self._views, self._layers = scene(*shape.size, shape.max_disparity)
        settings = MatcherSettings(max_disparity=shape.max_disparity, plane_fit=True)
        self._request = Request(settings, ("confidence", "error", "metres"))
        self._expected = self._trial(reference, self._request)
        self._unrefined = self._trial(reference, replace(self._request, iterations=0)).disparity

    def _trial(self, program: Program, request: Request) -> Prediction:
        return program(self._views[0], self._views[1], request)

    def check(self, program: Program) -> None:
        ours, theirs = self._trial(program, self._request), self._expected
        miss, kept = np.abs(ours.disparity - theirs.disparity), theirs.levels > 0
        agree = miss < 0.5 + 0.02 * theirs.disparity  # false for NaN
        checks = [("the kept disparities", agree[kept], MOST_DIFFERENT)]
        decided = np.abs(theirs.extras["confidence"] - MatcherSettings.confidence_threshold) > 0.2
        checks += [("the mask", (kept == (ours.levels > 0))[decided], MOST_DIFFERENT)]
        for name, expected in theirs.extras.items():
            tolerance = {"confidence": 0.2, "error": 0.3 * expected}.get(name, 0.05 * expected)
            close = np.abs(ours.extras[name] - expected) < tolerance
            checks += [
                (f"the {name}", close if name == "confidence" else close[kept], MOST_DIFFERENT)
            ]
        checks += [("all disparities", agree, MOST_AMBIGUOUS)]
        for layer in range(LAYERS):
            checks += [(f"layer {layer}", agree[kept & (self._layers == layer)], MOST_AMBIGUOUS)]
        # Refining moves few pixels far, so those are asked which of the two results they took.
        moved = np.abs(theirs.disparity - self._unrefined) > 1
        checks += [
            ("the refined pixels", (miss < abs(ours.disparity - self._unrefined))[moved], 0.5)
        ]
        faulty = [
            f"{1 - same.mean():.0%} of {what}"
            for what, same, most in checks
            if same.size >= FEWEST_PIXELS and 1 - same.mean() > most
        ]
        if faulty or not ours.finite:
            where = faulty[0] if faulty else "values that are not finite"
            raise Fault("back end", f"It failed the parity check, differing from torch in {where}")
