"""One frame's metric outputs, in the conventions of REP 117 and 118. Each is built on demand."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import cv2
import numpy as np

from linstereo_ros.camera.geometry import Rig
from linstereo_ros.settings import PipelineSettings

BAND_ROWS = 96  # so few rows' coordinates stay in the cache until they are interleaved


@dataclass(frozen=True)
class DepthFrame:
    rig: Rig
    settings: PipelineSettings
    measured: np.ndarray  # float32 disparity with Z = f t / d, and NaN where unknown
    confidence: np.ndarray
    # Gives the disparity's error bound in pixels, which costs nothing until it is wanted.
    find_error: Callable[[], np.ndarray] | None = field(default=None, repr=False, compare=False)

    @cached_property
    def metres(self) -> np.ndarray:
        """NaN where unknown, -Inf where too near, +Inf beyond the range."""
        depth = np.float32(self.rig.fx * self.rig.baseline) / self.measured
        if self.settings.max_range:
            depth[depth > self.settings.max_range] = np.inf
        if self.settings.min_range:
            depth[depth < self.settings.min_range] = -np.inf
        return depth

    def take_metres(self, dense: np.ndarray) -> None:
        """Fills `metres` from a device's depth at every pixel, known or not."""
        vars(self)["metres"] = 0 * self.measured + dense

    @cached_property
    def error_metres(self) -> np.ndarray:
        """What nine depths in ten are within, to first order. NaN where depth is not finite."""
        pixels = self.find_error() if self.find_error else np.float32(np.nan)
        return self._in_range(self.metres) * pixels / self.measured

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

    def cloud_shape(self, coloured: bool) -> tuple[int, int, int]:
        """Rows, columns, and 32-bit words to a point."""
        height, width = self.measured[:: self._step, :: self._step].shape
        place, colour = (3, 1) if self.settings.avoid_point_cloud_padding else (4, 4)
        return height, width, place + colour * coloured

    @property
    def colour_word(self) -> int:
        return self.cloud_shape(coloured=False)[2]

    @property
    def _step(self) -> int:
        return self.settings.cloud_decimation

    def points(self, colour: np.ndarray | None, out: np.ndarray | None = None) -> np.ndarray:
        """float32 of `cloud_shape`: x, y, z and packed colour. Padding in `out` is left alone."""
        rig, step = self.rig, self._step
        if out is None:
            out = np.zeros(self.cloud_shape(colour is not None), np.float32)
        depth = self._in_range(self.metres)[::step, ::step]
        across = ((np.arange(0, rig.width, step) - rig.cx) / rig.fx).astype(np.float32)
        down = ((np.arange(0, rig.height, step) - rig.cy) / rig.fy).astype(np.float32)[:, None]
        routes = [0, 0, 1, 1, 2, 2] + ([] if colour is None else [3, self.colour_word])
        for top in range(0, len(depth), BAND_ROWS):
            rows = slice(top, top + BAND_ROWS)
            z = np.ascontiguousarray(depth[rows])
            words = [z * across, z * down[rows], z]
            if colour is not None:
                words.append(_packed(colour[::step][rows], step).view(np.float32))
            cv2.mixChannels(words, [out[rows]], routes)
        return out


def _packed(colour: np.ndarray, step: int) -> np.ndarray:
    """Of every `step`th column. They are picked last, since NumPy copies 3-byte pixels slowly."""
    code = cv2.COLOR_GRAY2BGRA if colour.ndim == 2 else cv2.COLOR_RGB2BGRA
    return cv2.cvtColor(colour, code).view("<u4")[:, ::step, 0] & 0xFFFFFF
