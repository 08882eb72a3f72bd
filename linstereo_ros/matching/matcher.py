"""From a rectified pair to disparity, confidence and a mask."""

import os
import time
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from linstereo_ros.backends.program import Prediction, Request
from linstereo_ros.backends.runner import Runner
from linstereo_ros.camera.remap import Remapped, View
from linstereo_ros.common.colour import grey
from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.faults import Fault
from linstereo_ros.matching.blanks import UNSURE
from linstereo_ros.matching.filters import in_large_regions
from linstereo_ros.matching.planes import continue_walls
from linstereo_ros.model.frame.error_bound import error_from_confidence
from linstereo_ros.model.frame.options import Geometry
from linstereo_ros.settings import MatcherSettings, check_size

EVERYTHING = ("guesses", "confidence", "error", "metres")


@dataclass(frozen=True)
class StereoResult:
    disparity: np.ndarray  # float32 HxW, x_left - x_right in input pixels, dense and finite
    confidence: np.ndarray  # float32 HxW, 0..1
    valid: np.ndarray  # bool HxW
    stage_ms: dict[str, float]
    counts: dict[str, int]  # the depth prior's inliers and fall-back, for a model that has one
    learned_error: np.ndarray | None = field(default=None, repr=False)
    zoom: float = field(default=1.0, repr=False)  # the scale at which the network saw the images
    metres: np.ndarray | None = field(default=None, repr=False)  # at every pixel, valid or not

    @cached_property
    def error(self) -> np.ndarray:
        """float32 HxW: the error in pixels that nine valid pixels in ten stay within."""
        if self.learned_error is None:
            return error_from_confidence(self.confidence, self.zoom)
        return self.learned_error


class StereoMatcher:
    """`StereoMatcher(iterations=2)(left, right)`. The options are the fields of MatcherSettings.

    The first pair of each size compiles the network. With `background`, torch serves until that
    is done. One matcher serves one thread at a time.
    """

    def __init__(self, *, background: bool = False, **options: Any) -> None:
        given = {name: _plain(value) for name, value in options.items() if value is not None}
        self.settings = from_mapping(MatcherSettings, given)
        self.runner = Runner(self.settings, background)

    @property
    def backend(self) -> str:
        return self.runner.serving

    @property
    def device(self) -> str:
        return str(self.runner.device)

    @property
    def description(self) -> dict[str, str]:
        """The weights file, and what ran the last frame."""
        model, precision = str(self.runner.path), self.runner.precision
        return {
            "model": model,
            "backend": self.backend,
            "device": self.device,
            "precision": precision,
        }

    @property
    def notices(self) -> list[Fault]:
        """Why the chosen back end did not run the last frame, if it did not."""
        return self.runner.notices

    def __call__(
        self, left: np.ndarray, right: np.ndarray, settings: MatcherSettings | None = None
    ) -> StereoResult:
        """Takes uint8 arrays, HxWx3 RGB or HxW grey. `settings` gives this pair's live settings."""
        return self.start(left, right, settings)()

    def start(
        self,
        left: View,
        right: View,
        settings: MatcherSettings | None = None,
        wanted: Collection[str] = EVERYTHING,
        geometry: Geometry | None = None,
    ) -> Callable[[], StereoResult]:
        """Does the device's part. What it returns does the host's, on any thread.

        What is not `wanted` may stay on the device: "confidence", "error", and "metres", which
        needs a geometry. Without "guesses", the disparity is good only where it is valid.
        """
        settings = settings or self.settings
        left, right = _checked(left, "left image"), _checked(right, "right image")
        require_equal_sizes(left, right)
        if left.shape != right.shape:  # colour in one view has nothing to match in the other
            left, right = _grey(left), _grey(right)
        first = self.runner.network.architecture.generation == 1
        extras = {"confidence", "error", *["metres"] * bool(geometry)}.intersection(wanted)
        if first:
            extras |= {"confidence", *["plane_cells"] * ("guesses" in wanted)}
        found = self.runner(left, right, Request(settings, extras, geometry or Geometry()))
        if not found.finite:
            seen = f"The {self.backend} back end returned values that are not finite"
            raise Fault("back end", seen, "Set precision to fp32")
        return partial(
            _finished, found, settings, first, self.runner.shape_for(left.shape, settings).zoom
        )


def _finished(
    found: Prediction, settings: MatcherSettings, first: bool, zoom: float
) -> StereoResult:
    """A model of the `first` generation gets the rules that it was released with."""
    started, disparity, extras = time.perf_counter(), found.disparity, found.extras
    confidence = extras.get("confidence", np.zeros((0, 0), np.float32))
    valid = in_large_regions(found.levels, confidence if first else None, settings)
    if "plane_cells" in extras:
        continue_walls(extras["plane_cells"], disparity, (confidence < UNSURE) & ~valid)
    stage_ms = found.stage_ms | {"mask": 1e3 * (time.perf_counter() - started)}
    error = extras.get("error")
    return StereoResult(
        disparity, confidence, valid, stage_ms, found.counts, error, zoom, extras.get("metres")
    )


def require_equal_sizes(left: View, right: View) -> None:
    if left.shape[:2] != right.shape[:2]:
        sizes = [f"{image.shape[1]}x{image.shape[0]}" for image in (left, right)]
        seen = f"The images differ in size: the left is {sizes[0]} and the right {sizes[1]}"
        raise Fault("bad image", seen, "Give both cameras the same resolution")


def _plain(value: Any) -> Any:
    """Paths, NumPy numbers and torch devices stand for their text or value."""
    if isinstance(value, np.generic):
        return value.item()
    return str(value) if isinstance(value, os.PathLike) or hasattr(value, "type") else value


def _grey(view: View) -> View:
    return replace(view, image=grey(view.image)) if isinstance(view, Remapped) else grey(view)


def _checked(image: View, name: str) -> View:
    if isinstance(image, Remapped):
        return replace(image, image=np.asarray(_checked(image.image, name)))
    image = np.asarray(image)
    if image.dtype != np.uint8 or image.ndim < 2 or image.shape[2:] not in ((), (1,), (3,)):
        seen = f"The {name} is {image.dtype} with shape {image.shape}"
        raise Fault("bad image", seen, "Give uint8, HxWx3 RGB or HxW grey")
    check_size(image.shape[1], image.shape[0], name)
    return np.ascontiguousarray(image[..., 0] if image.shape[2:] == (1,) else image)
