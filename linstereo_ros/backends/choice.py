"""Which runtime to use."""

import platform

import torch

from linstereo_ros.backends.cpu_runtimes import OnnxRuntime, OpenVino
from linstereo_ros.backends.devices import choose_device
from linstereo_ros.backends.runtime import Runtime
from linstereo_ros.backends.tensorrt_runtime import TensorRt, TensorRtBackbone
from linstereo_ros.backends.torch_runtime import TorchRuntime
from linstereo_ros.faults import Fault, first_line
from linstereo_ros.settings import MatcherSettings

RUNTIMES = {r.name: r for r in (TensorRt, TensorRtBackbone, OpenVino, OnnxRuntime, TorchRuntime)}


def choose_runtime(settings: MatcherSettings) -> Runtime:
    """The fastest that is installed. One that was asked for by name runs, or is an error."""
    if settings.backend != "auto":
        return _named(settings)
    device = choose_device(settings.device)
    on_cpu: list[type[Runtime]] = [OpenVino, OnnxRuntime]
    if platform.machine().lower() not in ("x86_64", "amd64"):
        on_cpu.reverse()
    for kind in [TensorRt] if device.type == "cuda" else on_cpu:
        try:
            return kind(device, settings.threads)
        except ImportError:
            continue
    return TorchRuntime(device, settings.threads)


def fallback_for(runtime: Runtime) -> Runtime | None:
    """What compiles if this runtime's engine is refused. Without one, plain torch serves."""
    if isinstance(runtime, OpenVino):
        unrounded = OpenVino(runtime.device, runtime.threads)
        unrounded.half, unrounded.int8 = None, False
        return unrounded
    return TorchRuntime(runtime.device, runtime.threads) if isinstance(runtime, TensorRt) else None


def _named(settings: MatcherSettings) -> Runtime:
    kind, device = RUNTIMES[settings.backend], choose_device(settings.device)
    if settings.device == "auto" and "cuda" not in kind.device_types:
        device = torch.device("cpu")
    if device.type not in kind.device_types:
        seen = f"The back end {kind.name} needs a {kind.device_types[0]} device, not {device}"
        raise Fault("back end", seen, "Change backend or device; cuda needs a CUDA build of torch")
    try:
        return kind(device, settings.threads)
    except ImportError as error:
        seen = f"The back end {kind.name} is not installed ({first_line(error)})"
        raise Fault("back end", seen, "Install it, or set backend to auto") from error
