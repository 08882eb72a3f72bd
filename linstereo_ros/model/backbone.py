"""The compact backbone, and what any backbone hands to the decoder."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.layers import (
    Residual,
    channels_last,
    conv,
    enlarge,
    enlarge_map,
    with_relu,
)

DETAIL_WIDTH = 16


class Features(NamedTuple):
    """Of one view."""

    maps: list[Tensor]  # strides 4, 8, 16
    detail: Tensor  # stride 2: to place edges when upsampling, and to match small patches
    pixels: Tensor  # [B, 2, H, W]: brightness and local contrast, to check a match against
    monocular: Tensor | None = None  # the left view's relative depth at stride 4, if there is one


def local_contrast(grey: Tensor) -> Tensor:
    """Brightness against its surroundings, which exposure, shade and haze barely change."""

    def surroundings(x: Tensor) -> Tensor:
        return enlarge_map(F.avg_pool2d(F.avg_pool2d(x, 4), 3, 1, 1, count_include_pad=False), 4)

    contrast = grey - surroundings(grey)
    return contrast / (surroundings(contrast.abs()) + 0.015)


class Stem(nn.Module):
    """RGB in -1..1 to the `detail` and `pixels` of Features."""

    def __init__(self, leak: float = 0.0) -> None:
        super().__init__()
        self.conv = with_relu(conv(4, DETAIL_WIDTH, 4, 2), leak)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        grey = (images[:, :1] + images[:, 1:2] + images[:, 2:]) / 3
        contrast = local_contrast(grey)
        detail = self.conv(channels_last(torch.cat([images, contrast], 1)))
        return detail, torch.cat([grey, contrast], 1)


class CompactBackbone(nn.Module):
    """A small CNN with top-down fusion. It has no normalisation layers to cost time."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths, leak = architecture.feature_widths, architecture.leak
        self.stem = Stem(leak)
        self.down = nn.ModuleList(
            nn.Sequential(with_relu(conv(before, width, 3, 2), leak), Residual(width, leak))
            for before, width in zip((DETAIL_WIDTH, *widths), widths, strict=False)
        )
        self.lateral = nn.ModuleList(conv(widths[i + 1], widths[i], 1) for i in range(2))
        self.fuse = nn.ModuleList(with_relu(conv(width, width), leak) for width in widths[:2])

    def forward(self, left: Tensor, right: Tensor) -> tuple[Features, Features]:
        """One view at a time fits a cache better."""
        return self._describe(left), self._describe(right)

    def _describe(self, images: Tensor) -> Features:
        detail, pixels = self.stem(images)
        x, maps = detail, []
        for level in self.down:
            x = level(x)
            maps.append(x)
        for i in (1, 0):
            maps[i] = self.fuse[i](maps[i] + enlarge(self.lateral[i](maps[i + 1])))
        return Features(maps, detail, pixels)
