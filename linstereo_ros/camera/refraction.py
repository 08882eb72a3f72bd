"""A flat port, by the Pinax model (Łuczyński, Pfingsthorn and Birk, 2017).

Behind a flat port the rays in the water cross the port's axis within a few millimetres of one
point. A virtual pinhole there sees nearly what the camera does, at every range, so one map turns
the camera's image into the pinhole's.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from linstereo_ros.camera.geometry import Rig
from linstereo_ros.camera.remap import NOWHERE, Maps

GLASS = 1.5  # acrylic is 1.49 and crown glass 1.52
EXACT_AT = 5.0  # metres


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

    def to_air(self, maps: Maps, air: Rig, axis: np.ndarray) -> Maps:
        """From the virtual pinhole's pixels to those of the view that is rectified for air.

        `axis` is the port's unit normal, in the rectified view's frame.
        """
        water = self.virtual(air)
        x, y = (maps[0] - water.cx) / water.fx, (maps[1] - water.cy) / water.fy
        along = x * axis[0] + y * axis[1] + axis[2]
        aside = [ray / along - part for ray, part in zip((x, y, 1), axis, strict=True)]
        slope = np.sqrt(sum(part**2 for part in aside)).clip(1e-9)
        steeper = np.interp(slope, *self._slopes(), right=np.nan) / slope
        x, y, z = (part + steeper * side for part, side in zip(axis, aside, strict=True))
        z = np.where((z > 0) & (along > 0), z, np.nan)
        x, y = (
            np.nan_to_num(place, nan=NOWHERE).astype(np.float32)
            for place in (air.fx * x / z + air.cx, air.fy * y / z + air.cy)
        )
        return x, y

    def _slopes(self) -> tuple[np.ndarray, np.ndarray]:
        """Rays traced out to EXACT_AT: their slopes from the virtual pinhole, and in the air."""
        sines = np.sin(np.radians(np.linspace(0, 85, 4000)))
        air, glass, water = (np.tan(np.arcsin(sines / n)) for n in (1, GLASS, self.index))
        reach = self.distance * air + self.thickness * glass + EXACT_AT * water
        behind_the_glass = self.index * (self.distance + self.thickness / GLASS)
        return reach / (EXACT_AT + behind_the_glass), air
