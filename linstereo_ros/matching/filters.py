"""Which pixels to trust: the network's confidence, less what geometry and the images rule out."""

import cv2
import numpy as np

from linstereo_ros.common.colour import grey
from linstereo_ros.settings import MatcherSettings


def blind(image: np.ndarray) -> np.ndarray | None:
    """uint8 mask of where a view shows nothing: clipped highlights, and black margins."""
    level = grey(image)
    patch = np.ones((5, 5), np.uint8)  # a single black or white pixel is texture
    white = cv2.erode((level >= 254).view(np.uint8), patch)
    black = cv2.erode((level == 0).view(np.uint8), patch)
    cores = cv2.bitwise_or(white, black)
    return cv2.dilate(cores, np.ones((7, 7), np.uint8)) if cv2.countNonZero(cores) else None


def floating(disparity: np.ndarray) -> np.ndarray:
    """Pixels on an edge that lie on neither the nearer nor the farther surface."""
    reach = np.ones((5, 5), np.uint8)
    nearer, farther = cv2.dilate(disparity, reach), cv2.erode(disparity, reach)
    nearer -= disparity
    np.subtract(disparity, farther, out=farther)
    return cv2.min(nearer, farther, nearer) > np.float32(1.5)


def without_speckles(
    disparity: np.ndarray, valid: np.ndarray, size: int, step: float
) -> np.ndarray:
    fixed = (disparity * 16 + 1).astype(np.int16) * valid
    return cv2.filterSpeckles(fixed, 0, size, int(16 * step))[0] > 0


def without_doubtful_islands(
    confidence: np.ndarray, valid: np.ndarray, size: int, threshold: float
) -> np.ndarray:
    """Texture that has no match still has chance ones: patches a little over the threshold."""
    count, labels = cv2.connectedComponents(valid.view(np.uint8), connectivity=4)
    sureness = (confidence[::2, ::2] - threshold) / max(1 - threshold, 1e-3)
    kept = 4 * np.bincount(labels[::2, ::2].ravel(), np.square(sureness).ravel(), count) > size
    kept[0] = False
    return kept.take(np.asarray(labels, np.intp))


def valid_pixels(
    left: np.ndarray,
    right: np.ndarray,
    disparity: np.ndarray,
    confidence: np.ndarray,
    settings: MatcherSettings,
) -> np.ndarray:
    height, width = disparity.shape
    landing = np.arange(width, dtype=np.float32) - disparity
    valid = (confidence >= settings.confidence_threshold) & (landing > -0.5)
    valid &= (disparity < settings.max_disparity - 1) & ~floating(disparity)
    if (mask := blind(left)) is not None:
        valid &= mask == 0
    if (mask := blind(right)) is not None:
        rows = np.repeat(np.arange(height, dtype=np.float32)[:, None], width, 1)
        valid &= cv2.remap(mask, landing, rows, cv2.INTER_NEAREST) == 0
    if size := settings.speckle_size:
        valid = without_speckles(disparity, valid, size, settings.speckle_range)
        valid = without_doubtful_islands(confidence, valid, size, settings.confidence_threshold)
    return valid
