"""How each quality runs the one network: on a smaller or a larger copy of the images."""

from typing import NamedTuple

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from linstereo_ros.model.architecture import ALIGNMENT
from linstereo_ros.model.layers import constant
from linstereo_ros.settings import MatcherSettings

Size = tuple[int, int]  # height, width


class Quality(NamedTuple):
    scale: float
    iterations: int


def quality_of(settings: MatcherSettings) -> Quality:
    others = {"fast": Quality(2 / 3, 1), "best": Quality(1.5, 4)}
    return others.get(settings.quality, Quality(1, settings.iterations))


def scaled(size: Size, scale: float) -> Size:
    height, width = (max(int(scale * length / ALIGNMENT + 0.5), 1) * ALIGNMENT for length in size)
    return height, width


def resized(images: Tensor, size: Size) -> Tensor:
    """Of floats, [B, H, W, 3]."""
    planes = images.permute(0, 3, 1, 2)
    return F.interpolate(planes, size, mode="bilinear").permute(0, 2, 3, 1)


def _nearest(source: int, target: int) -> np.ndarray:
    return ((np.arange(target) + 0.5) * source / target).astype(np.int64)


def sampled(result: Tensor, size: Size) -> Tensor:
    """[B, 1, H, W] at another size. Interpolating would put points between two surfaces."""
    for axis, length in enumerate(size, 2):
        if (source := int(result.shape[axis])) != length:
            result = result.index_select(axis, constant(result.device, _nearest, source, length))
    return result
