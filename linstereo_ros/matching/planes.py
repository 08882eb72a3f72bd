"""Carries the slant of what the network is sure of across the plain surfaces that join it.

The network copies disparities, over 100 px or so, and so a large slanted wall sags between its
marks. Here each cell of a coarse grid gets a plane, fitted by weighted least squares to the sure
cells that it reaches without crossing an edge in colour or disparity. Regions too large and
blank for that are left to `blanks`.
"""

import cv2
import numpy as np

from linstereo_ros.matching.blanks import UNSURE, continued_walls
from linstereo_ros.matching.moments import plane_at, terms

CELL = 8  # pixels
REACH = 8  # cells over which a cell's weight falls to 1/e, where there is no edge
SURENESS = 16  # a cell weighs its confidence to this power
FARTHEST = 12  # pixels of disparity by which a cell may move


def _links(colour: np.ndarray, disparity: np.ndarray) -> np.ndarray:
    """The share of weight that passes between each row of cells and the next."""
    red, green, blue = np.abs(np.diff(colour, axis=1))
    contrast, step = (red + green + blue) / 3, np.abs(np.diff(disparity, axis=0))
    return np.exp(-1 / REACH - contrast * (2.5 + 1.5 * step) - np.maximum(step - 0.6, 0))


def _spread(values: np.ndarray, links: np.ndarray) -> np.ndarray:
    """For each row, the sum of all rows, each times the product of the links on the way."""
    values = values.copy()
    rows, shares = list(values), list(np.ascontiguousarray(links))
    for before, row, share in zip(rows, rows[1:], shares, strict=False):
        row += share * before
    # On the way back, each row already holds what came through it to the next.
    values[:-1] *= 1 - links[:, None] ** 2
    for after, row, share in zip(rows[::-1], rows[-2::-1], shares[::-1], strict=False):
        row += share * after
    return values


def _corrections(colour: np.ndarray, disparity: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """How far each cell should move towards its plane. `colour` is [3, H, W]."""
    y, x = np.indices(disparity.shape, float)
    d, weight = disparity.astype(float), confidence.astype(float) ** SURENESS + 1e-9
    sums = terms(x, y, d)
    sums *= weight[:, None]
    sums = _spread(sums.T, _links(colour.swapaxes(1, 2), disparity.T))
    sums = _spread(sums.T, _links(colour, disparity)).swapaxes(0, 1)
    plane = plane_at(sums, x, y)

    own_share = cv2.blur(weight, (3, 3)) / sums[0]
    doubt = np.minimum((1 - confidence) / 0.4, 1)
    trust = doubt / (1 + 5 * own_share)
    return (trust * (plane - d).clip(-FARTHEST, FARTHEST)).astype(np.float32)


def fit_planes(left: np.ndarray, disparity: np.ndarray, confidence: np.ndarray) -> None:
    """Moves the doubtful parts of `disparity` towards their planes, in place."""
    rows, columns = (length // CELL for length in disparity.shape)
    if min(rows, columns) < 2:
        return
    whole = np.s_[: rows * CELL, : columns * CELL]
    colour, sureness = (
        cv2.resize(image[whole], (columns, rows), interpolation=cv2.INTER_AREA)
        for image in (left, confidence)
    )
    colour = np.ascontiguousarray(colour.transpose(2, 0, 1), np.float32)
    colour /= colour.std((1, 2)).mean() + 1
    cells = disparity[whole][CELL // 2 :: CELL, CELL // 2 :: CELL].copy()

    def per_pixel(grid: np.ndarray) -> np.ndarray:
        padded = cv2.copyMakeBorder(grid, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
        return cv2.resize(padded, None, fx=CELL, fy=CELL)[: len(disparity), : disparity.shape[1]]

    # A rope between the cells' centres is not on their surface, and must not move with it.
    on_surface = per_pixel(cells)
    cv2.absdiff(disparity, on_surface, on_surface)
    np.subtract(2.5, on_surface, out=on_surface).clip(0, 1, out=on_surface)
    corrections = _corrections(colour, cells, sureness)
    cv2.accumulateProduct(on_surface, per_pixel(corrections), disparity)

    for blank, plane in continued_walls(colour, cells + corrections, sureness, CELL):
        near = per_pixel(cv2.dilate(blank.view(np.uint8), np.ones((3, 3), np.uint8))).view(bool)
        guessed = near & (confidence < UNSURE)
        np.copyto(disparity, per_pixel(plane.astype(np.float32)), where=guessed)
