"""Guesses the disparity of large blank regions, from a measured wall that runs into them.

It makes the dense disparity better there. The confidence stays low, so the mask still drops them.
Everything here is on the plane fit's grid of cells.
"""

from collections.abc import Iterator

import cv2
import numpy as np

from linstereo_ros.matching.moments import plane_at, terms

UNSURE, SURE = 0.3, 0.7  # confidences
PLAIN, ALIKE = 0.2, 0.3  # colour differences, in the image's standard deviations
SMALLEST = 0.01  # a blank's share of the image
MOST_BLANKS = 3
RIM = (9, 9)  # cells: the window in which a sure cell borders a blank
SEEDS = 12
ON_PLANE = 1.5  # pixels of disparity; with 1, a plane that starts askew never grows out of it
LEAST_CONTACT, MOST_BEHIND = 0.15, 0.1  # shares of the rim


def _blanks(colour: np.ndarray, cells: np.ndarray, sureness: np.ndarray) -> Iterator[np.ndarray]:
    """The largest regions with neither a match nor any detail."""
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    detail = np.mean([cv2.morphologyEx(c, cv2.MORPH_GRADIENT, cross) for c in colour], 0)
    plain = ((sureness < UNSURE) & (detail < PLAIN)).view(np.uint8)
    blank = cv2.morphologyEx(plain, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
    count, labels = cv2.connectedComponents(blank, connectivity=4)
    # The strip that the right camera cannot see is unsure for another reason.
    in_both_views = np.arange(cells.shape[1]) > cells
    areas = np.bincount(labels[in_both_views & (labels > 0)].astype(int), minlength=count)
    for label in np.argsort(-areas)[:MOST_BLANKS]:
        if areas[label] >= SMALLEST * labels.size:
            yield labels == label


def _grown(
    x: np.ndarray, y: np.ndarray, d: np.ndarray, seeds: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A plane grown outwards from each seed: its sums, and how far each point is in front of it."""
    distance = np.maximum(np.abs(x - x[seeds, None]), np.abs(y - y[seeds, None]))
    members = (distance <= 3) & (np.abs(d - d[seeds, None]) < 1 + 1.5 * distance)
    summands = np.ascontiguousarray(terms(x, y, d).T)
    for reach in (6, 12, 30, np.inf, np.inf):
        members |= distance == 0
        sums = np.einsum("tn,sn->ts", summands, members.astype(float))
        ahead = d - plane_at(sums[..., None], x, y)
        members = (np.abs(ahead) < ON_PLANE) & (distance <= reach)
    return sums, ahead


def _alike(colour: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """The cells that have the colour of the blank beside them."""
    share = cv2.blur(blank.astype(np.float32), RIM) + 1e-6
    return np.mean([np.abs(cv2.blur(c * blank, RIM) / share - c) for c in colour], 0) < ALIKE


def continued_walls(
    colour: np.ndarray, disparity: np.ndarray, sureness: np.ndarray, cell: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each blank that continues a wall, and that wall's plane. `cell` is in pixels.

    A wall is larger than the blank, has its colour along a good part of the rim, and has almost
    none of the rim behind it.
    """
    sure = sureness > SURE
    rows, columns = np.indices(sure.shape, float)
    for blank in _blanks(colour, disparity / cell, sureness):
        rim = np.flatnonzero(cv2.dilate(blank.view(np.uint8), np.ones(RIM, np.uint8))[sure])
        joined = rim[_alike(colour, blank)[sure][rim]]
        if len(joined) < SEEDS or sure.sum() <= blank.sum():
            continue
        seeds = joined[np.linspace(0, len(joined) - 1, SEEDS).astype(int)]
        sums, ahead = _grown(columns[sure], rows[sure], disparity[sure].astype(float), seeds)
        contact = (np.abs(ahead[:, joined]) < ON_PLANE).sum(1) / len(rim)
        contact *= (sums[0] > blank.sum()) & ((ahead[:, rim] < -ON_PLANE).mean(1) <= MOST_BEHIND)
        if contact.max() >= LEAST_CONTACT:
            yield blank, plane_at(sums[:, contact.argmax()], columns, rows)
