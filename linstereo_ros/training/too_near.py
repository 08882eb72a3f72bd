"""Things nearer than the disparity range, with their masks in both views."""

import cv2
import numpy as np
from numpy.random import Generator

from linstereo_ros.training.scenes.textures import (
    TEXTURE_BANK,
    TILE,
    log_uniform,
    smooth_noise,
    texture,
)


def _grain(rng: Generator, size: tuple[int, int]) -> np.ndarray:
    """Sand or concrete, grey or speckled with colour, around a mean of 1."""
    channels = [np.ones(size, np.float32) for _ in range(rng.choice([1, 3]))]
    for pixels in rng.choice([1, 2, 3, 5, 8, 16], 3):
        cells, spread = (size[0] // pixels + 2, size[1] // pixels + 2), rng.uniform(0.04, 0.22)
        for channel in channels:
            channel += spread * smooth_noise(rng, cells, size)
    return np.dstack(channels).clip(0)


def face_a_wall(rng: Generator, views: list[np.ndarray], disparities: list[np.ndarray]) -> None:
    """Replaces the scene. So sure a background tempts the network to continue it over a thing."""
    (height, width), disparity = disparities[0].shape, int(rng.integers(2, 40))
    colour = log_uniform(rng, 60, 150) * np.exp(rng.normal(0, 0.2, 3))
    wall = colour * _grain(rng, (height, width + disparity))
    for view, known, first in zip(views, disparities, (0, disparity), strict=True):
        view[:], known[:] = wall[:, first : first + width], disparity


def intrude(rng: Generator, views: list[np.ndarray]) -> list[np.ndarray]:
    """So near that each view sees another part of it."""
    size = views[0].shape[:2]
    rows, columns = np.indices(size)
    half, tint = rng.uniform(0.1, 0.3, 2) * size, np.exp(rng.normal(0, 0.25, 3))
    y, power = rng.uniform(0, size[0]), rng.choice([2, 20])
    masks = []
    for side, view in enumerate(views):
        x = rng.uniform(-0.3, 0.2) if side else rng.uniform(0.45, 1)
        mask = (np.abs(rows - y) / half[0]) ** power + (
            np.abs(columns - x * size[1]) / half[1]
        ) ** power < 1
        view[mask] = (np.roll(view[::-1], int(rng.integers(size[1])), 1) * tint)[mask]
        masks.append(mask)
    return masks


def pass_close(rng: Generator, views: list[np.ndarray], max_disparity: int) -> list[np.ndarray]:
    """A textured thing just past the range, about as bright as the scene that surrounds it."""
    height, width = views[0].shape[:2]
    disparity = int(max_disparity * rng.uniform(1.1, 2.2))
    rows, columns = np.indices((height, width + disparity))
    y, x, down, across = rng.uniform((0.2, 0.3, 20, 20), (0.8, 0.9, 80, 80))
    power = rng.choice([2, 20])
    offsets = np.abs([(rows - y * height) / down, (columns - x * width) / across])
    outline = (offsets**power).sum(0) < 1
    if rng.random() < 0.5:
        pattern = _grain(rng, outline.shape)
    else:
        turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), log_uniform(rng, 0.6, 2))
        tile = texture(int(rng.integers(TEXTURE_BANK)))[:, :TILE] / 128
        pattern = cv2.warpAffine(tile, turn, outline.shape[::-1], borderMode=cv2.BORDER_REFLECT)
    colour = views[0][outline[:, :width]].mean(0) * np.exp(rng.normal(-0.1, 0.25, 3))
    paint = colour * (1 + log_uniform(rng, 0.4, 1.2) * (pattern - 1)).clip(0)
    masks = []
    for view, first in zip(views, (0, disparity), strict=True):
        masks.append(outline[:, first : first + width])
        view[masks[-1]] = paint[:, first : first + width][masks[-1]]
    return masks
