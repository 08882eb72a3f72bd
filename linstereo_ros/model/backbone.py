"""The compact backbone, and what any backbone hands to the decoder."""

from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.layers import (
    Residual,
    both_views,
    channels_last,
    constant,
    conv,
    enlarge,
    with_relu,
)

DETAIL_WIDTH = 16


class Features(NamedTuple):
    """Left views fill the first half of each map, right views the second."""

    maps: list[Tensor]  # strides 4, 8, 16
    detail: Tensor  # left views at stride 2, to place edges when upsampling
    monocular: Tensor | None = None  # left views' relative depth at stride 4, if there is one


def _bilinear_weights() -> np.ndarray:
    return np.array([[3, 1, 0, 0], [5, 7, 7, 5], [0, 0, 1, 3]], np.float32)[..., None] / 8


def quadrupled(x: Tensor) -> Tensor:
    """`enlarge(x, 4)` for one channel, where OpenVINO's own is ten times slower."""
    above, own, below = constant(x.device, _bilinear_weights)

    def taller(padded: Tensor) -> Tensor:
        rows = padded[:, :, None]
        return (rows[:, :-2] * above + rows[:, 1:-1] * own + rows[:, 2:] * below).flatten(1, 2)

    turned = F.pad(x, (1, 1, 1, 1), mode="replicate").flatten(0, 1).transpose(1, 2)
    return taller(taller(turned).transpose(1, 2).contiguous())[:, None]


def local_contrast(images: Tensor) -> Tensor:
    """Brightness against its surroundings, which exposure, shade and haze barely change."""

    def surroundings(x: Tensor) -> Tensor:
        return quadrupled(F.avg_pool2d(F.avg_pool2d(x, 4), 3, 1, 1, count_include_pad=False))

    grey = (images[:, :1] + images[:, 1:2] + images[:, 2:]) / 3
    contrast = grey - surroundings(grey)
    return contrast / (surroundings(contrast.abs()) + 0.015)


class Stem(nn.Module):
    """RGB in -1..1 to stride-2 detail."""

    def __init__(self) -> None:
        super().__init__()
        self.conv = with_relu(conv(4, DETAIL_WIDTH, 4, 2))

    def forward(self, images: Tensor) -> Tensor:
        return self.conv(channels_last(torch.cat([images, local_contrast(images)], 1)))


class CompactBackbone(nn.Module):
    """A small CNN with top-down fusion. It has no normalisation layers to cost time."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths = architecture.feature_widths
        self.stem = Stem()
        self.down = nn.ModuleList(
            nn.Sequential(with_relu(conv(before, width, 3, 2)), Residual(width))
            for before, width in zip((DETAIL_WIDTH, *widths), widths, strict=False)
        )
        self.lateral = nn.ModuleList(conv(widths[i + 1], widths[i], 1) for i in range(2))
        self.fuse = nn.ModuleList(with_relu(conv(width, width)) for width in widths[:2])

    def forward(self, images: Tensor) -> Features:
        maps, detail, _ = self.describe(images)
        return Features(maps, both_views(detail)[0])

    def describe(self, images: Tensor) -> Features:
        """Of any images, since each is seen alone."""
        x = detail = self.stem(images)
        maps = []
        for stage in self.down:
            x = stage(x)
            maps.append(x)
        for i in (1, 0):
            maps[i] = self.fuse[i](maps[i] + enlarge(self.lateral[i](maps[i + 1])))
        return Features(maps, detail)
