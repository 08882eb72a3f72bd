"""From stride 4 to pixels: convex upsampling of the disparity, and the confidence."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.backbone import DETAIL_WIDTH
from linstereo_ros.model.layers import channels_last, computing_in, conv, relu, squash, with_relu
from linstereo_ros.model.propagation import neighbours, visibility


class Estimate(NamedTuple):
    """Each is [B, 1, H, W]."""

    disparity: Tensor  # pixels
    logit: Tensor  # of the confidence
    log_error: Tensor | None = None  # of the bound, in pixels, on nine valid pixels in ten


def local_shape(disparity: Tensor) -> Tensor:
    """Six channels: the steps to the adjacent cells, and whether the right camera sees this one."""
    steps = squash(2 * (neighbours(disparity, (1,)) - disparity))
    return channels_last(torch.cat([steps, visibility(disparity)], 1))


def convex_mix(disparity: Tensor, logits: Tensor) -> Tensor:
    """Each pixel as a softmax mix of the 3x3 cells around it. `logits` is [B, H, W, 9 x 16]."""
    batch, _, height, width = (int(n) for n in disparity.shape)
    weights = logits.float().reshape(-1, 9, 16)
    padded = F.pad(4 * disparity, (1, 1, 1, 1), mode="replicate")
    cells = [padded[..., y : y + height, x : x + width] for y in range(3) for x in range(3)]
    around = torch.cat(cells, 1).permute(0, 2, 3, 1).reshape(-1, 1, 9)
    with computing_in(None, disparity.device):
        pixels = (around @ weights.softmax(1)).reshape(batch, height, width, 4, 4)
    return pixels.transpose(2, 3).reshape(batch, 1, 4 * height, 4 * width)


class Upsampler(nn.Module):
    """Generation 1's: edges are placed by the left view's stride-2 detail alone."""

    def __init__(self, hidden_width: int) -> None:
        super().__init__()
        self.shape = conv(6, 32, 1)
        self.detail = conv(DETAIL_WIDTH, 32, 4, 2)
        self.state = conv(hidden_width, 32, 1)
        self.relu, self.mix = relu(), with_relu(conv(32, 32))
        self.weights = nn.Linear(32, 9 * 16, bias=False)
        self.confidence = conv(32, 16, 1)

    def forward(self, disparity: Tensor, hidden: Tensor, detail: Tensor) -> Estimate:
        x = self.state(hidden) + self.detail(detail) + self.shape(local_shape(disparity.detach()))
        x = self.mix(self.relu(x))
        pixels = convex_mix(disparity, self.weights(x.permute(0, 2, 3, 1)))
        return Estimate(pixels, F.pixel_shuffle(self.confidence(x).float(), 4))
