"""A plane of disparity for every cell, fitted to the cells that it reaches across no edge.

Copying from neighbours lets a plain, slanted surface sag between its marks. A plane does not.
"""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.layers import computing_in, constant, conv


def _offsets(length: int) -> np.ndarray:
    places = np.arange(length, dtype=np.float32)
    return places - places[:, None]


def _moments(values: Tensor, barriers: Tensor, first: int) -> tuple[Tensor, Tensor, Tensor]:
    """Sums along the rows of [B, H, W, C]: plain; of the `first` channels times their offset;
    and of channel 0 times its square. Offsets, unlike positions, keep FP32's precision.
    """
    offsets = constant(values.device, _offsets, int(values.shape[2]))
    distance = barriers @ (offsets >= 0).float()  # a running sum, which TensorRT would loop over
    shares = (-(distance[..., None] - distance[:, :, None]).abs().clamp(max=40)).exp()
    levers = shares * offsets
    return shares @ values, levers @ values[..., :first], (levers * offsets) @ values[..., :1]


def fitted_planes(
    disparity: Tensor, weight: Tensor, across: Tensor, down: Tensor, ridge: float
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Each cell's plane as a value and two slopes, and the weight that it rests on. All [B, H, W].

    Weight falls by exp(-across) from the cell on the left, and by exp(-down) from the one above.
    Along a direction in which the cells spread by less than `ridge` squared, the plane is level.
    """
    rows = _moments(torch.stack([weight, weight * disparity], 3), across, 2)
    (w, wd), (wx, wxd), wxx = rows[0].chunk(2, 3), rows[1].chunk(2, 3), rows[2]
    turned = torch.cat([w, wd, wx, wxd, wxx], 3).transpose(1, 2)
    sums = torch.cat(_moments(turned, down.transpose(1, 2), 3), 3).permute(3, 0, 2, 1)
    d, x, xd, xx, y, yd, xy, yy = (sums[1:] / sums[0]).unbind()
    xx, xy, yy = xx - x * x + ridge, xy - x * y, yy - y * y + ridge
    xd, yd, determinant = xd - x * d, yd - y * d, (xx * yy - xy * xy).clamp(min=ridge**2)
    slope_x, slope_y = (xd * yy - yd * xy) / determinant, (yd * xx - xd * xy) / determinant
    return d - slope_x * x - slope_y * y, slope_x, slope_y, sums[0]


class PlaneCandidate(nn.Module):
    """The stride-8 state says which cells are sure, and where surfaces end."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.steer = conv(width, 3)

    def forward(self, disparity: Tensor, hidden: Tensor) -> Tensor:
        """Both disparities are on the stride-4 grid."""
        sure, across, down = (4 * self.steer(hidden).float()).unbind(1)
        with computing_in(None, hidden.device):
            cells, weight = F.avg_pool2d(disparity, 2)[:, 0], (10 * sure.sigmoid() - 10).exp()
            across, down = (0.02 + 6 * (logit - 3).sigmoid() for logit in (across, down))
            value, x, y, _ = fitted_planes(cells, weight, across, down, ridge=0.3)
            corners = [value + (u * x + v * y) / 4 for v in (-1, 1) for u in (-1, 1)]
            return F.pixel_shuffle(torch.stack(corners, 1), 2)
