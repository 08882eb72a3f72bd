"""What may change from frame to frame. As an input of the graphs, it needs no compiling."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from linstereo_ros.model.layers import constant
from linstereo_ros.settings import MatcherSettings


class Geometry(NamedTuple):
    """Depth is focal_baseline / (disparity - offset), in metres."""

    focal_baseline: float = 1.0
    offset: float = 0.0
    min_range: float = 0.0
    max_range: float = 0.0  # 0: no limit


class Options(NamedTuple):
    """Each is a tensor of one element."""

    height: Tensor  # of the images, before they were padded
    width: Tensor
    stretch: Tensor  # 1 or 0
    confidence_threshold: Tensor
    max_disparity: Tensor
    focal_baseline: Tensor
    offset: Tensor
    min_range: Tensor
    max_range: Tensor


def packed(size: tuple[int, ...], settings: MatcherSettings, geometry: Geometry) -> np.ndarray:
    """The fields of Options, as one vector."""
    live = settings.stretch_contrast, settings.confidence_threshold, settings.max_disparity
    return np.array([*size[:2], *live, *geometry], np.float32)


def unpacked(vector: Tensor) -> Options:
    return Options(*vector.split(1))


def _places(length: int) -> np.ndarray:
    return np.arange(length, dtype=np.float32)


def places(length: int, device: torch.device) -> Tensor:
    return constant(device, _places, int(length))


def whole_cells(grid: Tensor, cell: int, options: Options) -> Tensor:
    """[H, W] like the last axes of `grid`: 1 for the cells that hold no padding, else 0."""
    down, across = (cell * (places(n, grid.device) + 1) for n in grid.shape[-2:])
    return (down <= options.height).float()[:, None] * (across <= options.width).float()
