"""The one interface behind which every back end stands."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from linstereo_ros.backends.cache import cached
from linstereo_ros.backends.export import to_onnx
from linstereo_ros.backends.stage import Graph, Stage


@dataclass(frozen=True)
class Job:
    """A stage to compile, with example tensors."""

    stage: Stage
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor]
    weights: str  # their digest
    rebuild: bool = False  # ignore the cache
    int8: bool = False  # in the layers that have ranges

    @property
    def key(self) -> tuple[object, ...]:
        shapes = [(tuple(t.shape), t.dtype) for t in (*self.inputs, *self.outputs)]
        stage = self.stage
        return self.weights, stage.network.architecture, stage.shape, shapes, stage.half_type

    def onnx(self) -> bytes:
        name = f"{self.stage.name}.onnx"
        return cached(name, self.key, lambda: to_onnx(self.stage, self.inputs), self.rebuild)


class Runtime:
    """Constructing one raises ImportError if it is not installed."""

    name: str
    device_types: tuple[str, ...]
    half: torch.dtype | None = None  # the 16-bit type that it is fast in on this machine
    int8 = False  # whether it is fast in 8-bit integers

    def __init__(self, device: torch.device, threads: int) -> None:
        self.device, self.threads = device, threads

    def compiles(self, stage: Stage) -> bool:
        """A foundation model's decoder stays in torch."""
        in_decoder = stage.in_network and stage.name != "backbone"
        return not in_decoder or stage.network.architecture.backbone == "compact"

    def compile(self, job: Job) -> Graph:
        raise NotImplementedError
