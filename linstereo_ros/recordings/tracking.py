"""Follows the camera by the images' features and their depth: a flat seabed is enough."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from linstereo_ros.camera.geometry import Rig
from linstereo_ros.common.colour import grey

MOST_WIDTH = 800  # pixels: larger images are shrunk for tracking
FEATURES, FEWEST_INLIERS = 1500, 20
MOST_RESIDUAL = 2.0  # pixels
DEPTH_DOUBT = 5.0  # a disparity's error, over that of a feature's place
REFINEMENTS = 5
RENEWAL = 0.7  # of the inliers that a keyframe first gave: with fewer, it is replaced
KEYFRAMES, RETRIES = 60, 4  # so many are kept, and so many tried on each frame while lost
FEWEST_AGREEING = 0.7  # of the depths that two views share


@dataclass(frozen=True)
class Features:
    pixels: np.ndarray  # [N, 2]
    points: np.ndarray  # [N, 3], in the camera's frame; NaN where the depth is unknown
    descriptors: np.ndarray


@dataclass(frozen=True)
class View:
    """A left image and its depth in metres, NaN where unknown."""

    image: np.ndarray
    depth: np.ndarray
    rig: Rig

    @property
    def matrix(self) -> np.ndarray:
        rig = self.rig
        return np.array([[rig.fx, 0, rig.cx], [0, rig.fy, rig.cy], [0, 0, 1.0]])

    def pixels_of(self, points: np.ndarray) -> np.ndarray:
        return (points @ self.matrix.T)[:, :2] / np.maximum(points[:, 2:], 1e-9)

    def points_at(self, pixels: np.ndarray) -> np.ndarray:
        """NaN at an edge, where a pixel's depth may be that of either side."""
        rig, (x, y) = self.rig, pixels.T
        columns, rows = (np.rint(x).astype(int), np.rint(y).astype(int))
        around = np.array([
            self.depth[(rows + j).clip(0, rig.height - 1), (columns + i).clip(0, rig.width - 1)]
            for i, j in ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))
        ])  # fmt: skip
        z = np.where(np.ptp(around, axis=0) < 0.05 * around[0], around[0], np.nan)
        return np.column_stack([(x - rig.cx) / rig.fx * z, (y - rig.cy) / rig.fy * z, z])

    @cached_property
    def sparse_points(self) -> np.ndarray:
        step = max(self.rig.width // 60, 1)
        points = self.points_at(
            np.mgrid[: self.rig.width : step, : self.rig.height : step].reshape(2, -1).T
        )
        return points[np.isfinite(points[:, 2])]

    @cached_property
    def features(self) -> Features:
        zoom = min(MOST_WIDTH / self.rig.width, 1.0)
        small = cv2.resize(grey(self.image), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        even = cv2.createCLAHE(3.0, (4, 4)).apply(small)  # against haze, and a lamp's bright spot
        # Without depth, a feature may be marine snow, a caption or a part of the vehicle.
        known = cv2.resize(np.isfinite(self.depth).view(np.uint8), small.shape[::-1])
        found, descriptors = cv2.SIFT.create(FEATURES, contrastThreshold=0.015).detectAndCompute(
            even, known
        )
        # SIFT doubles the image first, and so reports places a quarter of a pixel too far on.
        pixels = (np.reshape([point.pt for point in found], (-1, 2)) + 0.25) / zoom - 0.5
        return Features(pixels, self.points_at(pixels), descriptors)


def moved(points: np.ndarray, motion: np.ndarray) -> np.ndarray:
    return points @ motion[:3, :3].T + motion[:3, 3]


def agrees(points: np.ndarray, view: View) -> bool:
    """Whether the view has the depth of these points, given in its frame, where it sees them."""
    rig, pixels = view.rig, view.pixels_of(points)
    inside = ((pixels >= 0) & (pixels < (rig.width, rig.height))).all(1)
    ours, theirs = view.points_at(pixels[inside])[:, 2], points[inside, 2]
    ours, theirs = ours[np.isfinite(ours)], theirs[np.isfinite(ours)]
    allowed = np.maximum(0.03 * ours, ours**2 / (rig.fx * rig.baseline))  # or a pixel's worth
    return len(ours) < 20 or bool(np.mean(abs(ours - theirs) < allowed) >= FEWEST_AGREEING)


@dataclass
class _Keyframe:
    features: Features
    points: np.ndarray
    pose: np.ndarray
    inliers: int = 0  # the most that it has given


def _motion(keyframe: _Keyframe, view: View) -> tuple[np.ndarray, int] | None:
    """From the keyframe's frame to the view's, and how many features bear it out."""
    theirs, ours = keyframe.features, view.features
    found = cv2.BFMatcher().knnMatch(theirs.descriptors, ours.descriptors, 2)
    pairs = {a.trainIdx: a.queryIdx for a, b in found if a.distance < 0.8 * b.distance}
    points, pixels = theirs.points[list(pairs.values())], ours.pixels[list(pairs)]
    known = np.isfinite(points[:, 2])
    if known.sum() < FEWEST_INLIERS:
        return None
    points, pixels = points[known], pixels[known]
    residual = MOST_RESIDUAL * max(view.rig.width / MOST_WIDTH, 1)
    solved, turn, shift, inliers = cv2.solvePnPRansac(
        points, pixels, view.matrix, None,
        iterationsCount=300, reprojectionError=residual, confidence=0.999, flags=cv2.SOLVEPNP_AP3P,
    )  # fmt: skip
    if not solved or len(inliers) < max(FEWEST_INLIERS, 0.3 * len(points)):
        return None
    motion, kept = _matrix(np.append(turn, shift)), inliers.ravel().astype(int)
    for _ in range(REFINEMENTS):
        motion = _refined(motion, points[kept], pixels[kept], view)
        sizes = np.linalg.norm(view.pixels_of(moved(points, motion)) - pixels, axis=1)
        kept = np.flatnonzero(sizes <= residual)
        if len(kept) < FEWEST_INLIERS:
            return None
    return (motion, len(kept)) if agrees(moved(keyframe.points, motion), view) else None


def _matrix(step: np.ndarray) -> np.ndarray:
    motion = np.eye(4)
    motion[:3, :3], motion[:3, 3] = cv2.Rodrigues(step[:3])[0], step[3:]
    return motion


def _refined(motion: np.ndarray, points: np.ndarray, pixels: np.ndarray, view: View) -> np.ndarray:
    """A robust Gauss-Newton step, which trusts the features more than their depths.

    Depths err together over a region. Taken as exact, a tilt of 1 % bends a path by a degree a
    metre. So a residual counts for less in the direction that a wrong depth would move it.
    """
    placed, zero = moved(points, motion), np.zeros(3)
    seen, slopes = cv2.projectPoints(placed, zero, zero, view.matrix, None)
    slopes, errors = slopes[:, :6].reshape(-1, 2, 6), pixels - seen[:, 0]
    stretch = points[:, 2:] * DEPTH_DOUBT / (view.rig.fx * view.rig.baseline)
    along = np.einsum("nij,nj->ni", slopes[..., 3:], (placed - motion[:3, 3]) * stretch)
    weights = np.linalg.inv(np.eye(2) + along[:, :, None] * along[:, None])
    sizes = np.einsum("ni,nij,nj->n", errors, weights, errors)
    weighted = weights @ slopes / (1 + sizes / (4 * np.median(sizes) + 1e-4))[:, None, None]
    normal, pull = (
        np.einsum("nik,nil->kl", weighted, slopes),
        np.einsum("nik,ni->k", weighted, errors),
    )
    return _matrix(np.linalg.lstsq(normal, pull, rcond=None)[0]) @ motion


class Tracker:
    """Each view is placed against a keyframe, so a hovering camera does not drift."""

    def __init__(self) -> None:
        self._keyframes: list[_Keyframe] = []
        self._latest: _Keyframe | None = None  # the last view that was placed
        self._turn = 0

    def locate(self, view: View) -> np.ndarray | None:
        """The 4x4 pose in the first view's frame, or None if it is not sure."""
        if np.isfinite(view.features.points[:, 2]).sum() < FEWEST_INLIERS:
            return None
        if self._latest is None:
            self._latest = _Keyframe(view.features, view.sparse_points, np.eye(4))
            self._keep(self._latest)
            return self._latest.pose
        for keyframe in self._candidates(self._latest):
            if found := _motion(keyframe, view):
                pose = keyframe.pose @ np.linalg.inv(found[0])
                keyframe.inliers = max(keyframe.inliers, found[1])
                self._latest = _Keyframe(view.features, view.sparse_points, pose)
                weak = found[1] < max(RENEWAL * keyframe.inliers, 2 * FEWEST_INLIERS)
                if weak or keyframe is not self._keyframes[-1]:
                    self._keep(self._latest)
                return pose
        return None

    def _candidates(self, latest: _Keyframe) -> list[_Keyframe]:
        """The newest, and then the older ones in turn."""
        *older, newest = self._keyframes
        self._turn += RETRIES
        turns = range(self._turn, self._turn + min(RETRIES, len(older)))
        recent = [newest] if latest is newest else [newest, latest]
        return recent + [older[-1 - turn % len(older)] for turn in turns]

    def _keep(self, keyframe: _Keyframe) -> None:
        if len(self._keyframes) == KEYFRAMES:
            del self._keyframes[1 : KEYFRAMES // 2 : 2]
        self._keyframes.append(keyframe)
