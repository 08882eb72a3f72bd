"""Carries the slant of what the network is sure of across the plain surfaces that join it.

Generation 1 copies disparities, over 100 px or so, and so a large slanted wall sags between its
marks. Here each cell of a coarse grid gets a plane, fitted to the sure cells that it reaches
without crossing an edge in colour or disparity.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from linstereo_ros.model.frame.grids import cell_means
from linstereo_ros.model.frame.options import Options, places, whole_cells
from linstereo_ros.model.layers import enlarge_map
from linstereo_ros.model.planes import fitted_planes

CELL = 8  # pixels
REACH = 8  # cells over which a cell's weight falls to 1/e, where there is no edge
SURENESS = 16  # a cell weighs its confidence to this power
FARTHEST = 12  # pixels of disparity by which a cell may move


class Fit(NamedTuple):
    disparity: Tensor  # [1, 1, H, W]
    cells: Tensor  # [5, H / 8, W / 8]: three colours, the fitted disparity and the confidence


def _barriers(colour: Tensor, disparity: Tensor) -> Tensor:
    """Between each cell and the one on its left."""
    contrast = (colour[..., 1:] - colour[..., :-1]).abs().mean(0, keepdim=True)
    step = (disparity[..., 1:] - disparity[..., :-1]).abs()
    barriers = 1 / REACH + contrast * (2.5 + 1.5 * step) + (step - 0.6).relu()
    return F.pad(barriers.clamp(max=40), (1, 0))


def _held(grid: Tensor, options: Options) -> Tensor:
    """[C, H, W], with the last whole cells in place of those that hold padding."""
    for axis, length in ((1, options.height), (2, options.width)):
        last = ((length / CELL).floor() - 1).relu()
        grid = grid.index_select(
            axis, torch.minimum(places(grid.shape[axis], grid.device), last).long()
        )
    return grid


def fit_planes(colours: Tensor, disparity: Tensor, confidence: Tensor, options: Options) -> Fit:
    """Moves the doubtful parts of `disparity` towards their planes. `colours` are the cells'."""
    inside = whole_cells(colours, CELL, options)
    count = inside.sum().clamp(min=1)
    centred = colours - (colours * inside).sum((1, 2), keepdim=True) / count
    colours = colours / (((centred.square() * inside).sum((1, 2)) / count).sqrt().mean() + 1)
    cells = disparity[0, :, CELL // 2 :: CELL, CELL // 2 :: CELL]
    sureness = cell_means(confidence[0, ..., None], CELL)[..., 0]

    weight = sureness**SURENESS * inside + 1e-9 * inside + 1e-20
    across, down = (
        _barriers(colours, cells),
        _barriers(colours.transpose(1, 2), cells.transpose(1, 2)).transpose(1, 2),
    )
    plane, _, _, reached = fitted_planes(cells, weight, across, down, ridge=0.05)
    own = F.avg_pool2d(F.pad(weight[None], (1, 1, 1, 1), mode="reflect"), 3, 1)[0]
    trust = ((1 - sureness) / 0.4).clamp(max=1) / (1 + 5 * own / reached)
    large_enough = (torch.minimum(options.height, options.width) >= 2 * CELL).float()
    corrections = large_enough * trust * (plane - cells).clamp(-FARTHEST, FARTHEST)

    surface, moves = enlarge_map(
        _held(torch.cat([cells, corrections]), options)[:, None], CELL
    ).chunk(2)
    # A rope between the cells' centres is not on their surface, and must not move with it.
    on_surface = (2.5 - (disparity - surface).abs()).clamp(0, 1)
    return Fit(disparity + on_surface * moves, torch.cat([colours, cells + corrections, sureness]))
