"""Things that fit several depths, which teach the confidence to doubt them."""

from functools import partial

import numpy as np
from numpy.random import Generator

from linstereo_ros.training.foreground import (
    FINE,
    Draw,
    Paint,
    any_colour,
    free_range,
    heading,
    lay_over,
    strands,
)
from linstereo_ros.training.scenes.textures import log_uniform, smooth_noise

KINDS = {"railing": 0.16, "net": 0.03, "tiles": 0.02, "endless net": 0.06}  # shares of the crops


def _plain(rng: Generator, size: tuple[int, int], level: float, even: bool = False) -> np.ndarray:
    """One colour, at most lit unevenly: it has no mark to match."""
    light = 1 + smooth_noise(rng, (3, 4), size) * float(0 if even else rng.choice([0, 0.02, 0.1]))
    return light[..., None] * any_colour(rng, level).astype(np.float32)


def _railing(rng: Generator, outline: np.ndarray) -> None:
    """Nearly level bars, whose depth only their posts and their ends give away."""
    angle, width = rng.normal(0, rng.choice([0.04, 0.12])), log_uniform(rng, 3, 18)
    bars = np.arange(rng.integers(1, 4)) * width * rng.uniform(2, 8)
    strands(rng, outline, angle, bars, width, rng.normal(0, 0.01))
    if rng.random() < 0.75:
        rows, spacing = np.arange(len(outline)), FINE * log_uniform(rng, 60, 300)
        thickness, foot = int(FINE * width * rng.uniform(0.6, 1.3)), FINE * rng.uniform(20, 90)
        for x in np.arange(rng.uniform(0, spacing), outline.shape[1], spacing).astype(int):
            if (crossed := np.flatnonzero(outline[:, x])).size:
                post = (rows >= crossed[0]) & (rows < crossed[-1] + foot)
                outline[post, x : x + thickness] = 255


def _lattice(rng: Generator, size: tuple[int, ...], scale: int, longest: float = 0) -> np.ndarray:
    """Bars or a mesh, from 0 to 1. Its edges are smooth, or their jaggies would tell the depth.

    Given `longest`, each row repeats within that many pixels.
    """
    rows, columns = (np.arange(length, dtype=np.float32) / scale for length in size)
    period, angle, families = log_uniform(rng, 8, 64), heading(rng), rng.choice([1, 2, 2])
    if longest or rng.random() < 0.5:  # a turned mesh's two families never repeat together
        lean = rng.choice([0, 0, np.pi / 4]) if families == 2 else rng.normal(0, 0.2)
        angle = np.pi / 2 + lean
    if longest:
        period = log_uniform(rng, 8, max(longest * np.sin(angle), 8))
    width, cover = max(period * log_uniform(rng, 0.08, 0.45), 2), np.zeros(size, np.float32)
    for turn in (angle, angle + np.pi / 2)[:families]:
        across = rows[:, None] * float(np.cos(turn)) + columns * float(np.sin(turn))
        aside = np.abs((across + rng.uniform(0, period)) % period - period / 2)
        cover = np.maximum(cover, (width / 2 + 0.5 - aside).clip(0, 1))
    return cover


def _panel(rng: Generator, outline: np.ndarray, endless: bool = False) -> None:
    """A rectangle, each side of which may lie beyond the view. If `endless`, left and right do."""
    ends = rng.uniform((0.05, 0.6), (0.4, 0.95), (2, 2))
    ends = np.where(rng.random((2, 2)) < ((0.4,), (1 if endless else 0.4,)), (0, 1), ends)
    (top, bottom), (left, right) = (ends * np.array(outline.shape)[:, None]).astype(int)
    outline[top:bottom, left:right] = 255


def _mesh(rng: Generator, outline: np.ndarray, longest: float = 0) -> None:
    _panel(rng, outline, endless=longest > 0)
    outline[:] = outline * _lattice(rng, outline.shape, FINE, longest)


def _tiles(rng: Generator, size: tuple[int, int], level: float) -> np.ndarray:
    ground, joints = (_plain(rng, size, level) for _ in range(2))
    return ground + _lattice(rng, size, 1)[..., None] * (joints - ground)


def any_kind(rng: Generator) -> str:
    """One of `KINDS`, or "" for the crops that get none."""
    return str(rng.choice([*KINDS, ""], p=[*KINDS.values(), 1 - sum(KINDS.values())]))


def add_ambiguous(
    kind: str,
    rng: Generator,
    views: list[np.ndarray],
    disparities: list[np.ndarray],
    max_disparity: int,
    knock: np.ndarray,
) -> np.ndarray:
    """Paints one of `KINDS`, and gives its mask in the left view.

    A side in view can tell the depth of a net or of tiles. Nothing tells an endless net's.
    """
    behind, room = free_range(rng, disparities[0], max_disparity)
    gap = log_uniform(rng, 4, room) if kind == "railing" else rng.uniform(3, room)
    things: dict[str, tuple[Draw, Paint]] = {
        "railing": (_railing, _plain),
        "net": (_mesh, _plain),
        "tiles": (_panel, _tiles),
        "endless net": (partial(_mesh, longest=min(room / 2, 64)), partial(_plain, even=True)),
    }
    before, (draw, finish) = disparities[0].copy(), things[kind]
    lay_over(rng, views, disparities, draw, behind + gap, knock, finish)
    return disparities[0] > before
