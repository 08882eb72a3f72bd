"""Procedural surface textures and cut-out shapes, each a function of its seed."""

from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np
from numpy.random import Generator

TILE = 256
TEXTURE_BANK = 800
BLURS = (0.6, 1.2, 2.4, 5.0)  # one copy of a texture for each doubling of its minification


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: Generator, cells: tuple[int, int], size: tuple[int, int]) -> np.ndarray:
    """Noise of about unit spread with `cells` bumps across; both pairs are (rows, columns)."""
    grid = rng.standard_normal(cells, dtype=np.float32)
    return cv2.resize(grid, size[::-1], interpolation=cv2.INTER_CUBIC)


def fractal(rng: Generator, roughness: float, stretch: int = 1) -> np.ndarray:
    octaves = [
        smooth_noise(rng, (n, max(n // stretch, 2)), (TILE, TILE)) * np.float32(n**-roughness)
        for n in (4, 8, 16, 32, 64, 128, 256)
    ]
    total = np.sum(octaves, 0)
    return (total - total.mean()) / total.std()


def _colour(rng: Generator) -> list[float]:
    return (rng.uniform(10, 245) + rng.normal(0, 30, 3)).clip(0, 255).tolist()


def _canvas(rng: Generator) -> np.ndarray:
    return np.full((TILE, TILE, 3), _colour(rng), np.uint8)


def _point(rng: Generator) -> tuple[int, int]:
    return int(rng.integers(TILE)), int(rng.integers(TILE))


def _mottled(rng: Generator) -> np.ndarray:
    """Stone, sand and plaster; wood when stretched."""
    grey = fractal(rng, rng.uniform(-0.1, 1), int(rng.choice([1, 1, 1, 4, 16])))
    if rng.random() < 0.3:
        grey = np.tanh(3 * grey)
    tint = fractal(rng, 0.8)[..., None] * rng.normal(0, 10, 3)
    return 128 + 45 * grey[..., None] + tint


def _leaves(rng: Generator) -> np.ndarray:
    """Overlapping patches of all sizes, which have the statistics of natural images."""
    canvas, smallest = _canvas(rng), log_uniform(rng, 1.5, 8)
    squares = rng.random()
    for radius in np.minimum(smallest * rng.random(int(1500 / smallest)) ** -0.6, 60):
        centre, axes = _point(rng), (int(radius), int(radius * rng.uniform(0.2, 1)))
        if rng.random() < squares:
            corner = (centre[0] + 2 * axes[0], centre[1] + 2 * axes[1])
            cv2.rectangle(canvas, centre, corner, _colour(rng), -1)
        else:
            cv2.ellipse(canvas, centre, axes, rng.uniform(0, 180), 0, 360, _colour(rng), -1)
    return canvas


def _tiled(rng: Generator) -> np.ndarray:
    """Bricks, tiles, windows, planks and stripes: patterns that repeat."""
    height, width = (int(log_uniform(rng, 8, 128)) for _ in range(2))
    rows, columns = np.indices((TILE, TILE))
    columns = columns + rows // height % 2 * int(rng.choice([0, width // 2]))
    shades = rng.normal(0, log_uniform(rng, 2, 40), (40, 40, 1))
    canvas = shades[rows // height, columns // width] + _colour(rng)
    joint = int(rng.integers(1, max(min(height, width) // 2, 2)))
    across = rows % height < joint if rng.random() < 0.7 else False
    canvas[(columns % width < joint) | across] = _colour(rng)
    return canvas


def _printed(rng: Generator) -> np.ndarray:
    """Labels, posters and road markings: a few sharp marks on a plain ground."""
    canvas = _canvas(rng)
    for _ in range(int(log_uniform(rng, 2, 40))):
        kind, colour, thickness = rng.random(), _colour(rng), int(rng.integers(1, 4))
        if kind < 0.4:
            word = "".join(map(chr, rng.integers(48, 123, 12)))
            cv2.putText(canvas, word, _point(rng), 0, rng.uniform(0.3, 1.3), colour, thickness)
        elif kind < 0.7:
            cv2.line(canvas, _point(rng), _point(rng), colour, thickness)
        else:
            cv2.rectangle(canvas, _point(rng), _point(rng), colour, int(rng.choice([-1, 1, 3])))
    return canvas


def _tags(rng: Generator) -> np.ndarray:
    """Calibration boards: a chequerboard, or a grid of square tags."""
    side = int(rng.choice([16, 32, 32, 64]))
    count = TILE // side
    if rng.random() < 0.35:
        bits = np.indices((count, count)).sum(0) % 2
    else:
        tags = np.pad(rng.integers(2, size=(count, count, 4, 4)), ((0, 0), (0, 0), (1, 1), (1, 1)))
        tags = np.pad(tags, ((0, 0), (0, 0), (1, 1), (1, 1)), constant_values=1)
        bits = tags.transpose(0, 2, 1, 3).reshape(8 * count, -1)
    levels = (20 + 215 * bits).astype(np.uint8)
    return cv2.merge([cv2.resize(levels, (TILE, TILE), interpolation=cv2.INTER_NEAREST)] * 3)


@lru_cache(maxsize=TEXTURE_BANK)
def texture(seed: int) -> np.ndarray:
    """uint8 [TILE, len(BLURS) * TILE, 3]: one texture, sharp to blurred, with a mean of 128."""
    rng = np.random.default_rng([1, seed])
    makers = (*(_mottled, _mottled, _mottled, _leaves, _leaves, _tiled, _printed) * 3, _tags)
    image = makers[rng.integers(len(makers))](rng).astype(np.float32)
    image += fractal(rng, rng.uniform(0, 0.7))[..., None] * log_uniform(rng, 1, 14)
    image += 128 - image.mean((0, 1))
    return np.hstack([cv2.GaussianBlur(image, (0, 0), s) for s in BLURS]).clip(0, 255).astype("u1")


def turned_texture(rng: Generator, size: tuple[int, ...], zoom: tuple[float, float]) -> np.ndarray:
    """Any texture, at any angle, filling `size`."""
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 360), log_uniform(rng, *zoom))
    tile = texture(int(rng.integers(TEXTURE_BANK)))[:, :TILE]
    return cv2.warpAffine(tile, turn, size[::-1], borderMode=cv2.BORDER_REFLECT)


def _blob(rng: Generator, mask: np.ndarray) -> None:
    rows, columns = np.indices(mask.shape) / (TILE / 2) - 1
    edge = 0.65 + rng.uniform(0.05, 0.3) * fractal(rng, rng.uniform(0.7, 1.8))
    mask[np.hypot(rows, columns) < np.minimum(edge, 0.98)] = 1


def _foliage(rng: Generator, mask: np.ndarray) -> None:
    size = log_uniform(rng, 3, 22)
    for x, y in rng.normal(TILE / 2, TILE / 5.5, (int(rng.uniform(5e3, 24e3) / size**2) + 5, 2)):
        axes = (int(size * rng.uniform(0.7, 1.8)), int(size * rng.uniform(0.3, 0.9)) + 1)
        cv2.ellipse(mask, (int(x), int(y)), axes, rng.uniform(0, 180), 0, 360, 1, -1)


def _ropes(rng: Generator, mask: np.ndarray) -> None:
    along = np.linspace(0, 1, 40)[:, None]
    for _ in range(rng.integers(1, 6)):
        start, bend, end = rng.uniform(0, TILE, (3, 2))
        curve = (1 - along) ** 2 * start + 2 * along * (1 - along) * bend + along**2 * end
        cv2.polylines(mask, [curve.astype(np.int32)], False, 1, int(rng.integers(2, 8)))


def _net(rng: Generator, mask: np.ndarray) -> None:
    period = int(log_uniform(rng, 12, 64))
    strand = int(rng.integers(2, max(period // 2, 3)))
    mask[:, np.arange(TILE) % period < strand] = 1
    mask[np.arange(TILE) % int(rng.choice([period, period, 120])) < strand] = 1


def _ring(rng: Generator, mask: np.ndarray) -> None:
    centre = (TILE // 2, TILE // 2)
    cv2.circle(mask, centre, 100, 1, int(rng.integers(6, 50)))
    for angle in rng.uniform(0, 2 * np.pi, rng.integers(0, 9)):
        tip = (int(128 + 100 * np.cos(angle)), int(128 + 100 * np.sin(angle)))
        cv2.line(mask, centre, tip, 1, int(rng.integers(3, 12)))


def _polygon(rng: Generator, mask: np.ndarray) -> None:
    cv2.fillPoly(mask, [rng.integers(0, TILE, (rng.integers(3, 9), 2), dtype=np.int32)], 1)


CUTOUTS: dict[str, Callable[[Generator, np.ndarray], None]] = {
    "blob": _blob,
    "foliage": _foliage,
    "ropes": _ropes,
    "net": _net,
    "ring": _ring,
    "polygon": _polygon,
}


@lru_cache(maxsize=1200)
def cutout(kind: str, seed: int) -> np.ndarray:
    """uint8 [TILE, TILE]: 255 where a flat card is solid."""
    mask = np.zeros((TILE, TILE), np.uint8)
    CUTOUTS[kind](np.random.default_rng([2, seed]), mask)
    return cv2.GaussianBlur(mask * np.uint8(255), (0, 0), 0.7)
