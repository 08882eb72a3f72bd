"""Things painted in front of a cropped scene, anew for every sample."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.random import Generator

from linstereo_ros.training.scenes.textures import log_uniform, turned_texture

FINE = 2  # outlines are drawn this much larger, and shrunk
Draw = Callable[[Generator, np.ndarray], None]  # marks a thing's outline with 255
Paint = Callable[[Generator, tuple[int, int], float], np.ndarray]  # at a size and a brightness


def heading(rng: Generator) -> float:
    """Any angle, and often nearly level or upright, as people build things."""
    if rng.random() < 0.55:
        return rng.uniform(0, np.pi)
    return rng.choice([0, np.pi / 2]) + rng.normal(0, 0.06)


def strands(
    rng: Generator, outline: np.ndarray, angle: float, offsets: np.ndarray, width: float, sag: float
) -> None:
    """Parallel curves, `offsets` pixels to the side of a point in view."""
    size = np.array(outline.shape[::-1])
    along, aside = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    t = np.linspace(-1, 1, 25)[:, None]
    length = size.max() * (1 if rng.random() < 0.75 else rng.uniform(0.1, 0.5))
    path = rng.uniform((0.2, 0.05), (0.8, 0.95)) * size + length * (t * along + sag * t * t * aside)
    curves = [np.rint(8 * (path + FINE * offset * aside)).astype(np.int32) for offset in offsets]
    cv2.polylines(outline, curves, False, 255, max(round(FINE * width), 1), cv2.LINE_8, 3)


def _rope(rng: Generator, outline: np.ndarray) -> None:
    for _ in range(rng.choice([1, 1, 2])):
        sag = rng.normal(0, rng.choice([0.02, 0.4]))
        strands(rng, outline, heading(rng), np.zeros(1), log_uniform(rng, 2.5, 10), sag)


def _rails(rng: Generator, outline: np.ndarray) -> None:
    """Pipes, a railing or a guard rail: a few long bars, often on posts."""
    angle, width = heading(rng), log_uniform(rng, 3, 26)
    offsets = np.arange(rng.integers(1, 4)) * width * rng.uniform(1.6, 7)
    strands(rng, outline, angle, offsets, width, rng.normal(0, 0.02))
    if rng.random() < 0.6:
        posts = np.arange(-12, 13) * log_uniform(rng, 25, 160)
        strands(rng, outline, np.pi / 2 + rng.normal(0, 0.05), posts, rng.uniform(3, 10), 0)


def _net(rng: Generator, outline: np.ndarray) -> None:
    period, angle = log_uniform(rng, 18, 90), heading(rng)
    width, count = max(period * rng.uniform(0.06, 0.22), 2.5), int(rng.integers(3, 25))
    for turn in (0, np.pi / 2 + rng.normal(0, 0.25))[: rng.choice([1, 2, 2])]:
        offsets = period * (
            np.arange(-count, count) + rng.normal(0, rng.uniform(0, 0.08), 2 * count)
        )
        strands(rng, outline, angle + turn, offsets, width, rng.normal(0, 0.05))


def _leaves(rng: Generator, outline: np.ndarray) -> None:
    size, leaf = np.array(outline.shape[::-1]), FINE * log_uniform(rng, 2.5, 12)
    centre, spread = rng.uniform(0.1, 0.9, 2) * size, rng.uniform(0.1, 0.35) * size[1]
    count = min(int(rng.uniform(0.3, 1.5) * (spread / leaf) ** 2) + 5, 500)
    shapes = rng.uniform((0.7, 0.2, 0), (2.2, 0.8, 180), (count, 3)) * (leaf, leaf, 1)
    for (x, y), (a, b, turn) in zip(rng.normal(centre, spread, (count, 2)), shapes, strict=True):
        cv2.ellipse(outline, (int(x), int(y)), (int(a), int(b) + 1), turn, 0, 360, 255, -1)


def any_colour(rng: Generator, level: float) -> np.ndarray:
    return level * log_uniform(rng, 0.25, 2.2) * np.exp(rng.normal(0, rng.choice([0.1, 0.5]), 3))


def _paint(rng: Generator, size: tuple[int, int], level: float) -> np.ndarray:
    """Plain, grainy or patterned, and lit unevenly."""
    colour = any_colour(rng, level)
    pattern = turned_texture(rng, size, (0.4, 1.6))
    contrast = log_uniform(rng, 0.04, 1.2)
    shading = np.column_stack([np.diag(colour * contrast / 128), colour * (1 - contrast)])
    return cv2.transform(pattern.astype(np.float32), shading)


def lay_over(
    rng: Generator,
    views: list[np.ndarray],
    disparities: list[np.ndarray],
    draw: Draw,
    disparity: float,
    knock: np.ndarray,
    finish: Paint = _paint,
) -> None:
    """A cut-out on a slanted plane, which the two views see under an exact affine map."""
    height, width = disparities[0].shape
    span = width + int(1.3 * disparity) + 2  # the right camera sees past the left one's frame
    outline = np.zeros((FINE * height, FINE * span), np.uint8)
    draw(rng, outline)
    cover = cv2.resize(outline, (span, height), interpolation=cv2.INTER_AREA)
    cover = cv2.GaussianBlur(cover, (3, 3), rng.uniform(0.3, 0.7)) / np.float32(255)
    paint = finish(rng, (height, span), float(cv2.mean(views[0])[1]) + 10)
    if rng.random() < 0.5:  # a round thing's shading
        shade = cv2.Sobel(cv2.blur(cover, (5, 5)), -1, *rng.permutation(2).tolist())
        paint *= (1 + np.float32(rng.normal(0, 0.2)) * shade)[..., None]
    slant = rng.normal(0, rng.choice([0.02, 0.25]), 2).clip(-0.5, 0.5) * disparity
    a, b = float(slant[0]) / span, float(slant[1]) / height
    c = disparity - a * span / 2 - b * height / 2
    rows, columns = np.ogrid[:height, :width]
    to_left = [np.eye(2, 3), np.array([[1, b, c], [0, 1 - a, 0]]) / (1 - a) @ knock]
    for view, known, warp in zip(views, disparities, to_left, strict=True):
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        share, colour = (
            cv2.warpAffine(x, warp, (width, height), None, flags) for x in (cover, paint)
        )
        own = (a * (warp[0, 0] * columns + warp[0, 2]) + (a * warp[0, 1] + b) * rows + c).astype(
            "f4"
        )
        share *= own > known
        view[:] = cv2.blendLinear(colour, view, share, 1 - share)
        np.copyto(known, own, where=share > 0.5)


def free_range(rng: Generator, disparity: np.ndarray, max_disparity: int) -> tuple[float, float]:
    """A disparity that most of the scene lies behind, and how much of the range is before it."""
    behind = float(np.percentile(disparity[::8, ::8], rng.uniform(40, 98)))
    return behind, max(0.92 * max_disparity - behind, 5)


def add_thin_things(
    rng: Generator,
    views: list[np.ndarray],
    disparities: list[np.ndarray],
    max_disparity: int,
    knock: np.ndarray,
) -> None:
    """Ropes, rails, nets or foliage, anywhere from their background to the end of the range.

    They share the right view's misrectification, `knock`. It matters most for them: half a row
    moves the match of a plain rail, 4° from level, by 7 px.
    """
    behind, room = free_range(rng, disparities[0], max_disparity)
    if rng.random() < 0.15:
        gaps = np.sort(rng.uniform(0, log_uniform(rng, 4, room), 3))
        layers = [(_leaves, gap) for gap in gaps]
    else:
        kinds = rng.choice(3, rng.choice([1, 2, 3], p=(0.5, 0.35, 0.15)), p=(0.55, 0.27, 0.18))
        gaps = np.sort(3 + (room - 3) * rng.random(len(kinds)) ** 1.5)
        layers = [((_rope, _rails, _net)[kind], gap) for kind, gap in zip(kinds, gaps, strict=True)]
    for draw, gap in layers:
        lay_over(rng, views, disparities, draw, behind + float(gap), knock)
