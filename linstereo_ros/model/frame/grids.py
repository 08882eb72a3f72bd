"""Windows and cells over [..., H, W], in the forms that CPU runtimes are fast in.

Their pooling pads a lone channel to eight or sixteen, and takes three times as long.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from linstereo_ros.model.layers import constant


def _member_sums(cell: int, channels: int, cells: int) -> np.ndarray:
    return np.kron(np.eye(cells), np.tile(np.eye(channels), (cell, 1))).astype(np.float32)


def cell_means(x: Tensor, cell: int) -> Tensor:
    """[B, H / cell, W / cell, C] from [B, H, W, C]. W is a multiple of 16."""
    batch, height, width, channels = (int(n) for n in x.shape)
    rows = x.float().reshape(-1, cell, width * channels).sum(1).reshape(-1, 16 * channels)
    sums = rows @ constant(x.device, _member_sums, cell, channels, 16 // cell)
    return sums.reshape(batch, height // cell, width // cell, channels) / cell**2


def window_sums(x: Tensor) -> Tensor:
    """Over 3x3, without the border."""
    rows = x[..., 2:, :] + x[..., 1:-1, :] + x[..., :-2, :]
    return rows[..., 2:] + rows[..., 1:-1] + rows[..., :-2]


def dilated(x: Tensor, outside: float) -> Tensor:
    """The maximum over 5x5."""
    x = F.pad(x, (2, 2, 2, 2), value=outside)
    for axis in (-2, -1):
        length = int(x.shape[axis]) - 4
        pairs = torch.maximum(x.narrow(axis, 0, length + 2), x.narrow(axis, 1, length + 2))
        fours = torch.maximum(pairs.narrow(axis, 0, length), pairs.narrow(axis, 2, length))
        x = torch.maximum(fours, x.narrow(axis, 4, length))
    return x
