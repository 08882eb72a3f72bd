"""Generation 2's start, which keeps a thin thing that its surroundings would outvote."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.backbone import DETAIL_WIDTH
from linstereo_ros.model.cost_volume import similarities
from linstereo_ros.model.layers import conv, relu, with_relu
from linstereo_ros.model.start import coarsest, volume_conv

PATCH_WIDTH = 16
WIDTHS = (16, 16, 32)  # of the hourglass, at strides 8, 16 and 32


class FineEvidence(NamedTuple):
    """On the stride-4 grid."""

    patches: Tensor  # similarities of small patches, in bins of 2 px
    rival: Tensor  # the likeliest disparity that is well nearer than the start
    certainty: Tensor  # the start's probability


class PatchVolume(nn.Module):
    """Patches of 6x10 px, which a rope can fill, compared at every second pixel of disparity.

    Fine texture does not match at the wider features' steps of four.
    """

    def __init__(self) -> None:
        super().__init__()
        self.describe = nn.Conv2d(DETAIL_WIDTH, PATCH_WIDTH, (2, 4), 2, (0, 1))

    def forward(self, left: Tensor, right: Tensor, max_disparity: int) -> Tensor:
        dense = F.conv2d(right, self.describe.weight, self.describe.bias, (2, 1), (0, 2))[..., 1:]
        return similarities(self.describe(left), dense, max_disparity // 2)


class _PlaneConv(nn.Conv3d):
    """Within each plane of disparity. torch is faster at that as a batch of images."""

    def __init__(self, inputs: int, outputs: int, size: int) -> None:
        stride, padding = 2 - size % 2, (size - 1) // 2  # an even size halves the planes
        super().__init__(
            inputs, outputs, (1, size, size), (1, stride, stride), (0, padding, padding)
        )

    def forward(self, x: Tensor) -> Tensor:
        if torch.jit.is_tracing():
            return super().forward(x)
        planes = x.permute(0, 2, 3, 4, 1).flatten(0, 1).permute(0, 3, 1, 2)
        y = F.conv2d(
            planes, self.weight[:, :, 0], self.bias, self.stride[1], self.padding[1]
        ).permute(0, 2, 3, 1)
        return y.unflatten(0, (len(x), -1)).permute(0, 4, 1, 2, 3)


class FineStart(nn.Module):
    """An hourglass over all four volumes, steered by the left image, for any disparity range.

    Each of its finest voxels takes in 2x2 cells and two bins, and hands each its own logit.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        features, leak, (w8, w16, w32) = architecture.feature_widths, architecture.leak, WIDTHS
        self.enter4, self.enter8, self.relu8 = (
            _PlaneConv(2 + 4, w8, 2),
            _PlaneConv(1, w8, 1),
            relu(leak),
        )
        self.guide8 = conv(features[1], 2 * w8, 1)
        self.guide4 = conv(features[0], 2 * w8, 2, 2)
        self.guide16 = conv(features[2], 2 * w16, 1)
        self.down16 = volume_conv(w8, w16, 2, leak)
        self.enter16 = _PlaneConv(1, w16, 1)
        self.spread16 = volume_conv(w16, w16, 1, leak)
        self.down32 = nn.Sequential(
            volume_conv(w16, w32, 2, leak), *(volume_conv(w32, w32, 1, leak) for _ in range(2))
        )
        self.up16 = nn.ConvTranspose3d(w32, w16, 2, 2)
        self.mix16 = volume_conv(w16, w16, 1, leak)
        self.up8 = nn.ConvTranspose3d(w16, w8, 2, 2)
        self.mix8 = with_relu(_PlaneConv(w8, w8, 3), leak)
        self.leave = _PlaneConv(w8, 8, 1)
        self.sharpness = conv(features[0], 1, 1)

    def forward(self, volumes: list[Tensor], left: list[Tensor]) -> Tensor:
        """Logits over the stride-4 bins."""
        batch, bins, height, width = (int(n) for n in volumes[1].shape)

        fine = [volumes[n].reshape(batch, bins, -1, 2 * height, 2 * width) for n in (0, 3)]
        x = self.enter4(torch.cat(fine, 2).transpose(1, 2)) + self.enter8(volumes[1][:, None])
        guide = self.guide8(left[1]) + self.guide4(left[0])
        gates8 = (2 * guide.sigmoid())[:, :, None].chunk(2, 1)
        gates16 = (2 * self.guide16(left[2]).sigmoid())[:, :, None].chunk(2, 1)
        x8 = self.relu8(x) * gates8[0]
        x16 = self.spread16(self.down16(x8) + self.enter16(volumes[2][:, None])) * gates16[0]
        x16 = self.mix16(x16 + self.up16(coarsest(self.down32, x16))) * gates16[1]
        x8 = (x8 + self.mix8(x8 + self.up8(x16))) * gates8[1]
        # One transposition from the convolution's layout, where a pixel shuffle would take three.
        voxels = self.leave(x8).permute(0, 2, 3, 4, 1).reshape(-1, height, width, 2, 2, 2)
        logits = voxels.permute(0, 3, 1, 4, 2, 5).reshape(batch, 2 * bins, 2 * height, 2 * width)
        return 2 * logits + volumes[0] * (4 + self.sharpness(left[0]))


def fine_evidence(patches: Tensor, belief: Tensor, start: Tensor) -> FineEvidence:
    belief = belief.detach().float()
    bins = torch.arange(int(belief.shape[1]), device=belief.device).float()[:, None, None]
    nearer = belief - 100 * (start.detach() + 2 - bins).clamp(0, 1)
    rival = ((nearer >= nearer.amax(1, keepdim=True)).float() * bins).amax(1, keepdim=True)
    return FineEvidence(patches, rival, 1 / belief.exp().sum(1, keepdim=True))
