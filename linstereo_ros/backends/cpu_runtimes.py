"""OpenVINO and ONNX Runtime. Both work in the torch tensors' own memory, without telemetry."""

import os
import platform
import sys
from collections.abc import Sequence
from functools import cache
from itertools import cycle
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from linstereo_ros.backends.opencv_stages import opencv_graph
from linstereo_ros.backends.runtime import Job, Runtime
from linstereo_ros.backends.stage import Graph


@cache
def _openvino_and_core() -> tuple[ModuleType, Any]:
    """One Core serves the process, and is never freed.

    Each Core replaces its thread's signal stack. Freeing two out of order, or one on another
    thread, leaves that stack unmapped, and the next Ctrl-C is a segmentation fault.
    """
    # Importing openvino sends a usage event, unless this package cannot be imported.
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino, openvino.Core()


class _CpuRuntime(Runtime):
    device_types = ("cpu",)

    def compile(self, job: Job) -> Graph:
        return opencv_graph(job.stage) or self._compile(job)

    def _compile(self, job: Job) -> Graph:
        raise NotImplementedError


class OpenVino(_CpuRuntime):
    name = "openvino"
    int8 = platform.machine().lower() in ("x86_64", "amd64")

    def __init__(self, device: torch.device, threads: int) -> None:
        super().__init__(device, threads)
        self._openvino, self._core = _openvino_and_core()
        if "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            self.half = torch.bfloat16

    def _compile(self, job: Job) -> Graph:
        from linstereo_ros.backends import openvino_graph as rewrite

        model = self._core.read_model(job.onnx())
        rewrite.separate_constants(model)
        rewrite.pool_by_convolving(model)
        rewrite.transpose_to_planes(model)
        if job.int8:
            rewrite.quantise(model, job.stage.network.ranges)
        sources = [job.stage.inputs.index(name) for name in rewrite.separate_readers(model)]
        options = {
            # Keeps the graph's own types. OpenVINO's bf16 mode would round the disparities too.
            "EXECUTION_MODE_HINT": "ACCURACY",
            # Its fused kernels save conversions to and from bf16. Without those they do not pay.
            "SNIPPETS_MODE": "ENABLE" if self.half and job.stage.half_type else "DISABLE",
            "ENABLE_CPU_PINNING": False,
            "INFERENCE_NUM_THREADS": self.threads,
        }
        compiled = self._core.compile_model(model, "CPU", options)
        request, buffers = compiled.create_infer_request(), [job.outputs]
        if job.stage.name == "refine":  # it reads its last results while it writes the next
            buffers.append([torch.empty_like(tensor) for tensor in job.outputs])
        turns = cycle(buffers)
        ports = [*compiled.inputs, *compiled.outputs]
        bound: dict[int, Tensor] = {}

        def run(*inputs: Tensor) -> Sequence[Tensor]:
            dense, outputs = [tensor.contiguous() for tensor in inputs], next(turns)
            for index, tensor in enumerate([*(dense[source] for source in sources), *outputs]):
                if bound.get(index) is not tensor:  # most are the same buffers in every frame
                    request.set_tensor(ports[index], self._shared(tensor))
                    bound[index] = tensor
            request.infer(share_outputs=True)
            return outputs

        run(*job.inputs)  # until then, OpenVINO holds on to memory that compiling took
        return run

    def _shared(self, tensor: Tensor) -> Any:
        ov = self._openvino
        if tensor.dtype == torch.bfloat16:  # which NumPy lacks
            return ov.Tensor(tensor.view(torch.float16).numpy(), list(tensor.shape), ov.Type.bf16)
        return ov.Tensor(tensor.numpy(), shared_memory=True)


class OnnxRuntime(_CpuRuntime):
    name = "onnxruntime"

    def __init__(self, device: torch.device, threads: int) -> None:
        super().__init__(device, threads)
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        self._onnxruntime = onnxruntime

    def _compile(self, job: Job) -> Graph:
        options = self._onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = self.threads, 3
        # Each stage has its own threads, which must not spin while the next stage runs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        session = self._onnxruntime.InferenceSession(job.onnx(), options, ["CPUExecutionProvider"])
        read = {entry.name: job.stage.inputs.index(entry.name) for entry in session.get_inputs()}

        def run(*inputs: Tensor) -> Sequence[Tensor]:
            feed = {name: inputs[index].numpy() for name, index in read.items()}
            return [torch.from_numpy(array) for array in session.run(None, feed)]

        return run
