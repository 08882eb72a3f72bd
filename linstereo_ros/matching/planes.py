"""The matcher's plane fit, for arrays, and the guess that generation 1 adds to it."""

import cv2
import numpy as np
import torch

from linstereo_ros.matching.blanks import UNSURE, continued_walls
from linstereo_ros.model.architecture import aligned
from linstereo_ros.model.frame import plane_fit
from linstereo_ros.model.frame.grids import cell_means
from linstereo_ros.model.frame.options import Geometry, packed, unpacked
from linstereo_ros.model.frame.plane_fit import CELL, FARTHEST, REACH, SURENESS
from linstereo_ros.settings import MatcherSettings

__all__ = ["CELL", "FARTHEST", "REACH", "SURENESS", "continue_walls", "fit_planes"]


def continue_walls(cells: np.ndarray, disparity: np.ndarray, doubtful: np.ndarray) -> None:
    """Puts the doubtful pixels of large blanks on their walls, in place. `cells` is the fit's."""

    def per_pixel(grid: np.ndarray) -> np.ndarray:
        grid = cv2.copyMakeBorder(grid, 0, 1, 0, 1, cv2.BORDER_REPLICATE)
        return cv2.resize(grid, None, fx=CELL, fy=CELL)[: len(disparity), : disparity.shape[1]]

    if min(cells.shape[1:]) < 2:
        return
    for blank, plane in continued_walls(cells[:3], cells[3], cells[4], CELL):
        near = per_pixel(cv2.dilate(blank.view(np.uint8), np.ones((3, 3), np.uint8))).view(bool)
        np.copyto(disparity, per_pixel(plane.astype(np.float32)).clip(0), where=near & doubtful)


def fit_planes(left: np.ndarray, disparity: np.ndarray, confidence: np.ndarray) -> None:
    """Moves the doubtful parts of `disparity` towards their planes, in place."""
    height, width = disparity.shape
    options = unpacked(torch.from_numpy(packed(left.shape, MatcherSettings(), Geometry())))

    def padded(array: np.ndarray) -> torch.Tensor:
        spare = [(0, aligned(height) - height), (0, aligned(width) - width), (0, 0)]
        return torch.from_numpy(np.pad(array, spare[: array.ndim], "edge"))[None]

    colours = cell_means(padded(left), CELL)[0].permute(2, 0, 1).round()
    maps = padded(disparity)[None], padded(confidence)[None]
    fit = plane_fit.fit_planes(colours, *maps, options)
    disparity[:] = fit.disparity[0, 0, :height, :width].numpy()
    cells = fit.cells[:, : height // CELL, : width // CELL].numpy()
    continue_walls(cells, disparity, confidence < UNSURE)
