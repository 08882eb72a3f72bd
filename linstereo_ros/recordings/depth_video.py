"""The image beside its depth, on one scale with a legend, as H.264 that browsers play."""

from contextlib import ExitStack
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np

from linstereo_ros.io.pictures import WHITE, colour_map

WIDTHS, MOST_HEIGHT = (320, 1440), 1440  # of each half, in pixels
RATES = (2, 60)  # frames a second
FONT = cv2.FONT_HERSHEY_SIMPLEX


@dataclass(frozen=True)
class ColourScale:
    """Logarithmic, so that near things keep their detail. Near is red."""

    low: float
    high: float
    metric: bool = True  # or else it is disparity

    @classmethod
    def fitting(cls, samples: list[np.ndarray], metric: bool) -> "ColourScale":
        known = [found for values in samples if (found := values[np.isfinite(values)]).size > 20]
        if not known:
            return cls(0.3, 10) if metric else cls(1, 192, False)
        spans = np.array([np.percentile(values, (1, 98)) for values in known])
        low, high = spans[:, 0].min() / 1.1, spans[:, 1].max() * 1.1
        low, high = (low, min(high, 30 * low)) if metric else (max(low, high / 30), high)
        return cls(float(f"{low:.2g}"), float(f"{high:.2g}"), metric)

    def __str__(self) -> str:
        return f"{self.low:g} to {self.high:g} {'m' if self.metric else 'px'}"

    def colours(self, values: np.ndarray) -> np.ndarray:
        ends = np.log([self.high, self.low] if self.metric else [self.low, self.high])
        return colour_map(np.log(values), *ends)

    def legend(self, width: int, height: int) -> np.ndarray:
        legend, size = np.zeros((height, width, 3), np.uint8), height / 90
        legend[2 : height * 2 // 5] = self.colours(np.geomspace(self.low, self.high, width)[None])
        for share in np.linspace(0, 1, 5):
            value = self.low * (self.high / self.low) ** share
            text, x = f"{value:.3g} {'m' if self.metric else 'px'}", round(share * (width - 1))
            room = width - 4 - cv2.getTextSize(text, FONT, size, 1)[0][0]
            cv2.line(legend, (x, height // 4), (x, height // 2), WHITE)
            _print(legend, text, 2 + round(share * room), 0.87)
        return legend


def _print(band: np.ndarray, text: str, x: int, down: float) -> None:
    height = len(band)
    place = x, round(down * height)
    cv2.putText(band, text, place, FONT, height / 90, WHITE, 1 + height // 70, cv2.LINE_AA)


class DepthVideo(ExitStack):
    """The first frame makes the file. However the block ends, it is closed so that it opens."""

    def __init__(self, path: Path, scale: ColourScale, rate: float) -> None:
        super().__init__()
        self.path, self.scale, self._rate = path, scale, min(max(rate, RATES[0]), RATES[1])
        self._frames = 0

    def _open(self, width: int, height: int) -> None:
        zoom = min(min(max(width, WIDTHS[0]), WIDTHS[1]) / width, MOST_HEIGHT / height)
        self._size = width, height = tuple(2 * max(round(n * zoom / 2), 1) for n in (width, height))
        self._legend = self.scale.legend(width, 2 * max(width // 28, 16))
        path, options = str(self.path.absolute()), {"movflags": "+faststart"}
        self._container = self.enter_context(av.open(path, "w", "mp4", options=options))
        rate = Fraction(self._rate).limit_denominator(1001)
        self._stream: Any = self._container.add_stream(
            "libx264", rate, {"preset": "veryfast", "crf": "20"}
        )
        encoder = self._stream.codec_context
        encoder.width, encoder.height = 2 * width, height + len(self._legend)
        encoder.pix_fmt = "yuv420p"
        encoder.colorspace = 6  # BT.601, which PyAV converts to
        self.callback(lambda: self._container.mux(self._stream.encode(None)))

    def add(self, image: np.ndarray, values: np.ndarray, caption: str) -> None:
        """`image` is RGB, and `values` are metres or disparities, not finite where unknown."""
        if not self._frames:
            self._open(*image.shape[1::-1])
        band = np.zeros_like(self._legend)
        _print(band, caption, 4, 0.4)
        what = "Depth in metres" if self.scale.metric else "Disparity: no calibration"
        _print(band, f"{what}. Black: unknown", 4, 0.87)
        left = cv2.resize(image, self._size, interpolation=cv2.INTER_AREA)
        right = cv2.resize(self.scale.colours(values), self._size, interpolation=cv2.INTER_AREA)
        picture = np.vstack([np.hstack([left, right]), np.hstack([band, self._legend])])
        frame = av.VideoFrame.from_ndarray(picture, "rgb24")
        frame.pts, self._frames = self._frames, self._frames + 1
        self._container.mux(self._stream.encode(frame))
