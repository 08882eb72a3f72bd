"""One frame's metric outputs, in the conventions of REP 117 and 118. Each is built on demand."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from linstereo_ros.geometry import Rig
from linstereo_ros.settings import PipelineSettings


@dataclass(frozen=True)
class DepthFrame:
    rig: Rig
    settings: PipelineSettings
    measured: np.ndarray  # float32 disparity with Z = f t / d, and NaN where unknown
    confidence: np.ndarray

    @cached_property
    def metres(self) -> np.ndarray:
        """NaN where unknown, -Inf where too near, +Inf beyond the range."""
        depth = np.float32(self.rig.fx * self.rig.baseline) / self.measured
        if self.settings.max_range:
            depth[depth > self.settings.max_range] = np.inf
        if self.settings.min_range:
            depth[depth < self.settings.min_range] = -np.inf
        return depth

    def _in_range(self, values: np.ndarray) -> np.ndarray:
        """The values, and NaN outside the range limits too."""
        if self.settings.min_range or self.settings.max_range:
            return np.where(np.isfinite(self.metres), values, np.float32(np.nan))
        return values

    @property
    def disparity(self) -> np.ndarray:
        """-1 wherever the depth is not finite."""
        return np.fmax(self._in_range(self.measured), np.float32(-1))

    @property
    def max_disparity(self) -> float:
        return self.settings.max_disparity - self.rig.shift - self.rig.offset

    @property
    def millimetres(self) -> np.ndarray:
        """0 where the depth is not finite or does not fit."""
        depth = np.rint(self.metres * 1000)
        return np.where((depth > 0) & (depth <= 65535), depth, 0).astype(np.uint16)

    @property
    def valid_share(self) -> float:
        return float(np.isfinite(self.measured[::4, ::4]).mean())

    def points(self, colour: np.ndarray | None) -> np.ndarray:
        """float32 [H, W, words]: x, y, z, then padding and packed colour as the settings ask."""
        rig, step = self.rig, self.settings.cloud_decimation
        z = self._in_range(self.metres)[::step, ::step]
        x = z * ((np.arange(0, rig.width, step) - rig.cx) / rig.fx).astype(np.float32)
        y = z * ((np.arange(0, rig.height, step) - rig.cy) / rig.fy).astype(np.float32)[:, None]
        padding = [] if self.settings.avoid_point_cloud_padding else [np.zeros_like(z)]
        words = [x, y, z, *padding]
        if colour is not None:
            code = cv2.COLOR_GRAY2BGRA if colour.ndim == 2 else cv2.COLOR_RGB2BGRA
            packed = cv2.cvtColor(colour[::step, ::step], code).view("<u4")[..., 0]
            packed &= 0xFFFFFF
            words += [packed.view(np.float32), *padding * 3]
        return cv2.merge(words)
