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


def layered_pair(
    height: int, width: int, max_disparity: int, camouflaged: bool = True
) -> tuple[np.ndarray, ...]:
    """Hazy boards from a wall to the end of the range; and each left pixel's layer, from 0.

    Camouflaged boards look like the wall, which shows between them. Others are tinted, and touch.
    """
    slit, tint = (3, 0) if camouflaged else (0, 80)
    nearest, count = min(0.9 * max_disparity, 0.6 * width), min(LAYERS, height // 32 + 1)
    left, right = textured_pair(height, width, 3)
    paint, layers = left[::-1, ::-1].copy(), np.zeros((height, width), np.uint8)
    for layer in range(1, count):
        disparity, top = round(nearest * layer / (count - 1)), height * (layer - 1) // (count - 1)
        rows = slice(top + slit, top + height // (count - 1) - slit)
        first, last = max(disparity + 2, width // 3), width - 9
        board = (paint[rows, first:last] + tint * TINTS[layer - 1]).clip(1, 250)
        left[rows, first:last], layers[rows, first:last] = board, layer
        right[rows, first - disparity : last - disparity] = board
    return left // 2 + 60, right // 2 + 60, layers


class Parity:
    def __init__(self, reference: Program) -> None:
        shape = reference.shape
        # Generation 2 is about 0.9 sure of camouflage, where rounding moves its error bound far.
        scene = layered_pair(*shape.size, shape.max_disparity, not reference.stages[0].fine)
        *self._views, self._layers = scene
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
