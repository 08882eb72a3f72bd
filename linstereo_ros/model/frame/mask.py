"""Which pixels to trust, as far as each pixel's surroundings can tell; and their depth."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from linstereo_ros.model.frame.grids import dilated, window_sums
from linstereo_ros.model.frame.options import Options, places
from linstereo_ros.model.layers import constant, enlarge

MOST_STEP = 1.5  # pixels of disparity; a pixel further than this from both sides floats
LEAST_DISPARITY = 0.1  # pixels; less is too far to tell from infinity


def _luma() -> np.ndarray:
    """Takes sixteen RGB pixels to their grey levels."""
    return np.kron(np.eye(16), [[0.299], [0.587], [0.114]]).astype(np.float32)


def blind(halves: Tensor, clipping_too: bool) -> Tensor:
    """[2, H, W] from both views at half size: 1 in and around black margins, and clipped patches.

    A lone black or white speck is texture, so a patch must cover 6x6 pixels.
    """
    level = (halves.reshape(-1, 48) @ constant(halves.device, _luma)).reshape(halves.shape[:3])
    # The windows' sums reach 9 or -9 only where all is white, or all is black.
    extreme = (level >= 253.5).float() * float(clipping_too) - (level < 0.5).float()
    cores = window_sums(F.pad(extreme[None], (1, 1, 1, 1), mode="replicate")[0]).abs() > 8.5
    return dilated(cores.float(), 0)


def floating(disparity: Tensor) -> Tensor:
    """Pixels on an edge that lie on neither the nearer nor the farther surface."""
    nearer, farther = dilated(disparity, 0), -dilated(-disparity, -1e4)
    return torch.minimum(nearer - disparity, disparity - farther) > MOST_STEP


def trusted(disparity: Tensor, confidence: Tensor, blind: Tensor, options: Options) -> Tensor:
    """bool [1, 1, H, W]: the network's confidence, less what geometry and the images rule out."""
    landing = places(disparity.shape[3], disparity.device) - disparity
    there = (landing[..., ::2, ::2] + 0.5) / 2
    there = there.masked_fill(~(there > 0), 0).long()  # NaN too, which would index out of bounds
    hidden = enlarge(blind[None, :1] + blind[None, 1:].gather(3, there), 2, "nearest")
    valid = (confidence >= options.confidence_threshold) & (landing > -0.5) & (hidden < 0.5)
    return valid & (disparity < options.max_disparity - 1) & ~floating(disparity)


def depth(disparity: Tensor, options: Options) -> Tensor:
    """Metres at every pixel: -Inf where too near, and +Inf beyond the range."""
    metres = options.focal_baseline / (disparity - options.offset).clamp(min=LEAST_DISPARITY)
    too_far = (metres > options.max_range) & (options.max_range > 0)
    return metres.masked_fill(too_far, np.inf).masked_fill(metres < options.min_range, -np.inf)
