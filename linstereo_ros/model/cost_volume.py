"""Hierarchical semantic cost volumes (HSCV), banded to the disparity range."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from linstereo_ros.model.layers import constant

LEVELS = 4
TILE = 32


def correlate(left: Tensor, right: Tensor, bins: int) -> Tensor:
    """[R, W, bins] from rows [R, W, C] and [R, n W, C]: left[x] . right[n x - d], and 0 outside.

    Rows are cut into tiles, and each is multiplied with just the right columns that it can reach,
    so time and memory grow with the width and not with its square.
    """
    rows, width, channels = (int(n) for n in left.shape)
    density = int(right.shape[1]) // width
    if spare := -width % TILE:
        left = F.pad(left, (0, 0, 0, spare))
    step, span = density * TILE, bins + density * TILE
    backwards = F.pad(right.flip(1), (0, 0, density * spare, bins + density))
    starts = reversed(range(density - 1, density * (width + spare), step))
    reachable = torch.cat([backwards[:, start : start + span] for start in starts], 1)
    tiles = left.reshape(-1, TILE, channels)
    scores = (tiles @ reachable.reshape(-1, span, channels).transpose(1, 2)).flatten(1)
    # Each row of a tile holds disparity 0 further left: a shorter row length aligns them.
    aligned = scores[:, density * (TILE - 1) : -density].reshape(rows, -1, span - density)
    return aligned[:, :width, :bins]


def similarities(left: Tensor, right: Tensor, bins: int, cosine: bool = True) -> Tensor:
    """A volume [B, bins, H, W] from two feature maps. The right one may have more columns."""

    def rows(features: Tensor) -> Tensor:
        x = features.permute(0, 2, 3, 1).flatten(0, 1)
        if not cosine:
            return x * int(x.shape[2]) ** -0.25
        length = torch.linalg.vector_norm(x.float(), 2, 2, True)
        return x * (length * length + 1e-4).rsqrt().to(x.dtype)

    batch, _, height, width = (int(n) for n in left.shape)
    band = correlate(rows(left), rows(right), bins).reshape(batch, height, width, bins)
    return band.permute(0, 3, 1, 2).contiguous()


def _level_sizes(bins: int) -> list[int]:
    return [-(-bins // 2**level) for level in range(LEVELS)]


def _pooling(bins: int) -> np.ndarray:
    rows = [np.zeros((1, bins))]
    for level, size in enumerate(_level_sizes(bins)):
        members = np.arange(bins)[None] // 2**level == np.arange(size)[:, None]
        rows += [members / members.sum(1, keepdims=True), rows[0]]
    return np.concatenate(rows).astype(np.float32)


def pyramid(volume: Tensor) -> Tensor:
    """The levels, pooled along disparity, stacked on that axis with a zero bin around each."""
    batch, bins, height, width = (int(n) for n in volume.shape)
    pooling = constant(volume.device, _pooling, bins).to(volume.dtype)
    return (pooling.expand(batch, -1, -1) @ volume.flatten(2)).reshape(batch, -1, height, width)


def _levels(bins: int) -> np.ndarray:
    """[3, LEVELS, 1]: each level's scale, its size, and where it begins in the pyramid."""
    sizes = np.array(_level_sizes(bins))
    table = [0.5 ** np.arange(LEVELS), sizes, np.cumsum(sizes + 1) - sizes]
    return np.array(table, np.float32)[..., None]


def _taps(radius: int) -> np.ndarray:
    return np.arange(-radius, radius + 2, dtype=np.float32)[:, None, None]


def look_up(stacked: Tensor, bins: int, disparity: Tensor, radius: int) -> Tensor:
    """[B, (2 radius + 1) LEVELS, H, W]: every level of a `pyramid` around the disparity."""
    batch, _, height, width = (int(n) for n in disparity.shape)
    scales, sizes, starts = constant(disparity.device, _levels, bins)
    # Axis 1 stays of length one: OpenVINO takes it for channels, and would pad a few to sixteen.
    centre = (disparity.reshape(batch, 1, 1, 1, -1) + 0.5) * scales - 0.5  # [B, 1, 1, LEVELS, H W]
    below = centre.floor()
    taps = below + constant(disparity.device, _taps, radius)
    taps = torch.minimum(taps.clamp(min=-1), sizes) + starts
    values = stacked.flatten(2).gather(1, taps.flatten(1, 3).long()).reshape(taps.shape)
    share = (centre - below).to(values.dtype)
    found = values[:, :, :-1] * (1 - share) + values[:, :, 1:] * share
    return found.reshape(batch, -1, height, width)


def sample(volume: Tensor, disparities: Tensor) -> Tensor:
    """The volume at each of [B, K, H, W] disparities, interpolated and held at both ends."""
    last = int(volume.shape[1]) - 1
    position = disparities.clamp(0, last)
    below = position.floor().clamp(max=last - 1)
    share = (position - below).to(volume.dtype)
    low, high = volume.gather(1, below.long()), volume.gather(1, (below + 1).long())
    return low + (high - low) * share


def nearest(volume: Tensor, disparities: Tensor) -> Tensor:
    """`sample` without the interpolation, in half the time."""
    return volume.gather(1, (disparities + 0.5).clamp(0, int(volume.shape[1]) - 1).long())
