"""One view's way from the camera's pixels to the matcher's, as a single resampling."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

Size = tuple[int, int]  # width, height
Maps = tuple[np.ndarray, np.ndarray]  # float32 HxW each: the x and the y to read at each pixel
NOWHERE = -1000.0  # in a map: the camera does not see this pixel
FLOAT_IS_FASTER = int(cv2.__version__.split(".")[0]) >= 5  # than maps in 32nds of a pixel


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if size_of(image) == size:
        return image
    method = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(image, size, interpolation=method)


def grid(size: Size) -> Maps:
    """The maps that move nothing."""
    x, y = np.meshgrid(*(np.arange(length, dtype=np.float32) for length in size))
    return x, y


def inside(maps: Maps, size: Size) -> np.ndarray:
    x, y = maps
    return (x >= -0.5) & (x <= size[0] - 0.5) & (y >= -0.5) & (y <= size[1] - 0.5)


def rescaled(maps: Maps, size: Size, to: Size) -> Maps:
    """The same places, in a resized image."""
    x, y = ((m + 0.5) * (new / old) - 0.5 for m, old, new in zip(maps, size, to, strict=True))
    return x, y


def chained(first: Maps, second: Maps) -> Maps:
    """`second`, read at the places that `first` gives."""
    x, y = (cv2.remap(m, *first, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for m in second)
    x[~inside(first, size_of(second[0]))] = NOWHERE
    return x, y


@dataclass(frozen=True, eq=False)
class Remap:
    """An image is resized by area to `source`, if it is not that size, and read at `maps`.

    Without maps there is nothing to correct, and the resizing is all. Black is what is not seen.
    """

    source: Size
    maps: Maps | None = None

    @classmethod
    def within(cls, maps: Maps, source: Size) -> "Remap":
        """Each place is either wholly in the image or nowhere, so that black blends with none."""
        seen = inside(maps, source)
        x, y = (
            np.where(seen, m.clip(0, length - 1), np.float32(NOWHERE))
            for m, length in zip(maps, source, strict=True)
        )
        return cls(source, (x, y))

    def apply(self, image: np.ndarray) -> np.ndarray:
        image = resized(image, self.source)
        if self.maps is None:
            return image
        if not FLOAT_IS_FASTER:
            return cv2.remap(image, *self._fixed_point, cv2.INTER_LINEAR)
        if image.shape[2:] != (3,):
            return cv2.remap(image, *self.maps, cv2.INTER_LINEAR)
        # Four channels and two conversions take under half the time of three.
        wide = cv2.remap(cv2.cvtColor(image, cv2.COLOR_RGB2RGBA), *self.maps, cv2.INTER_LINEAR)
        return cv2.cvtColor(wide, cv2.COLOR_RGBA2RGB)

    @cached_property
    def _fixed_point(self) -> tuple[np.ndarray, np.ndarray]:
        assert self.maps
        return cv2.convertMaps(*self.maps, cv2.CV_16SC2)

    @cached_property
    def seen(self) -> np.ndarray | None:
        """Which pixels the camera sees. None if it is all of them."""
        seen = None if self.maps is None else self.maps[0] >= 0
        return None if seen is None or seen.all() else seen


@dataclass(frozen=True, eq=False)
class Remapped:
    """An image that a GPU will remap. The host does so too only if it needs the result."""

    image: np.ndarray
    remap: Remap
    margins: tuple[int, int] = (0, 0)  # black columns before and after

    @property
    def shape(self) -> tuple[int, ...]:
        assert self.remap.maps
        height, width = self.remap.maps[0].shape
        return height, width + sum(self.margins), *self.image.shape[2:]

    @cached_property
    def array(self) -> np.ndarray:
        return widened(self.remap.apply(self.image), *self.margins)


View = np.ndarray | Remapped  # uint8, grey or RGB


def widened(image: np.ndarray, before: int, after: int) -> np.ndarray:
    if not (before or after):
        return image
    return cv2.copyMakeBorder(image, 0, 0, before, after, cv2.BORDER_CONSTANT)
