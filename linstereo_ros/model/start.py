"""Generation 1's learned start: aggregate the volumes, then take the best disparity."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.layers import channels_last, computing_in, conv, enlarge, relu, with_relu

GUIDE_LOGITS, GUIDE_BINS = 2.0, 1.5  # the height and the standard deviation of a guide's bell


class VolumeConv(nn.Conv3d):
    """On a CPU, torch unfolds a lone volume 27-fold in memory unless its first axes are long."""

    def forward(self, x: Tensor) -> Tensor:
        if x.is_cuda or torch.jit.is_tracing() or (self.training and len(x) > 1):
            return super().forward(x)
        if self.training:
            return self._by_planes(x)
        turned = channels_last(x.transpose(2, 4))
        return self._conv_forward(turned, self.weight.transpose(2, 4), self.bias).transpose(2, 4)

    def _by_planes(self, x: Tensor) -> Tensor:
        """A lone volume as a batch of planes, each with its two neighbours as further channels."""
        depth, stride = x.shape[2], self.stride[0]
        padded = F.pad(x[0].permute(1, 2, 3, 0), (0, 0, 0, 0, 0, 0, 1, 1))
        planes = torch.cat([padded[k : k + depth : stride] for k in range(3)], 3)
        weight = self.weight.transpose(1, 2).flatten(1, 2)
        convolved = F.conv2d(planes.permute(0, 3, 1, 2), weight, self.bias, stride, 1)
        return convolved[None].transpose(1, 2)


def volume_conv(inputs: int, outputs: int, stride: int = 1, leak: float = 0.0) -> nn.Module:
    return with_relu(VolumeConv(inputs, outputs, 3, stride, 1), leak)


class LearnedStart(nn.Module):
    """A small hourglass, steered by the left image.

    It is convolutional along disparity too, so its weights hold for any disparity range.
    """

    def __init__(self, feature_widths: tuple[int, ...]) -> None:
        super().__init__()
        self.enter, self.relu = nn.Conv3d(9, 8, 1), relu()
        self.guide8 = conv(feature_widths[1], 16, 1)
        self.guide16 = conv(feature_widths[2], 32, 1)
        self.down16 = nn.Sequential(volume_conv(8, 16, 2), volume_conv(16, 16))
        self.down32 = nn.Sequential(
            volume_conv(16, 32, 2), volume_conv(32, 32), volume_conv(32, 32)
        )
        self.up16 = nn.ConvTranspose3d(32, 16, 2, 2)
        self.mix16 = volume_conv(16, 16)
        self.up8 = nn.ConvTranspose3d(16, 8, 2, 2)
        self.mix8 = volume_conv(8, 8)
        self.leave = nn.Conv3d(8, 2, 1)
        self.sharpness = conv(feature_widths[0], 1, 1)

    def forward(self, volumes: list[Tensor], left: list[Tensor]) -> Tensor:
        """Logits over the stride-4 bins, from the stride-4 and stride-8 volumes."""
        fine, coarse = volumes[:2]
        batch, bins, height, width = (int(n) for n in coarse.shape)
        cells = F.pixel_unshuffle(fine, 2).reshape(batch, bins, 8, height, width).transpose(1, 2)
        x = torch.cat([cells, coarse[:, None]], 1)  # [B, 9, D, H, W] at stride 8
        x = channels_last(x)
        gates8 = (2 * self.guide8(left[1]).sigmoid())[:, :, None].chunk(2, 1)
        gates16 = (2 * self.guide16(left[2]).sigmoid())[:, :, None].chunk(2, 1)
        x8 = self.relu(self.enter(x)) * gates8[0]
        x16 = self.down16(x8) * gates16[0]
        x16 = self.mix16(x16 + self.up16(coarsest(self.down32, x16))) * gates16[1]
        x8 = self.mix8(x8 + self.up8(x16)) * gates8[1]
        logits = self.leave(x8).transpose(1, 2).reshape(batch, 2 * bins, height, width)
        return enlarge(4 * logits) + fine * (4 + self.sharpness(left[0]))


def coarsest(layers: nn.Module, x16: Tensor) -> Tensor:
    if not layers.training:
        return layers(x16)
    # On a volume two bins deep, oneDNN's bf16 weight gradients are garbage.
    with computing_in(None, x16.device):
        return layers(x16.float()).to(x16.dtype)


def favouring(logits: Tensor, guide: Tensor) -> Tensor:
    """Raises the bins around another pass's disparity. Clear evidence elsewhere still wins."""
    bins = torch.arange(int(logits.shape[1]), device=logits.device).float()[:, None, None]
    bell = (-0.5 * ((bins - guide) / GUIDE_BINS).square()).exp()
    return logits + (GUIDE_LOGITS * bell).to(logits.dtype)


def best_disparity(logits: Tensor) -> tuple[Tensor, Tensor]:
    """A soft argmax over the peak and its two neighbours; and the logits less their peak."""
    belief, last = logits - logits.amax(1, keepdim=True), int(logits.shape[1]) - 1
    bins = torch.arange(last + 1, device=logits.device).float()[:, None, None]
    centre = ((belief >= 0).float() * bins).amax(1, keepdim=True)  # OpenVINO's argmax is slow
    taps = torch.cat([centre - 1, centre + 1], 1).clamp(0, last)
    weights = belief.gather(1, taps.long()).float().exp() * (taps - centre).abs()
    before, after = weights.chunk(2, 1)
    return centre + (after - before) / (1 + before + after), belief
