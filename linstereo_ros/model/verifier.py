"""Generation 2's way from stride 4 to pixels, which asks the right view at full resolution."""

from functools import lru_cache

import numpy as np
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.backbone import DETAIL_WIDTH
from linstereo_ros.model.layers import (
    channels_last,
    computing_in,
    constant,
    conv,
    enlarge,
    relu,
    squash,
    with_relu,
)
from linstereo_ros.model.upsampler import Estimate, convex_mix, local_shape

WIDTH = 32


@lru_cache(maxsize=4)
def _grid(height: int, width: int) -> np.ndarray:
    across, down = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, height))
    return np.stack([across, down], 2).astype(np.float32)


def _leftward(width: int) -> np.ndarray:
    """Takes eight disparities to their eight steps on the grid. Stacking x and y is far slower."""
    return np.kron(np.eye(8), [-2 / (width - 1), 0]).astype(np.float32)


def mismatch(left: Tensor, right: Tensor, disparity: Tensor) -> Tensor:
    """How far each channel of the left view is from the right view's, at this disparity."""
    height, width = int(left.shape[2]), int(left.shape[3])
    with computing_in(None, left.device):
        steps = disparity.reshape(-1, 8) @ constant(left.device, _leftward, width)
        grid = steps.reshape(-1, height, width, 2) + constant(left.device, _grid, height, width)
        return (left - F.grid_sample(right, grid, padding_mode="border", align_corners=True)).abs()


def _gains() -> np.ndarray:
    return np.array([6, 0.7], np.float32)[:, None, None]  # brightness and contrast, to one size


class Verifier(nn.Module):
    """Places each edge by which side's disparity matches there, and then checks every pixel."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        leak = architecture.leak
        self.shape = conv(6, WIDTH, 1)
        self.detail = conv(DETAIL_WIDTH, WIDTH, 4, 2)
        self.state = conv(architecture.hidden_widths[0], WIDTH, 1)
        self.sides = nn.Conv2d(2, WIDTH, 4, 4)
        self.relu, self.mix = relu(leak), with_relu(conv(WIDTH, WIDTH), leak)
        self.weights = nn.Linear(WIDTH, 9 * 16, bias=False)
        self.residual = nn.Conv2d(2, WIDTH, 4, 4)
        self.prior = conv(WIDTH, WIDTH, 1)
        self.judge = nn.Sequential(relu(leak), with_relu(conv(WIDTH, WIDTH), leak))
        self.confidence = conv(WIDTH, 16, 1)
        self.error = conv(WIDTH, 16, 1)

    def forward(
        self, disparity: Tensor, hidden: Tensor, detail: Tensor, left: Tensor, right: Tensor
    ) -> Estimate:
        """`left` and `right` are the views' `Features.pixels`."""
        known, gains = disparity.detach(), constant(disparity.device, _gains)
        near, far = (
            mismatch(
                left, right, enlarge(4 * sign * F.max_pool2d(sign * known, 3, 1, 1), 4, "nearest")
            )
            for sign in (1, -1)
        )
        x = self.state(hidden) + self.detail(detail) + self.shape(local_shape(known))
        x = self.mix(self.relu(x + self.sides(channels_last(squash((far - near) * gains)))))
        pixels = convex_mix(disparity, self.weights(x.permute(0, 2, 3, 1)))

        residual = squash(mismatch(left, right, pixels.detach()) * gains)
        x = self.judge(self.prior(x) + self.residual(channels_last(2 * residual)))
        logit, log_error = (
            F.pixel_shuffle(head(x).float(), 4) for head in (self.confidence, self.error)
        )
        return Estimate(pixels, logit, log_error)
