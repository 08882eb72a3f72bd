"""Stages as ONNX."""

import inspect
import io
import warnings
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from linstereo_ros.backends.memory import release_memory
from linstereo_ros.backends.stage import Stage
from linstereo_ros.backends.stages import exposed
from linstereo_ros.model.frame.options import Options

OPSET = 17  # the newest that TensorRT 8.6 reads


def with_examples(
    stages: list[Stage], device: torch.device
) -> Iterator[tuple[Stage, list[Tensor], list[Tensor]]]:
    """Each stage, with inputs and outputs of the shapes and types that it has."""
    blank = torch.zeros(2, 1, *stages[0].shape.size, 3, dtype=torch.uint8, device=device)
    values = {
        "left": blank[0],
        "right": blank[1],
        "options": torch.ones(len(Options._fields), device=device),
    }
    for stage in stages:
        inputs = [values[name] for name in stage.inputs]
        with torch.no_grad():
            outputs = [t.clone(memory_format=torch.contiguous_format) for t in stage(*inputs)]
        values |= dict(zip(stage.outputs, outputs, strict=True))
        values |= exposed(values)
        yield stage, inputs, outputs


def to_onnx(stage: Stage, inputs: Sequence[Tensor]) -> bytes:
    """By tracing: it takes seconds, and is the exporter that every JetPack's torch has.

    An input that the stage does not read is left out.
    """
    buffer = io.BytesIO()
    # A table that is used twice leaves this no-op in the trace.
    torch.onnx.register_custom_op_symbolic("aten::lift_fresh", lambda _, x: x, OPSET)
    has_choice = "dynamo" in inspect.signature(torch.onnx.export).parameters
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that the shapes become constants, as is meant
        torch.onnx.export(
            stage,
            tuple(inputs),
            buffer,  # type: ignore[arg-type]
            input_names=stage.inputs,
            output_names=stage.outputs,
            opset_version=OPSET,
            **({"dynamo": False} if has_choice else {}),  # type: ignore[arg-type]
        )
    release_memory()
    return buffer.getvalue()
