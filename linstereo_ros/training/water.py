"""Puts a pair under water: attenuation and backscatter by range, a lamp, and marine snow."""

import cv2
import numpy as np
from numpy.random import Generator

from linstereo_ros.training.scenes.textures import log_uniform, smooth_noise

# Relative attenuation of red, green and blue, from clear ocean to turbid coastal water. They
# follow the trend of the Jerlov types I to 9C, and are not measurements.
ATTENUATION = np.array([[5.0, 1, 0.5], [3.5, 1, 0.8], [2.4, 1, 1.1], [1.6, 1, 1.6], [1.2, 1, 2.4]])


def submerge(
    rng: Generator, images: list[np.ndarray], disparities: list[np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Both float views under water, and the share of green light that reaches the left one."""
    size = disparities[0].shape
    solid = disparities[0][disparities[0] > 0]
    middle = float(np.median(solid)) if solid.size else 1.0
    ratios = ATTENUATION[rng.integers(len(ATTENUATION))] * np.exp(rng.normal(0, 0.12, 3))
    attenuation = ratios * log_uniform(rng, 0.35, 1.9)
    colour = rng.uniform(70, 230) * ratios.min() / ratios * np.exp(rng.normal(0, 0.15, 3))
    veil = 1 + smooth_noise(rng, (3, 3), size) * rng.uniform(0, 0.2)
    veil += smooth_noise(rng, (2, 12), size) * rng.uniform(0, 0.02)  # shafts of light
    lamp = _lamp(rng, size) if rng.random() < 0.25 else None
    softness, scatter = rng.uniform(0, 1) * middle, rng.uniform(0.5, 9)
    blur = rng.uniform(0.3, 1.1)  # light scattered forwards, on its way from the object
    views, passed = [], []
    for image, disparity in zip(images, disparities, strict=True):
        distance = (middle + softness) / (disparity + softness + 1e-3)
        distance = cv2.GaussianBlur(distance.clip(max=6), (0, 0), scatter)
        shares = [np.exp(-distance * float(k)) * (disparity > 0) for k in attenuation]
        if lamp is not None:
            image = image * (lamp / (0.4 + 0.6 * distance))[..., None]
        image, through = cv2.GaussianBlur(image, (0, 0), blur), cv2.merge(shares)
        views.append(image * through + cv2.merge([veil * float(c) for c in colour]) * (1 - through))
        passed.append(shares[1])
    if rng.random() < 0.35:
        _snow(rng, views, middle)
    return views, passed[0]


def _lamp(rng: Generator, size: tuple[int, ...]) -> np.ndarray:
    rows, columns = np.indices(size, np.float32)
    y, x = (rng.random(2) * size).tolist()
    spread = rng.uniform(0.25, 0.8) * size[1]
    return 0.15 + rng.uniform(1, 2.5) * np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / spread**2)


def _snow(rng: Generator, views: list[np.ndarray], middle: float) -> None:
    """Bright specks with their own disparity. The truth stays that of what lies behind them."""
    height, width = views[0].shape[:2]
    count = int(log_uniform(rng, 8, 200))
    places = rng.random((count, 2)) * (width, height)
    shifts = middle * rng.uniform(0.8, 4, count)
    radii, glows = rng.choice([0, 1, 1, 2], count), rng.uniform(20, 160, count)
    for side, view in enumerate(views):
        specks = np.zeros((height, width), np.float32)
        for (x, y), shift, radius, glow in zip(places, shifts, radii, glows, strict=True):
            cv2.circle(specks, (int(x - side * shift), int(y)), int(radius), float(glow), -1)
        view += cv2.GaussianBlur(specks, (0, 0), 0.7)[..., None]
