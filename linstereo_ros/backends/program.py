"""One frame through the stages, timed, whichever runtime compiled them."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from linstereo_ros.backends.stages import Graph, Stage


@dataclass(frozen=True)
class Prediction:
    disparity: np.ndarray
    confidence: np.ndarray
    stage_ms: dict[str, float]
    counts: dict[str, int] = field(default_factory=dict)  # what the depth prior reports


class Stopwatch:
    """CUDA calls return before the work is done, so on a GPU the laps are events."""

    def __init__(self, device: torch.device) -> None:
        self._stream = torch.cuda.current_stream(device) if device.type == "cuda" else None
        self._marks: list[tuple[str, Any]] = []
        self.lap("")

    def lap(self, name: str) -> None:
        if self._stream is None:
            self._marks.append((name, time.perf_counter()))
        else:
            event = torch.cuda.Event(enable_timing=True)
            self._marks.append((name, self._stream.record_event(event)))

    def read(self) -> dict[str, float]:
        """Waits for the work, and gives each lap in milliseconds."""
        if self._stream is None:
            return {name: 1e3 * (b - a) for (_, a), (name, b) in pairwise(self._marks)}
        self._stream.synchronize()
        return {name: a.elapsed_time(b) for (_, a), (name, b) in pairwise(self._marks)}


class Program:
    """Runs pairs of one padded size. Stages without a compiled graph run in torch."""

    def __init__(
        self,
        stages: list[Stage],
        graphs: Mapping[str, Graph],
        size: tuple[int, int],
        device: torch.device,
    ) -> None:
        self.stages, self.graphs, self.device = stages, graphs, device
        pinned = device.type == "cuda"
        self._images = torch.empty(2, 1, *size, 3, dtype=torch.uint8, pin_memory=pinned)
        self._uploaded = self._images.to(device)
        self._downloaded = torch.empty(2, 1, 1, *size, pin_memory=pinned)
        self._stream = torch.cuda.Stream(device) if pinned else None

    def __call__(self, left: np.ndarray, right: np.ndarray, iterations: int) -> Prediction:
        started, (height, width) = time.perf_counter(), left.shape[:2]
        for buffer, image in zip(self._images.numpy()[:, 0], (left, right), strict=True):
            buffer[:height, :width] = image
            buffer[:height, width:] = image[:, -1:]
            buffer[height:] = buffer[height - 1]
        filling = time.perf_counter() - started
        if self._stream is None:
            results, stage_ms, counts = self._run(iterations)
        else:
            with torch.cuda.stream(self._stream):
                results, stage_ms, counts = self._run(iterations)
        finished = time.perf_counter()
        disparity, confidence = (t.numpy()[0, 0, :height, :width].copy() for t in results)
        stage_ms["backbone"] += 1e3 * filling
        stage_ms["upsample"] += 1e3 * (time.perf_counter() - finished)
        return Prediction(disparity, confidence, stage_ms, counts)

    @torch.no_grad()
    def _run(self, iterations: int) -> tuple[list[Tensor], dict[str, float], dict[str, int]]:
        """On a CPU torch copies nothing here: its threads would spin on the runtime's cores."""
        backbone, volumes, refine, upsample = self.stages
        watch, counts = Stopwatch(self.device), {}
        if self._stream is not None:
            self._uploaded.copy_(self._images, non_blocking=True)
        values = {"left": self._uploaded[0], "right": self._uploaded[1]}
        for stage in (backbone, volumes):
            values |= self._call(stage, values)
            watch.lap(stage.name)
        if prior := backbone.network.prior:
            values["cells"], inliers = prior(self._images[0], self._images[1], values["monocular"])
            counts = {"prior_inliers": inliers[0], "prior_fallback": int(prior.fails(inliers[0]))}
            watch.lap("prior")
        for iteration in range(1, iterations + 1):
            proposed, *hidden = self._call(refine, values).values()
            state = [refine.network.settle(values["cells"], proposed, iteration), *hidden]
            if self._stream is not None and iteration < iterations:
                state = [tensor.clone() for tensor in state]
            values |= zip(refine.state, state, strict=True)
        watch.lap(refine.name)
        results = list(self._call(upsample, values).values())
        if self._stream is not None:
            pairs = zip(self._downloaded, results, strict=True)
            results = [buffer.copy_(result, non_blocking=True) for buffer, result in pairs]
        watch.lap(upsample.name)
        return results, watch.read(), counts

    def _call(self, stage: Stage, values: dict[str, Tensor]) -> dict[str, Tensor]:
        results = self.graphs.get(stage.name, stage)(*(values[name] for name in stage.inputs))
        return dict(zip(stage.outputs, results, strict=True))
