"""No compiled program is used until it agrees with torch in FP32."""

import cv2
import numpy as np

from linstereo_ros.backends.program import Prediction, Program
from linstereo_ros.faults import Fault

MOST_DIFFERENT = 0.05  # share of pixels; rounding alone flips a few ambiguous ones


def textured_pair(height: int, width: int, disparity: int = 8) -> tuple[np.ndarray, np.ndarray]:
    """A wall with detail at several scales, facing the cameras."""
    rng, span = np.random.default_rng(0), width + disparity
    levels = np.full((height, span, 3), 128, np.float32)
    for n in (2, 5, 16):
        coarse = rng.normal(0, 28, (height // n + 2, span // n + 2, 3)).astype(np.float32)
        levels += cv2.resize(coarse, (span, height))
    wall = levels.clip(1, 250, out=levels).astype(np.uint8)
    return wall[:, :width].copy(), wall[:, disparity:].copy()


def trial(program: Program, size: tuple[int, int]) -> Prediction:
    return program(*textured_pair(*size), 2)


def check_parity(ours: Prediction, theirs: Prediction) -> None:
    tolerance = 0.5 + 0.02 * np.abs(theirs.disparity)
    agree = np.abs(ours.disparity - theirs.disparity) < tolerance  # false for NaN
    agree &= np.abs(ours.confidence - theirs.confidence) < 0.2
    different = 1 - agree.mean()
    if different > MOST_DIFFERENT or not np.isfinite(ours.disparity).all():
        seen = f"It failed the parity check: {different:.0%} of pixels differ from torch's"
        raise Fault("back end", seen)
