"""How far the right view is out of line with the left: a robust fit to matched features."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import cv2
import numpy as np

from linstereo_ros.camera.features import FEWEST_MATCHES, Matches
from linstereo_ros.camera.geometry import Calibration, Rig

TRIALS = 200
AGREEING = 0.6  # pixels from the fit
LEAST_SUPPORT = 0.5  # of the textured part of the image
LEAST_WIDTH, LEAST_AREA = 0.3, 0.12  # of the image, that they span: a fish alone covers less
MOST = (math.radians(3), 0.1, 0.03)  # roll, drop as a share of the height, zoom


class Knock(NamedTuple):
    """Angles are radians, so they hold at every scale."""

    roll: float = 0.0  # positive: the picture is turned clockwise
    pitch: float = 0.0  # positive: the picture is low, since the camera looks up
    shift: float = 0.0  # as pitch, but the lens or the sensor moved, which gives no keystone
    zoom: float = 0.0  # the share by which the picture is too large

    @property
    def rotation(self) -> np.ndarray:
        return cv2.Rodrigues(np.array([-self.pitch, 0.0, self.roll]))[0]

    def moved(self, points: np.ndarray, view: Rig, back: bool = False) -> np.ndarray:
        """Pixels [..., 2] of the aligned view to the knocked one's, or back."""
        lens = np.array([[1 + self.zoom, 0, 0], [0, 1 + self.zoom, self.shift], [0, 0, 1]])
        matrix = view.matrix @ lens @ self.rotation @ np.linalg.inv(view.matrix)
        matrix = np.linalg.inv(matrix) if back else matrix
        if not points.size:
            return points
        return cv2.perspectiveTransform(points.reshape(1, -1, 2), matrix).reshape(points.shape)

    def apart(self, other: "Knock", view: Rig) -> float:
        """The RMS of the pixels, up or down, by which the two differ over the view."""
        shares = np.stack(np.meshgrid(*[np.linspace(0.1, 0.9, 5)] * 2), -1)
        points = shares * (view.width, view.height)
        gaps = self.moved(points, view) - other.moved(points, view)
        return float(np.sqrt(np.mean(gaps[..., 1] ** 2)))

    def described(self, view: Rig) -> str:
        drop = view.fy * (self.pitch + self.shift)
        place = f"{abs(drop):.1f} px {'low' if drop >= 0 else 'high'}"
        return f"roll {math.degrees(self.roll):+.2f}°, {place}, zoom {100 * self.zoom:+.2f} %"

    def included_in(self, camera: Calibration) -> Calibration:
        """The right camera's calibration, with a K and an R that rectify the knock away too."""
        camera = camera.with_lens()
        k = np.reshape(camera.k, (3, 3)).copy()
        k[1, 2] += self.shift * k[1, 1]
        k[:2, :2] *= 1 + self.zoom
        r = self.rotation.T @ np.reshape(camera.r, (3, 3))
        return replace(camera, k=tuple(k.ravel().tolist()), r=tuple(r.ravel().tolist()))


@dataclass(frozen=True)
class _Fit:
    knock: Knock
    misses: np.ndarray  # pixels, for each match
    cost: float


def fit_knock(matches: Matches, view: Rig) -> Knock | None:
    """None if the matches are too few, too close together, or are no knock."""
    if len(matches.left) < FEWEST_MATCHES:
        return None
    weights = matches.weights((view.width, view.height))
    fits = [_fit(matches, weights, view, keystone) for keystone in (False, True)]
    best = min(fits, key=lambda fit: fit.cost)
    agree = np.abs(best.misses) < AGREEING
    if agree.sum() < FEWEST_MATCHES or weights[agree].sum() < LEAST_SUPPORT:
        return None
    corners = np.percentile(matches.right[agree], (3, 97), axis=0) / (view.width, view.height)
    across, down = corners[1] - corners[0]
    roll, pitch, shift, zoom = best.knock
    amounts = np.abs((roll, (pitch + shift) * view.fy / view.height, zoom))
    if across < LEAST_WIDTH or across * down < LEAST_AREA or (amounts > MOST).any():
        return None
    return best.knock


def _fit(matches: Matches, weights: np.ndarray, view: Rig, keystone: bool) -> _Fit:
    """RANSAC on the linear model, then Gauss-Newton with Cauchy's weights on the exact one."""
    x, y = ((matches.right - (view.cx, view.cy)) / (view.fx, view.fy)).T
    slopes = view.fy * np.column_stack([x, 1 + keystone * y * y, y])  # by roll, drop and zoom
    chosen = np.random.default_rng(0).choice(len(x), (TRIALS, 3), p=weights)
    trials = (np.linalg.pinv(slopes[chosen]) @ matches.drops[chosen, None])[..., 0]
    costs = np.minimum((trials @ slopes.T - matches.drops) ** 2, AGREEING**2) @ weights
    amounts = trials[costs.argmin()].clip(-0.5, 0.5)
    # Where the features say little of zoom, as on a strip of seabed, it stays near none.
    prior = np.diag([0, 0, 0.02 * view.height])
    for _ in range(6):
        roll, drop, zoom = amounts.tolist()
        knock = Knock(roll, drop * keystone, drop * (not keystone), zoom)
        misses = knock.moved(matches.right, view, back=True)[:, 1] - matches.left[:, 1]
        trust = weights / (1 + (2 * misses / AGREEING) ** 2) * (np.abs(misses) < 3 * AGREEING)
        rows = np.vstack([slopes * np.sqrt(trust)[:, None], prior])
        wanted = np.concatenate([misses * np.sqrt(trust), -prior @ amounts])
        amounts = (amounts + np.linalg.lstsq(rows, wanted, rcond=None)[0]).clip(-0.5, 0.5)
    return _Fit(knock, misses, float(np.minimum(misses**2, AGREEING**2) @ weights))
