"""Stages as ONNX, and the on-disk cache of what takes long to make."""

import hashlib
import inspect
import io
import os
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
from torch import Tensor

from linstereo_ros.backends.memory import release_memory
from linstereo_ros.backends.stages import Stage
from linstereo_ros.common.files import PACKAGE_FOLDER, write_atomically

OPSET = 17  # the newest that TensorRT 8.6 reads


def with_examples(
    stages: list[Stage], size: tuple[int, int], device: torch.device
) -> Iterator[tuple[Stage, list[Tensor], list[Tensor]]]:
    """Each stage, with inputs and outputs of the shapes and types that it has at this size."""
    blank = torch.zeros(2, 1, *size, 3, dtype=torch.uint8, device=device)
    values = {"left": blank[0], "right": blank[1]}
    for stage in stages:
        inputs = [values[name] for name in stage.inputs]
        with torch.no_grad():
            outputs = [t.clone(memory_format=torch.contiguous_format) for t in stage(*inputs)]
        values |= dict(zip(stage.outputs, outputs, strict=True))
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


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "linstereo_ros"


@cache
def _source_digest() -> str:
    """Another release's graphs may compute something else from the same weights."""
    sources = sorted(
        p for part in ("model", "backends") for p in (PACKAGE_FOLDER / part).rglob("*.py")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def cached(name: str, key: object, make: Callable[[], bytes], rebuild: bool) -> bytes:
    digest = hashlib.sha256(repr((key, _source_digest())).encode()).hexdigest()
    path = cache_folder() / f"{digest[:24]}-{name}"
    if path.is_file() and not rebuild:
        return path.read_bytes()
    content = make()
    with suppress(OSError):  # a read-only robot builds at every start
        write_atomically(path, content)
    return content
