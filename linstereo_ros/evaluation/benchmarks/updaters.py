"""PALA beside the ConvGRU that it replaces, and beside softmax attention in the same block."""

import time
from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from linstereo_ros.evaluation.benchmarks.common import Row
from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.attention import Attention
from linstereo_ros.model.layers import channels_last
from linstereo_ros.model.updater import ConvGru, GatedPala

WIDTHS = (128,) * 3  # the paper's
WIDE = Architecture(
    hidden_widths=WIDTHS, attention_widths=WIDTHS, head_size=32, mlp_ratios=(4,) * 3
)


class SoftmaxAttention(Attention):
    def attend(self, q: Tensor, k: Tensor, v: Tensor, height: int, width: int) -> Tensor:
        q, k, v = (x.transpose(2, 3).contiguous() for x in (q, k, v))
        return F.scaled_dot_product_attention(q, k, v).transpose(2, 3)


@torch.no_grad()
def time_updaters(
    sizes: Sequence[tuple[int, int]], frames: int, device: torch.device
) -> Iterator[Row]:
    """One step of the stride-4 cell."""
    softmax = GatedPala(0, WIDE)
    softmax.block.attention[1] = SoftmaxAttention(WIDTHS[0], WIDTHS[0], WIDE)
    cells = {"PALA": GatedPala(0, WIDE), "ConvGRU": ConvGru(0, WIDE), "softmax": softmax}
    for width, height in sizes:
        x = channels_last(torch.randn(1, WIDTHS[0], height // 4, width // 4, device=device))
        times: dict[str, list[float]] = {name: [] for name in cells}
        for _ in range(frames + 1):
            for name, cell in cells.items():
                started = time.perf_counter()
                cell.to(device)(x, x)[0, 0, 0, 0].item()  # waits for a GPU
                times[name].append(1e3 * (time.perf_counter() - started))
        medians = {f"{name} ms": float(np.median(ms[1:])) for name, ms in times.items()}
        yield {"size": f"{width}x{height}", "tokens": x[0, 0].numel(), **medians}
