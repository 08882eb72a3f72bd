"""Light that is not on a surface: a lamp or the sun in the lens, with its veil and its ghosts."""

import cv2
import numpy as np
from numpy.random import Generator

from linstereo_ros.training.scenes.textures import log_uniform


def add_glare(rng: Generator, views: list[np.ndarray]) -> list[np.ndarray]:
    """Each lens scatters in its own way. Gives the masks of where nothing else is left to see."""
    height, width = views[0].shape[:2]
    rows, columns = np.ogrid[:height, :width]
    source, radius = rng.uniform(-0.1, 1.1, 2) * (width, height), log_uniform(rng, 5, 60)
    power, veil = log_uniform(rng, 80, 1500), rng.uniform(0, 70)
    tint = np.exp(rng.normal(0, 0.1, 3)).tolist()
    ghosts = rng.uniform((0.3, 4, 5), (2, 35, 45), (rng.integers(0, 5), 3))
    rays = rng.uniform(0, np.pi, rng.integers(0, 4))
    masks = []
    for view in views:
        place = source + rng.normal(0, (8, 0.5))
        squares = ((columns - place[0]) ** 2 + (rows - place[1]) ** 2).astype(np.float32)
        core = power * np.exp(-np.minimum(squares / radius**2, 30))
        marks = np.zeros((height, width), np.float32)
        for along, size, glow in ghosts:
            centre = place + along * ((width / 2, height / 2) - place) + rng.normal(0, 6, 2)
            cv2.circle(
                marks, centre.astype(int).tolist(), int(size), glow * rng.uniform(0.4, 1), -1
            )
        for angle in rays + rng.normal(0, 0.05):
            reach = 6 * radius * np.array([np.cos(angle), np.sin(angle)])
            ends = [end.astype(int).tolist() for end in (place - reach, place + reach)]
            cv2.line(marks, ends[0], ends[1], rng.uniform(10, 50), 2)
        halo = veil * rng.uniform(0.4, 1) / (1 + squares / (5 * radius) ** 2)
        light = core + halo + cv2.GaussianBlur(marks, (0, 0), 1.5)
        view += cv2.merge([light * share for share in tint])
        masks.append(core > 200)
    return masks


def add_lamp(rng: Generator, views: list[np.ndarray]) -> list[np.ndarray]:
    """A clipped spot with a sharp rim, at about one place in both views. Gives its masks."""
    rows, columns = np.indices(views[0].shape[:2])
    source, radius = rng.uniform(0.1, 0.9, 2) * rows.shape, log_uniform(rng, 8, 45)
    masks = []
    for view in views:
        y, x = source + rng.normal(0, (0.3, 1))
        masks.append(np.hypot(rows - y, columns - x) < radius)
        view += 1000 * masks[-1][..., None]
    return masks
