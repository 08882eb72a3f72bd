"""Plain torch on a CPU; FP16 and CUDA graphs on a GPU."""

from collections.abc import Sequence

import torch
from torch import Tensor

from linstereo_ros.backends.runtime import Job, Runtime
from linstereo_ros.backends.stage import Graph, Stage


class TorchRuntime(Runtime):
    name, device_types = "torch", ("cpu", "cuda")

    def __init__(self, device: torch.device, threads: int) -> None:
        super().__init__(device, threads)
        self.half = torch.float16 if device.type == "cuda" else None
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def compiles(self, stage: Stage) -> bool:
        """DA3 copies from the host as it runs, which a CUDA graph cannot record."""
        is_foundation = (
            stage.name == "backbone" and stage.network.architecture.backbone != "compact"
        )
        return self.device.type == "cuda" and not is_foundation

    def compile(self, job: Job) -> Graph:
        buffers = [tensor.clone() for tensor in job.inputs]
        graph, stream = torch.cuda.CUDAGraph(), self._stream
        assert stream is not None, "only a GPU compiles"
        stream.wait_stream(torch.cuda.current_stream(self.device))
        with torch.no_grad(), torch.cuda.device(self.device):
            with torch.cuda.stream(stream):
                for _ in range(3):  # lets cuDNN choose, and puts the constants on the GPU
                    job.stage(*buffers)
            with torch.cuda.graph(graph, stream=stream, capture_error_mode="thread_local"):
                outputs = job.stage(*buffers)

        def replay(*inputs: Tensor) -> Sequence[Tensor]:
            for buffer, tensor in zip(buffers, inputs, strict=True):
                buffer.copy_(tensor)
            graph.replay()
            return outputs

        return replay
