"""From stride 4 to pixels: convex upsampling of the disparity, and the confidence."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.backbone import DETAIL_WIDTH
from linstereo_ros.model.layers import channels_last, conv, squash, with_relu
from linstereo_ros.model.propagation import neighbours, visibility


class Upsampler(nn.Module):
    """Each pixel is a softmax mix of the 3x3 cells around it, placed by stride-2 detail."""

    def __init__(self, hidden_width: int) -> None:
        super().__init__()
        self.shape = conv(6, 32, 1)
        self.detail = conv(DETAIL_WIDTH, 32, 4, 2)
        self.state = conv(hidden_width, 32, 1)
        self.mix = with_relu(conv(32, 32))
        self.weights = nn.Linear(32, 9 * 16, bias=False)
        self.confidence = conv(32, 16, 1)

    def forward(self, disparity: Tensor, hidden: Tensor, detail: Tensor) -> tuple[Tensor, Tensor]:
        """The disparity in pixels and the confidence's logit, both [B, 1, H, W]."""
        batch, _, height, width = (int(n) for n in disparity.shape)
        known = disparity.detach()
        shape = torch.cat([squash(2 * (neighbours(known, (1,)) - known)), visibility(known)], 1)
        shape = channels_last(shape)
        x = self.mix(F.relu(self.state(hidden) + self.detail(detail) + self.shape(shape)))
        weights = self.weights(x.permute(0, 2, 3, 1)).float().reshape(-1, 9, 16)
        padded = F.pad(4 * disparity, (1, 1, 1, 1), mode="replicate")
        cells = [padded[..., y : y + height, x : x + width] for y in range(3) for x in range(3)]
        around = torch.cat(cells, 1).permute(0, 2, 3, 1).reshape(-1, 1, 9)
        with torch.autocast(disparity.device.type, enabled=False):
            pixels = (around @ weights.softmax(1)).reshape(batch, height, width, 4, 4)
        pixels = pixels.transpose(2, 3).reshape(batch, 1, 4 * height, 4 * width)
        return pixels, F.pixel_shuffle(self.confidence(x).float(), 4)
