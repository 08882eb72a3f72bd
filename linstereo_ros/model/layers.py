"""Small building blocks."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn


@cache
def _on_gpu(device: torch.device, make: Callable[..., np.ndarray], *sizes: int) -> Tensor:
    return torch.from_numpy(make(*sizes)).to(device)


def constant(device: torch.device, make: Callable[..., np.ndarray], *sizes: int) -> Tensor:
    """A table that depends on sizes alone. A GPU keeps its copy, since CUDA graphs point at it."""
    return torch.from_numpy(make(*sizes)) if device.type == "cpu" else _on_gpu(device, make, *sizes)


def conv(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2)


def depthwise(width: int, size: int = 3) -> nn.Conv2d:
    return nn.Conv2d(width, width, size, padding=size // 2, groups=width)


def relu(leak: float = 0.0) -> nn.Module:
    return nn.LeakyReLU(leak, inplace=True) if leak else nn.ReLU(inplace=True)


def with_relu(layer: nn.Conv2d | nn.Conv3d, leak: float = 0.0) -> nn.Sequential:
    """The layer and a ReLU, initialised to keep the signal's size without a normalisation."""
    nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
    return nn.Sequential(layer, relu(leak))


def enlarge(x: Tensor, factor: int = 2, mode: str = "bilinear") -> Tensor:
    return F.interpolate(x, scale_factor=float(factor), mode=mode)


def _bilinear_weights(factor: int) -> np.ndarray:
    offsets = (np.arange(factor, dtype=np.float32) + 0.5) / factor - 0.5
    return np.stack([(-offsets).clip(0), 1 - np.abs(offsets), offsets.clip(0)])[..., None]


def enlarge_map(x: Tensor, factor: int) -> Tensor:
    """`enlarge` for one channel, where OpenVINO's own is ten times slower."""
    above, own, below = constant(x.device, _bilinear_weights, factor)

    def taller(padded: Tensor) -> Tensor:
        rows = padded[:, :, None]
        return (rows[:, :-2] * above + rows[:, 1:-1] * own + rows[:, 2:] * below).flatten(1, 2)

    turned = F.pad(x, (1, 1, 1, 1), mode="replicate").flatten(0, 1).transpose(1, 2)
    return taller(taller(turned).transpose(1, 2).contiguous())[:, None]


def computing_in(half: torch.dtype | None, device: torch.device) -> AbstractContextManager[object]:
    """Convolutions and products run in this 16-bit type, or with None in FP32."""
    if device.type == "meta":  # which has no autocast
        return nullcontext()
    return torch.autocast(device.type, half, enabled=half is not None, cache_enabled=False)


def channels_last(x: Tensor) -> Tensor:
    """The layout in which torch convolves fastest. An exported graph has no layouts."""
    layout = torch.channels_last if x.dim() == 4 else torch.channels_last_3d
    return x if torch.jit.is_tracing() else x.contiguous(memory_format=layout)


def tanh(x: Tensor) -> Tensor:
    """Exported as a sigmoid, which CPU runtimes compute several times faster."""
    return 2 * (2 * x).sigmoid() - 1 if torch.jit.is_tracing() else x.tanh()


def squash(x: Tensor) -> Tensor:
    """Linear near zero and bounded, so a small step and a large jump are both readable."""
    return x / (1 + x.abs())


class Residual(nn.Module):
    def __init__(self, width: int, leak: float = 0.0) -> None:
        super().__init__()
        self.body = nn.Sequential(with_relu(conv(width, width), leak), conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)
