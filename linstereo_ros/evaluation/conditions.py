"""Makes a labelled pair harder in a known way: under water, or behind a rope or a net."""

from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from linstereo_ros.datasets.pairs import LabelledPair
from linstereo_ros.evaluation.sgbm import filled

ATTENUATION, WATER = np.array([2.6, 1.0, 1.2]), np.array([20, 110, 120])  # red, green, blue
BLUR, NOISE = 0.8, 2.5  # pixels, and grey levels


def _from_the_right(disparity: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(np.arange(disparity.shape[1]) - disparity >= -0.5)
    values, seen = disparity[rows, columns], np.full_like(disparity, np.nan)
    np.fmax.at(seen, (rows, np.rint(columns - values).astype(int)), values)
    return filled(seen)


def under_water(pair: LabelledPair) -> LabelledPair:
    """Attenuation and backscatter that grow with the range, then blur and sensor noise."""
    left, rng = filled(pair.disparity), np.random.default_rng(0)
    typical, views = max(float(np.median(left)), 1e-3), {}
    for side, disparity in (("left", left), ("right", _from_the_right(left))):
        # A sharp range would draw the true edges into the image.
        distance = cv2.GaussianBlur(2 / (1 + disparity / typical), (0, 0), 6)
        through = np.exp(np.multiply.outer(distance, -ATTENUATION))
        image = cv2.GaussianBlur(WATER + through * (getattr(pair, side) - WATER), (0, 0), BLUR)
        views[side] = rng.normal(image, NOISE).clip(0, 255).astype(np.uint8)
    return replace(pair, left=views["left"], right=views["right"])


def _outline(rng: Generator, kind: str, size: tuple[int, int]) -> np.ndarray:
    rows, columns = np.indices(size, np.float32)
    angle = rng.uniform(0, np.pi)
    y, x = rows - size[0] * rng.uniform(0.3, 0.7), columns - size[1] * rng.uniform(0.35, 0.55)
    across, along = y * np.cos(angle) - x * np.sin(angle), y * np.sin(angle) + x * np.cos(angle)
    width = rng.uniform(4, 7)
    if kind == "rope":
        return np.abs(across) < width / 2
    mesh = rng.uniform(40, 70)  # and it sags, so that only one disparity fits all of it
    first, second = across + 4 * np.sin(along / 90), along + 4 * np.sin(across / 70)
    return (first % mesh < width) | (second % mesh < width)


def behind_obstacle(pair: LabelledPair, kind: str, seed: int, max_disparity: int) -> LabelledPair:
    """A flat rope or net, 4 to 7 px thick and 10 to 90 px before the scene. Only it has a label."""
    rng, (height, width) = np.random.default_rng(seed), pair.disparity.shape
    nearest = np.percentile(filled(pair.disparity), 98)
    disparity = int(min(nearest + rng.uniform(10, 90), 0.94 * max_disparity))
    size = height, width + disparity
    cover = cv2.GaussianBlur(_outline(rng, kind, size).astype(np.float32), (0, 0), 0.5)[..., None]
    grain = cv2.GaussianBlur(rng.standard_normal(size), (0, 0), 1.2)[..., None]
    paint = rng.uniform(40, 220, 3) * (1 + 0.14 * grain / grain.std())

    def painted(view: np.ndarray, start: int) -> np.ndarray:
        share, colour = cover[:, start : start + width], paint[:, start : start + width]
        return rng.normal(view * (1 - share) + colour * share, 2).clip(0, 255).astype(np.uint8)

    in_both = (cover[:, :width, 0] > 0.8) & (np.arange(width) >= disparity)
    return replace(
        pair,
        left=painted(pair.left, 0),
        right=painted(pair.right, disparity),
        disparity=np.where(in_both, disparity, np.nan).astype(np.float32),
        unoccluded=None,
    )
