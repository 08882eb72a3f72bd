"""A training step is thousands of small kernels. A GPU would wait for Python to launch them."""

from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor

Work = Callable[..., Tensor | None]
Launch = Callable[..., Any]  # a key, the work, and its tensors


def directly(key: Hashable, work: Work, *inputs: Tensor) -> Tensor | None:
    return work(*inputs)


class Replays:
    """Does work once, and replays it as a CUDA graph whenever its key and sizes come again.

    So the key must hold all that the work depends on, but for the contents of tensors.
    """

    def __init__(self, device: torch.device) -> None:
        self._stream, self._pool = torch.cuda.Stream(device), torch.cuda.graph_pool_handle()
        self._buffers: dict[Hashable, list[Tensor]] = {}
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, Tensor | None]] = {}

    def __call__(self, key: Hashable, work: Work, *inputs: Tensor) -> Tensor | None:
        sizes = tuple((x.shape, x.dtype) for x in inputs)
        if sizes not in self._buffers:
            self._buffers[sizes] = [torch.empty_like(x) for x in inputs]
        for buffer, x in zip(self._buffers[sizes], inputs, strict=True):
            buffer.copy_(x)
        if (key, sizes) not in self._graphs:
            return self._record((key, sizes), work, self._buffers[sizes])
        graph, output = self._graphs[key, sizes]
        graph.replay()
        return None if output is None else output.clone()  # the graphs share their memory

    def _record(self, key: Hashable, work: Work, inputs: list[Tensor]) -> Tensor | None:
        graph, stream = torch.cuda.CUDAGraph(), self._stream
        stream.wait_stream(torch.cuda.current_stream(stream.device))
        with torch.cuda.stream(stream):
            result = work(*inputs)  # recording runs nothing
            with torch.cuda.graph(graph, self._pool, stream, capture_error_mode="thread_local"):
                self._graphs[key] = graph, work(*inputs)
        return result
