"""One frame to the device, through the stages, and as much as is wanted of it back."""

import time
from collections.abc import Collection, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from linstereo_ros.backends.frame_input import FrameInput
from linstereo_ros.backends.sequence import run_stages
from linstereo_ros.backends.stage import Graph, Stage
from linstereo_ros.camera.remap import View
from linstereo_ros.model.frame.options import Geometry, Options, packed
from linstereo_ros.model.frame.plane_fit import CELL
from linstereo_ros.model.frame.quality import quality_of
from linstereo_ros.settings import MatcherSettings


@dataclass(frozen=True)
class Request:
    settings: MatcherSettings
    wanted: Collection[str] = ("confidence", "error", "plane_cells")  # `metres` is the other
    geometry: Geometry = Geometry()
    iterations: int | None = None  # in place of the settings'


@dataclass(frozen=True)
class Prediction:
    """Its arrays are its own, so the next frame may run while it is being finished."""

    disparity: np.ndarray
    levels: np.ndarray  # int16, as the stage `mask` describes them
    extras: dict[str, np.ndarray]  # those of the wanted that this model and these settings give
    finite: bool
    stage_ms: dict[str, float]
    counts: dict[str, int] = field(default_factory=dict)  # what the depth prior reports


class Stopwatch:
    """CUDA calls return before the work is done, so on a GPU the laps are events."""

    def __init__(self, stream: torch.cuda.Stream | None) -> None:
        self._stream = stream
        self._marks: list[tuple[str, Any]] = []
        self.lap("")

    def lap(self, name: str) -> None:
        if self._stream is None:
            self._marks.append((name, time.perf_counter()))
        else:
            event = torch.cuda.Event(enable_timing=True)
            self._marks.append((name, self._stream.record_event(event)))

    def read(self) -> dict[str, float]:
        """Waits for the work, and gives the milliseconds of all the laps of each name."""
        if self._stream is not None:
            self._marks[-1][1].synchronize()
        laps: dict[str, float] = {}
        for (_, a), (name, b) in pairwise(self._marks):
            ms = 1e3 * (b - a) if self._stream is None else a.elapsed_time(b)
            laps[name] = laps.get(name, 0) + ms
        return laps


class Program:
    """Runs pairs of one padded size, on a GPU's stream if it is given one."""

    def __init__(
        self, stages: list[Stage], graphs: Mapping[str, Graph], stream: torch.cuda.Stream | None
    ) -> None:
        self.stages, self.graphs, self._stream = stages, graphs, stream
        self.shape, self._device = (
            stages[0].shape,
            stream.device if stream is not None else torch.device("cpu"),
        )
        self._input = FrameInput(self.shape.size, self._device)
        self._options = torch.empty(len(Options._fields), pin_memory=stream is not None)
        self._downloads: dict[str, Tensor] = {}

    def __call__(self, left: View, right: View, request: Request) -> Prediction:
        started, (height, width) = time.perf_counter(), left.shape[:2]
        self._options.numpy()[:] = packed(left.shape, request.settings, request.geometry)
        with nullcontext() if self._stream is None else torch.cuda.stream(self._stream):
            images, filling = self._input(left, right), time.perf_counter() - started
            results, stage_ms, counts = self._run(images, request)
        finished, finite = time.perf_counter(), bool(np.isfinite(results.pop("total")).all())

        def cropped(name: str) -> np.ndarray:
            if name == "plane_cells":
                return results.pop(name)[:, : height // CELL, : width // CELL]
            return results.pop(name)[0, 0, :height, :width]

        with np.errstate(invalid="ignore"):
            disparity, levels = cropped("dense").copy(), cropped("levels").astype(np.int16)
        extras = {name: cropped(name).copy() for name in list(results)}
        stage_ms["backbone"] += 1e3 * filling
        stage_ms["upsample"] += 1e3 * (time.perf_counter() - finished)
        return Prediction(disparity, levels, extras, finite, stage_ms, counts)

    @torch.no_grad()
    def _run(
        self, images: Tensor, request: Request
    ) -> tuple[dict[str, np.ndarray], dict[str, float], dict[str, int]]:
        """On a CPU torch copies nothing here: its threads would spin on the runtime's cores."""
        watch, settings = Stopwatch(self._stream), request.settings
        options = self._options.to(self._device, non_blocking=True)
        values = {"left": images[0], "right": images[1], "options": options}
        counts: dict[str, int] = {}
        iterations = (
            quality_of(settings).iterations if request.iterations is None else request.iterations
        )
        for part in run_stages(
            self.stages, self.graphs, values, iterations, settings.plane_fit, counts
        ):
            watch.lap(part)
        names = [name for name in ("dense", "levels", "total", *request.wanted) if name in values]
        results = {name: self._downloaded(name, values[name]).numpy() for name in names}
        watch.lap("upsample")
        return results, watch.read(), counts

    def _downloaded(self, name: str, tensor: Tensor) -> Tensor:
        if self._stream is None:
            return tensor
        if name not in self._downloads:
            self._downloads[name] = torch.empty(tensor.shape, dtype=tensor.dtype, pin_memory=True)
        return self._downloads[name].copy_(tensor, non_blocking=True)
