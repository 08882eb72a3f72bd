"""The static mask, which hides the vehicle's own parts."""

import numpy as np

from linstereo_ros.camera.layout import left_part
from linstereo_ros.camera.remap import Remap, Size, size_of
from linstereo_ros.common.colour import grey
from linstereo_ros.faults import Fault


class Mask:
    """It is painted over the left image as it comes, and takes that image's remap."""

    def __init__(self, image: np.ndarray, name: str, layout: str) -> None:
        levels = grey(image)
        if not levels.any():
            raise Fault(
                "mask", f"The mask {name} is all black", "Paint white where depth is wanted"
            )
        self._white, self._layout = (levels > levels.max() // 2) * np.uint8(255), layout
        self._last: tuple[Remap, np.ndarray] | None = None

    def unmasked(self, size: Size, remap: Remap) -> np.ndarray:
        if self._last is None or self._last[0] is not remap:
            if (white := left_part(self._white, size, self._layout)) is None:
                seen = "The mask is {}x{}, another shape than the {}x{} images"
                seen = seen.format(*size_of(self._white), *size)
                raise Fault("mask", seen, "Paint the mask over a left image")
            self._last = remap, remap.apply(white) == 255
        return self._last[1]
