"""A flat port, after the Pinax model (Łuczyński, Pfingsthorn and Birk, 2017).

Behind a flat port the rays in the water cross the port's axis within a few millimetres of the
lens. A virtual pinhole there sees nearly what the camera does, at every range, so one map turns
the camera's image into the pinhole's. Given the port's distance and thickness, depth is also
corrected for where each ray really crosses.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np

from linstereo_ros.camera.geometry import Rig
from linstereo_ros.camera.remap import NOWHERE, Maps, grid

Axis = tuple[float, ...]  # a port's unit normal, in the rectified view's frame
GLASS = 1.5  # acrylic is 1.49 and crown glass 1.52


def _steepening(ratio: float, squared_slope: np.ndarray) -> np.ndarray:
    """Snell's law for tangents: a ray's slope in a medium over its slope in the water.

    `ratio` is the water's index over the medium's. NaN past the critical angle.
    """
    room = 1 - (ratio**2 - 1) * squared_slope
    return ratio / np.sqrt(np.where(room > 0.01, room, np.nan))


@dataclass(frozen=True)
class Port:
    index: float  # the water's
    distance: float = 0.0  # metres from the lens's centre to the glass
    thickness: float = 0.0
    shared: bool = False  # one window, parallel to the baseline; else each square to its lens
    gain: float = 1.0  # the virtual pinhole's focal length over the camera's

    def widest_gain(self, air: Rig) -> float:
        """The most that crops no edge of this view."""
        across = min(air.cx, air.width - 1 - air.cx) / air.fx
        down = min(air.cy, air.height - 1 - air.cy) / air.fy
        nearest_edge = max(min(across, down), 0)
        return math.sqrt(self.index**2 + (self.index**2 - 1) * nearest_edge**2)

    def virtual(self, air: Rig) -> Rig:
        return replace(air, fx=air.fx * self.gain, fy=air.fy * self.gain)

    def to_air(self, maps: Maps, air: Rig, normal: Axis) -> Maps:
        """From the virtual pinhole's pixels to those of the view that is rectified for air."""
        water = self.virtual(air)
        x, y = (maps[0] - water.cx) / water.fx, (maps[1] - water.cy) / water.fy
        along = x * normal[0] + y * normal[1] + normal[2]
        aside = x / along - normal[0], y / along - normal[1], 1 / along - normal[2]
        steeper = _steepening(self.index, aside[0] ** 2 + aside[1] ** 2 + aside[2] ** 2)
        x, y, z = (part + steeper * side for part, side in zip(normal, aside, strict=True))
        z = np.where((z > 0) & (along > 0), z, np.nan)
        x, y = (
            np.nan_to_num(place, nan=NOWHERE).astype(np.float32)
            for place in (air.fx * x / z + air.cx, air.fy * y / z + air.cy)
        )
        return x, y

    def from_the_lens(self, disparity: np.ndarray, rig: Rig, axes: tuple[Axis, Axis]) -> np.ndarray:
        """The disparity that gives depth from the lens, though the rays do not start there.

        Two rays that pass the lenses at sideways offsets have a baseline of their own.
        """
        if not (self.distance or self.thickness):
            return disparity
        ours, theirs, columns, rows = _offsets(self, rig, axes)
        theirs = cv2.remap(
            theirs, columns - disparity, rows, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE
        )
        return np.divide(disparity, np.subtract(ours, theirs, out=theirs), out=theirs)


@lru_cache(maxsize=1)
def _offsets(port: Port, rig: Rig, axes: tuple[Axis, Axis]) -> tuple[np.ndarray, ...]:
    """Each view's share of a pair of rays' baseline over the rig's, and the maps at infinity."""
    columns, rows = grid((rig.width, rig.height))
    shares = []
    for cx, axis in zip((rig.cx, rig.cx - rig.offset), axes, strict=True):
        x, y = (columns - cx) / rig.fx, (rows - rig.cy) / rig.fy
        squared_slope = (x * x + y * y + 1) / (x * axis[0] + y * axis[1] + axis[2]) ** 2 - 1
        air, glass = (_steepening(port.index / n, squared_slope) for n in (1, GLASS))
        crossing = port.distance * (1 - air) + port.thickness * (1 - glass)  # along the axis
        shares.append(((x * axis[2] - axis[0]) * crossing / rig.baseline).astype(np.float32))
    return 1 + shares[0], shares[1], columns - np.float32(rig.offset), rows
