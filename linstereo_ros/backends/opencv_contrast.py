"""`model.frame.contrast` in OpenCV, for a CPU."""

import cv2
import numpy as np

from linstereo_ros.model.frame.contrast import CELL, LEAST_GAIN, MOST_GAIN, OUTLYING


def _cells(image: np.ndarray) -> np.ndarray:
    rows, columns = (length // CELL for length in image.shape[:2])
    whole = image[: rows * CELL, : columns * CELL]
    # OpenCV halves twice in a fraction of the time that it takes to quarter.
    return cv2.resize(cv2.resize(whole, (2 * columns, 2 * rows)), (columns, rows))


def _ranges(cells: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """The lowest levels of red, green and blue, and the highest."""
    counts = [cv2.calcHist([cells], [c], shown, [256], [0, 256]).ravel() for c in range(3)]
    below = np.cumsum(counts, 1) / cv2.countNonZero(shown)
    return np.array([(below <= OUTLYING).sum(1), (below < 1 - OUTLYING).sum(1)])


def _detail_colour(cells: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """A unit vector: how much of the detail each channel carries. Under water, red has little."""
    detail = cv2.subtract(cells, cv2.blur(cells, (3, 3)), mask=shown, dtype=cv2.CV_32F)
    colours = detail.reshape(-1, 3)
    shares = np.maximum(np.einsum("i,ic->c", colours @ np.ones(3, "f4"), colours), 0) + 1e-3
    return shares / np.linalg.norm(shares)


def stretched(
    left: np.ndarray, right: np.ndarray, size: tuple[int, int] | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Two uint8 RGB views. A pair that about fills the range of any channel is left as it is.

    `size` is their height and width without any padding.
    """
    height, width = size or left.shape[:2]
    if min(height, width) < CELL:
        return left, right
    cells = np.vstack([_cells(view[:height, :width]) for view in (left, right)])
    lit = cv2.bitwise_not(cv2.inRange(cells, np.zeros(3), np.zeros(3)))
    shown = cv2.erode(lit, np.ones((3, 3), np.uint8))  # all but rectification's black margins
    if not cv2.countNonZero(shown):
        return left, right
    low, high = _ranges(cells, shown)
    gain = min(255 / max((high - low).max(), 1), MOST_GAIN)
    if gain < LEAST_GAIN:
        return left, right

    # Brightness comes from the channels that have detail, and not from the others' noise.
    detail = _detail_colour(cells, shown)
    matrix = gain * (np.eye(3) + min(gain - 1, 1) * (detail * detail.mean() - 1 / 3))
    # The water keeps its colour, unless a channel has to move to fit.
    mean = np.array(cv2.mean(cells, shown)[:3])
    centre = mean.clip(gain * (mean - low), 255 - gain * (high - mean))
    affine = np.column_stack([matrix, centre - matrix @ mean])
    return cv2.transform(left, affine), cv2.transform(right, affine)
