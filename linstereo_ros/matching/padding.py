"""Host arrays as the padded tensors that the steps in `model.frame` take."""

import numpy as np
import torch
from torch import Tensor

from linstereo_ros.common.colour import as_rgb
from linstereo_ros.model.architecture import aligned
from linstereo_ros.model.frame.grids import cell_means
from linstereo_ros.model.frame.options import Geometry, Options, packed, unpacked
from linstereo_ros.settings import MatcherSettings


def padded(array: np.ndarray) -> Tensor:
    """[1, H, W, ...], with the last row and column repeated."""
    extra = [(0, aligned(n) - n if axis < 2 else 0) for axis, n in enumerate(array.shape)]
    return torch.from_numpy(np.pad(array, extra, "edge"))[None]


def halves_of(*views: np.ndarray) -> Tensor:
    return torch.cat([cell_means(padded(as_rgb(view)), 2) for view in views])


def options_for(image: np.ndarray, settings: MatcherSettings | None = None) -> Options:
    return unpacked(
        torch.from_numpy(packed(image.shape, settings or MatcherSettings(), Geometry()))
    )
