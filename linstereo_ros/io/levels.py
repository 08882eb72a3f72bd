"""16-bit images to the 8 bits that the network takes.

A sensor fills 10, 12 or 14 of the bits and does not say which. A thermal one fills a narrow band
far from zero. So the mapping comes from the levels that the image holds, less its outliers.
"""

from typing import NamedTuple

import cv2
import numpy as np

OUTLYING = 0.001  # the share of samples at each end that may clip, such as hot pixels
SPREAD = 240  # a stretched band's levels, with room at each end so that it is not black or clipped


class Band(NamedTuple):
    low: int
    high: int
    quantum: int  # 16 for 12 bits that are stored at the top of the word


def to_eight_bits(*views: np.ndarray) -> list[np.ndarray]:
    """Views share a mapping, unless their levels are too far apart for one to suit both."""
    bands = {i: _band(view) for i, view in enumerate(views) if view.dtype == np.uint16}
    if bands:
        lows, highs, quanta = zip(*bands.values(), strict=True)
        shared = Band(min(lows), max(highs), min(quanta))
        if all(2 * (band.high - band.low) >= shared.high - shared.low for band in bands.values()):
            bands = dict.fromkeys(bands, shared)
    return [_mapped(view, bands[i]) if i in bands else view for i, view in enumerate(views)]


def _band(image: np.ndarray) -> Band:
    """0 and 65535 say nothing of the scene: they are margins, or dead, stuck or clipped pixels."""
    counts = cv2.calcHist([image.reshape(len(image), -1)], [0], None, [65536], [0, 65536]).ravel()
    levels = np.flatnonzero(counts[1:-1]) + 1
    if not levels.size:
        return Band(0, 65535, 1)
    below = np.cumsum(counts[levels], dtype=np.float64)
    low, high = np.searchsorted(below, np.array([OUTLYING, 1 - OUTLYING]) * below[-1])
    quantum = np.diff(levels[low : high + 1]).min(initial=256)
    return Band(int(levels[low]), int(levels[high]), int(quantum))


def _mapped(image: np.ndarray, band: Band) -> np.ndarray:
    """The top 8 of the sensor's bits, unless that would leave under half of the levels."""
    step: float = 2 ** max(0, (band.high.bit_length() + 1) // 2 * 2 - 8)
    black = (step - 1) / 2
    finest = max((band.high - band.low) / SPREAD, band.quantum)
    if 2 * finest <= step:
        step, black = finest, max(0, (band.low + band.high) / 2 - 128 * finest)
    flat = image.reshape(len(image), -1)
    return cv2.addWeighted(flat, 1 / step, flat, 0, -black / step, dtype=cv2.CV_8U).reshape(
        image.shape
    )
