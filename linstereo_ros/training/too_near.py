"""Things nearer than the disparity range, with their masks in both views."""

import numpy as np
from numpy.random import Generator

from linstereo_ros.training.scenes.textures import log_uniform, smooth_noise, turned_texture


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


def _outline(
    size: tuple[int, ...], centre: tuple[float, float], half: np.ndarray, power: float | np.integer
) -> np.ndarray:
    """An ellipse at the power 2, and nearly a rectangle at 20."""
    rows, columns = ((np.arange(size[n]) - centre[n]) / half[n] for n in (0, 1))
    return np.abs(rows[:, None]) ** power + np.abs(columns) ** power < 1


def intrude(rng: Generator, views: list[np.ndarray]) -> list[np.ndarray]:
    """So near that each view sees another part of it."""
    size = views[0].shape[:2]
    half, tint = rng.uniform(0.1, 0.3, 2) * size, np.exp(rng.normal(0, 0.25, 3))
    y, power = rng.uniform(0, size[0]), rng.choice([2, 20])
    masks = []
    for side, view in enumerate(views):
        x = rng.uniform(-0.3, 0.2) if side else rng.uniform(0.45, 1)
        mask = _outline(size, (y, x * size[1]), half, power)
        view[mask] = (np.roll(view[::-1], int(rng.integers(size[1])), 1) * tint)[mask]
        masks.append(mask)
    return masks


def pass_close(rng: Generator, views: list[np.ndarray], max_disparity: int) -> list[np.ndarray]:
    """A textured thing just past the range, about as bright as the scene that surrounds it."""
    height, width = views[0].shape[:2]
    disparity = int(max_disparity * rng.uniform(1.1, 2.2))
    centre, half = rng.uniform((0.2, 0.3), (0.8, 0.9)) * (height, width), rng.uniform(20, 80, 2)
    outline = _outline((height, width + disparity), tuple(centre), half, rng.choice([2, 20]))
    if rng.random() < 0.5:
        pattern = _grain(rng, outline.shape)
    else:
        pattern = turned_texture(rng, outline.shape, (0.6, 2)) / 128
    colour = views[0][outline[:, :width]].mean(0) * np.exp(rng.normal(-0.1, 0.25, 3))
    paint = colour * (1 + log_uniform(rng, 0.4, 1.2) * (pattern - 1)).clip(0)
    masks = []
    for view, first in zip(views, (0, disparity), strict=True):
        masks.append(outline[:, first : first + width])
        view[masks[-1]] = paint[:, first : first + width][masks[-1]]
    return masks
