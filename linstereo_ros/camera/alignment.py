"""Checks a pair with sparse features. A network gives a convincing map of a swapped pair."""

import cv2
import numpy as np

from linstereo_ros.common.colour import grey
from linstereo_ros.faults import Fault, warning

FEWEST_MATCHES = 20
MOST_RESIDUAL = 1.5  # pixels


def _displacements(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """[N, 2]: left minus right, for features that match without ambiguity."""
    orb = cv2.ORB.create(400, nlevels=1, edgeThreshold=16, patchSize=21, fastThreshold=8)
    (ours, a), (theirs, b) = (orb.detectAndCompute(grey(image), None) for image in (left, right))
    if min(len(ours), len(theirs)) < FEWEST_MATCHES:
        return np.zeros((0, 2))
    moves = [
        np.subtract(ours[best.queryIdx].pt, theirs[best.trainIdx].pt)
        for best, second in cv2.BFMatcher(cv2.NORM_HAMMING).knnMatch(a, b, 2)
        if best.distance < min(0.7 * second.distance, 50)
    ]
    return np.reshape(moves, (-1, 2))


def misalignment(left: np.ndarray, right: np.ndarray, offset: float) -> list[Fault]:
    """`offset` is cx_left - cx_right. A pair with too few features raises no doubt."""
    moves = _displacements(left, right)
    across, down = moves[np.abs(moves[:, 1]) < 0.15 * left.shape[0]].T
    if len(across) < FEWEST_MATCHES:
        return []
    faults = []
    if (behind := np.mean(across - offset < -1.5)) > 0.7:
        seen = f"Left and right look swapped: {behind:.0%} of features have a negative disparity"
        faults.append(warning("swapped", seen, "Exchange the left and right topics"))
    if (residual := np.median(np.abs(down))) > MOST_RESIDUAL:
        seen = f"The views are not rectified: the vertical residual is {residual:.1f} px"
        cure = "Use rectified images, and calibrate again if a camera was knocked"
        faults.append(warning("rectification", seen, cure))
    return faults
