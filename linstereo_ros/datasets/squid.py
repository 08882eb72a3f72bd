"""SQUID's pairs are undistorted but not rectified, and only MATLAB can read their calibration.

So the rig is recovered from the ground truth: the left view's 3-D points give its camera
directly, and the right one's through feature matches.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from linstereo_ros.common.colour import as_rgb, grey
from linstereo_ros.datasets.pairs import LabelledPair, known_only
from linstereo_ros.faults import Fault
from linstereo_ros.io.images import read_image

FEWEST_MATCHES = 30
UNDISTORTED = np.zeros(5)


def loader(left: Path) -> Callable[[], LabelledPair] | None:
    right = next(left.parent.glob("RGT_*resizedUndistort.tif"), None)
    has_truth = left.with_name("xyzPoints.mat").exists()
    return partial(_read, left, right) if right and has_truth else None


def _left_camera(points: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(np.isfinite(points).all(2))
    x, y, z = points[rows, columns].T.astype(float)
    (fx, cx), (fy, cy) = np.polyfit(x / z, columns, 1), np.polyfit(y / z, rows, 1)
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])


def _right_camera(
    images: list[np.ndarray], points: np.ndarray, guess: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Its K, and its rotation and translation from the left one."""
    sift = cv2.SIFT.create(8000, contrastThreshold=0.01)
    known = np.isfinite(points).all(2).astype(np.uint8)
    (ours, a), (theirs, b) = map(sift.detectAndCompute, map(grey, images), (known, None))
    ranked = cv2.BFMatcher().knnMatch(a, b, 2) if min(len(ours), len(theirs)) > 1 else []
    clear = [best for best, second in ranked if best.distance < 0.7 * second.distance]
    if len(clear) < FEWEST_MATCHES:
        raise Fault("bad data", f"{len(clear)} features match, too few to rectify it")
    columns, rows = np.rint([ours[match.queryIdx].pt for match in clear]).astype(int).T
    world, seen = points[rows, columns], np.array([theirs[m.trainIdx].pt for m in clear], "f4")
    inliers = (
        cv2.solvePnPRansac(world, seen, guess, UNDISTORTED, reprojectionError=6)[3]
        .ravel()
        .astype(int)
    )
    flags = cv2.CALIB_USE_INTRINSIC_GUESS | cv2.CALIB_ZERO_TANGENT_DIST
    flags |= cv2.CALIB_FIX_K1 | cv2.CALIB_FIX_K2 | cv2.CALIB_FIX_K3
    _, k, _, turns, shifts = cv2.calibrateCamera(
        [world[inliers]],
        [seen[inliers]],
        known.shape[::-1],
        guess.copy(),
        UNDISTORTED.copy(),
        flags=flags,
    )
    return k, cv2.Rodrigues(turns[0])[0], shifts[0]


def _read(left: Path, right: Path) -> LabelledPair:
    from scipy.io import loadmat

    points = np.ascontiguousarray(loadmat(left.with_name("xyzPoints.mat"))["xyzPointsLeft"], "f4")
    metres = loadmat(left.with_name("distanceFromCamera.mat"))["dist_map_l"]
    points *= np.nanmedian(metres / np.linalg.norm(points, axis=2))
    images, size = [as_rgb(read_image(path)) for path in (left, right)], metres.shape[::-1]
    k_left = _left_camera(points)
    k_right, turn, shift = _right_camera(images, points, k_left)
    r_left, r_right, p_left, p_right = cv2.stereoRectify(
        k_left, UNDISTORTED, k_right, UNDISTORTED, size, turn, shift
    )[:4]
    warps = (
        p_left[:, :3] @ r_left @ np.linalg.inv(k_left),
        p_right[:, :3] @ r_right @ np.linalg.inv(k_right),
    )
    views = [cv2.warpPerspective(i, w, size) for i, w in zip(images, warps, strict=True)]
    disparity = known_only(-p_right[0, 3] / (points @ r_left[2]))
    disparity = cv2.warpPerspective(disparity, warps[0], size, flags=cv2.INTER_NEAREST)
    return LabelledPair(views[0], views[1], known_only(disparity), None, -p_right[0, 3])
