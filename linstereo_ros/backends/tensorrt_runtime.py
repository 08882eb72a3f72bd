"""Native TensorRT, through the calls that versions 8.6, 10 and 11 have in common."""

from collections.abc import Sequence
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from linstereo_ros.backends.cache import cached
from linstereo_ros.backends.runtime import Job, Runtime
from linstereo_ros.backends.stage import Graph, Stage
from linstereo_ros.faults import Fault, first_line

WORKSPACE = 2**30  # bytes. The default is all memory, which a Jetson shares with its host.


@cache
def library() -> tuple[ModuleType, Any]:
    """TensorRT, or else TensorRT for RTX; and the one logger that a process may give it."""
    rtx_only = find_spec("tensorrt") is None and find_spec("tensorrt_rtx") is not None
    trt = import_module("tensorrt_rtx" if rtx_only else "tensorrt")
    return trt, trt.Logger(trt.Logger.ERROR)


def build_engine(onnx: bytes, half: bool = True) -> bytes:
    """The file's own types decide the precision, so that its FP32 parts stay in FP32."""
    trt, logger = library()
    builder = trt.Builder(logger)
    known = trt.NetworkDefinitionCreationFlag.__members__
    flags = [known[name] for name in ("EXPLICIT_BATCH", "STRONGLY_TYPED") if name in known]
    network = builder.create_network(sum(1 << int(flag) for flag in flags))
    parser, config = trt.OnnxParser(network, logger), builder.create_builder_config()
    config.set_memory_pool_limit(trt.MemoryPoolType.WORKSPACE, WORKSPACE)
    if "TF32" in trt.BuilderFlag.__members__:  # it would round FP32 products to 10 bits
        config.clear_flag(trt.BuilderFlag.TF32)
    if not parser.parse(onnx):
        raise Fault(
            "back end", f"TensorRT cannot read the graph: {first_line(parser.get_error(0))}"
        )
    if "STRONGLY_TYPED" not in known and half:  # 8.6 takes its orders layer by layer
        config.set_flag(trt.BuilderFlag.FP16)
        config.set_flag(trt.BuilderFlag.PREFER_PRECISION_CONSTRAINTS)
        for layer in (network.get_layer(index) for index in range(network.num_layers)):
            moves_data = layer.type in (trt.LayerType.CONSTANT, trt.LayerType.CAST)
            if not moves_data and layer.get_output(0).dtype == trt.float32:
                layer.precision = trt.float32
    engine = builder.build_serialized_network(network, config)
    if engine is None:
        cure = "See its message above; if memory ran out, lower scale"
        raise Fault("back end", "TensorRT could not build an engine", cure)
    return bytes(engine)


class TensorRt(Runtime):
    name, device_types, half = "tensorrt", ("cuda",), torch.float16

    def __init__(self, device: torch.device, threads: int) -> None:
        super().__init__(device, threads)
        self._trt, self._logger = library()

    def engine(self, job: Job) -> bytes:
        """Engines are tied to the GPU and to TensorRT's version."""
        gpu = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else None
        key = (job.key, gpu, self._trt.__name__, self._trt.__version__)
        return cached(
            f"{job.stage.name}.engine",
            key,
            lambda: build_engine(job.onnx(), job.stage.half_type is not None),
            job.rebuild,
        )

    def compile(self, job: Job) -> Graph:
        with torch.cuda.device(self.device):
            runtime = self._trt.Runtime(self._logger)
            engine = runtime.deserialize_cuda_engine(self.engine(job))
            context = engine.create_execution_context() if engine is not None else None
        if context is None:
            raise Fault("back end", "The engine is from another TensorRT or GPU, or does not fit")
        return _Engine(runtime, engine, context, job)


class _Engine:
    def __init__(self, runtime: Any, engine: Any, context: Any, job: Job) -> None:
        self._context, self._owners = context, (runtime, engine)  # which must outlive the context
        self._names, self._outputs = job.stage.inputs, list(job.outputs)
        self._read = {engine.get_tensor_name(index) for index in range(engine.num_io_tensors)}
        for name, tensor in zip(job.stage.outputs, self._outputs, strict=True):
            context.set_tensor_address(name, tensor.data_ptr())

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        dense = [tensor.contiguous() for tensor in inputs]
        for name, tensor in zip(self._names, dense, strict=True):
            if name in self._read:
                self._context.set_tensor_address(name, tensor.data_ptr())
        if not self._context.execute_async_v3(torch.cuda.current_stream().cuda_stream):
            raise Fault("back end", "TensorRT could not run the engine", "See its message above")
        return self._outputs


class TensorRtBackbone(TensorRt):
    """The backbone as an engine, and the decoder in torch."""

    name = "tensorrt_backbone"

    def compiles(self, stage: Stage) -> bool:
        return stage.name == "backbone"
