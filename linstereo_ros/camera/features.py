"""Sparse matches between two views, to a fraction of a pixel, and free of the network."""

from dataclasses import dataclass

import cv2
import numpy as np

from linstereo_ros.camera.remap import Size, resized, size_of
from linstereo_ros.common.colour import grey

FEWEST_MATCHES = 20
MOST_PIXELS = 600_000  # larger views are shrunk
CELLS = (8, 6)
CORNERS = 700
PATCH = 21
LEAST_MARGIN = 10  # bits over the second best: on a net, noise alone makes one mesh the best


@dataclass(frozen=True)
class Matches:
    left: np.ndarray  # [N, 2] pixels
    right: np.ndarray

    @property
    def disparities(self) -> np.ndarray:
        return self.left[:, 0] - self.right[:, 0]

    @property
    def drops(self) -> np.ndarray:
        """How much lower each is in the right view."""
        return self.right[:, 1] - self.left[:, 1]

    def weights(self, size: Size) -> np.ndarray:
        """They sum to 1, and go by area: a striped fish counts for no more than sand does."""
        column, row = (self.left * CELLS / size).astype(int).T
        _, cells, counts = np.unique(row * 100 + column, return_inverse=True, return_counts=True)
        weights = 1 / np.maximum(counts[cells], 3)
        return weights / weights.sum()


def _detail(image: np.ndarray) -> np.ndarray:
    """The texture at one contrast everywhere, so that haze and a lamp's fall-off hide none."""
    levels = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.8)
    detail = levels - cv2.blur(levels, (11, 11))
    contrast = cv2.blur(np.abs(detail), (25, 25)) + np.float32(0.3)
    return (128 + 32 * detail / contrast).clip(0, 255).astype(np.uint8)


def _described(image: np.ndarray, detail: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Corners, spread evenly, and away from black margins, whose edges would match."""
    margins = cv2.morphologyEx((image == 0).view(np.uint8), cv2.MORPH_OPEN, np.ones((2, 2), "u1"))
    clear = 1 - cv2.dilate(margins, np.ones((PATCH, PATCH), np.uint8))
    spacing = max(0.35 * (image.size / CORNERS) ** 0.5, 3)
    corners = cv2.goodFeaturesToTrack(detail, CORNERS, 0.02, spacing, mask=clear, blockSize=5)
    places = [] if corners is None else corners.reshape(-1, 2).tolist()
    orb = cv2.ORB.create(nlevels=1, edgeThreshold=PATCH // 2 + 2, patchSize=PATCH)
    kept, descriptors = orb.compute(detail, [cv2.KeyPoint(x, y, PATCH, 0) for x, y in places])
    return np.array([point.pt for point in kept], np.float32).reshape(-1, 2), descriptors


def searched_size(size: Size) -> Size:
    shrink = min((MOST_PIXELS / (size[0] * size[1])) ** 0.5, 1)
    return max(round(size[0] * shrink), 1), max(round(size[1] * shrink), 1)


def match_features(left: np.ndarray, right: np.ndarray) -> Matches:
    size = searched_size(size_of(left))
    none = Matches(np.zeros((0, 2)), np.zeros((0, 2)))
    if min(size) < 2 * PATCH:
        return none
    images = [resized(grey(image), size) for image in (left, right)]
    details = [_detail(image) for image in images]
    (ours, a), (theirs, b) = map(_described, images, details)
    if min(len(ours), len(theirs)) < FEWEST_MATCHES:
        return none
    pairs = [
        (best.queryIdx, best.trainIdx)
        for best, second in cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(a, b, 2)
        if best.distance < min(0.75 * second.distance, second.distance - LEAST_MARGIN, 60)
    ]
    if not pairs:
        return none
    ours, theirs = ours[[i for i, _ in pairs]], theirs[[j for _, j in pairs]]
    refined, found, _ = cv2.calcOpticalFlowPyrLK(
        details[0],
        details[1],
        ours,
        theirs.copy(),
        winSize=(15, 15),
        maxLevel=0,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    refined = refined.reshape(-1, 2)
    good = (found.ravel() == 1) & (np.abs(refined - theirs).max(1) < 3)
    good &= np.abs(refined[:, 1] - ours[:, 1]) < 0.15 * size[1]
    back = np.divide(size_of(left), size)
    return Matches((ours[good] + 0.5) * back - 0.5, (refined[good] + 0.5) * back - 0.5)
