"""The change of colour that gives a hazy or dim pair the contrast that the network matches best.

Both views get the same affine change, so whatever matched before still does.
"""

import numpy as np
import torch
from torch import Tensor

from linstereo_ros.model.frame.grids import cell_means, window_sums
from linstereo_ros.model.frame.options import Options, places
from linstereo_ros.model.layers import constant

CELL = 4  # pixels that are averaged along each side, so that noise does not count as range
OUTLYING = 0.001  # the share of cells at each end of the range that may clip, such as marine snow
LEAST_GAIN, MOST_GAIN = 1.15, 4.0


def _identity() -> np.ndarray:
    return np.eye(3, 4, dtype=np.float32)


def _ranges(cells: Tensor, shown: Tensor) -> tuple[Tensor, Tensor]:
    """The lowest levels of red, green and blue, and the highest."""
    most = int(OUTLYING * int(shown.shape[0])) + 1
    ends = (torch.cat([-cells, cells]) - 1000 * (1 - shown)).topk(most, 1)[0]
    passed_over = (OUTLYING * shown.sum()).floor()
    low, high = (ends * (places(most, cells.device) == passed_over).float()).sum(1).chunk(2)
    return -low, high


def _mirrored(length: int, used: Tensor) -> Tensor:
    """The indices from -1 to `length`, turned back at 0 and at the last one that is used."""
    index = (places(length + 2, used.device) - 1).abs()
    return torch.minimum(index, 2 * used - 2 - index).relu()


def _stacked(cells: Tensor, options: Options) -> tuple[Tensor, Tensor]:
    """[3, 2 H + 2, W + 2]: one view above the other, in a mirrored border; and the real cells."""
    height, width = int(cells.shape[1]), int(cells.shape[2])
    rows, columns = ((length / CELL).floor() for length in (options.height, options.width))
    down = _mirrored(2 * height, 2 * rows)
    down = down + (down >= rows).float() * (height - rows)
    stack = cells.flatten(0, 1).index_select(0, down.long()).permute(2, 0, 1)
    used = (places(2 * height, cells.device) < 2 * rows).float()[:, None]
    used = used * (places(width, cells.device) < columns).float()
    return stack.index_select(2, _mirrored(width, columns).long()), used


def _detail_colour(stack: Tensor, shown: Tensor) -> Tensor:
    """A unit vector: how much of the detail each channel carries. Under water, red has little."""
    detail = ((stack[:, 1:-1, 1:-1] - (window_sums(stack) / 9).round()) * shown).flatten(1)
    shares = (detail * detail.sum(0)).mean(1).relu() + 1e-8
    return shares / shares.square().sum().sqrt()


def stretch(halves: Tensor, options: Options) -> Tensor:
    """[3, 4], from both views at half size, [2, H, W, 3] in whole levels.

    A pair that about fills the range of any channel gets the identity.
    """
    stack, used = _stacked((cell_means(halves, 2) + 0.5).floor(), options)
    # All but rectification's black margins.
    shown = used * (window_sums((stack.sum(0) < 0.5).float()) < 0.5).float()
    count, colours = shown.sum(), stack[:, 1:-1, 1:-1].flatten(1)
    low, high = _ranges(colours, shown.flatten())
    gain = (255 / (high - low).amax(0).clamp(min=1)).clamp(max=MOST_GAIN)

    # Brightness comes from the channels that have detail, and not from the others' noise.
    detail, identity = _detail_colour(stack, shown), constant(halves.device, _identity)
    matrix = gain * (identity[:, :3] + (gain - 1).clamp(max=1) * (detail * detail.mean() - 1 / 3))
    # The water keeps its colour, unless a channel has to move to fit.
    mean = (colours * shown.flatten()).sum(1) / count.clamp(min=1)
    centre = torch.minimum(torch.maximum(mean, gain * (mean - low)), 255 - gain * (high - mean))
    affine = torch.cat([matrix, (centre - (matrix * mean).sum(1))[:, None]], 1)
    affine = (1024 * affine).round() / 1024  # OpenCV's fixed point, so that both give one image
    return torch.where((gain >= LEAST_GAIN) & (count * options.stretch > 0), affine, identity)


def recoloured(images: Tensor, affine: Tensor) -> Tensor:
    """[B, H, W, 3]: whole levels from 0 to 255, as floats."""
    red, green, blue = images.float().chunk(3, 3)
    a, b, c, d = affine.unbind(1)
    return (a * red + b * green + c * blue + (d + 0.5)).floor().clamp(0, 255)
