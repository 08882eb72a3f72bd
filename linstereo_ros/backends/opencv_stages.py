"""The stages `exposure` and `mask` in OpenCV, for a CPU.

Their windows over single channels take a CPU's graph runtime three times as long. The parity check
holds these to the tensor code in `model.frame`, which a GPU and the exported graph run.
"""

from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor

from linstereo_ros.backends.opencv_contrast import stretched
from linstereo_ros.backends.stage import Graph, Stage
from linstereo_ros.backends.stages import FIXED_POINT
from linstereo_ros.common.colour import grey
from linstereo_ros.model.frame import plane_fit
from linstereo_ros.model.frame.mask import LEAST_DISPARITY, MOST_STEP
from linstereo_ros.model.frame.options import Options

WINDOW = np.ones((5, 5), np.uint8)


def blind(image: np.ndarray, clipping_too: bool = True) -> np.ndarray:
    """uint8 at half size: 1 in and around black margins, and clipped patches."""
    if image.shape[0] % 2 or image.shape[1] % 2:
        image = cv2.copyMakeBorder(
            image, 0, len(image) % 2, 0, image.shape[1] % 2, cv2.BORDER_REPLICATE
        )
    level = grey(cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    cores = cv2.erode((level == 0).view(np.uint8), WINDOW[:3, :3])
    if clipping_too:
        cores = cv2.max(cores, cv2.erode((level >= 254).view(np.uint8), WINDOW[:3, :3]))
    return cv2.dilate(cores, WINDOW)


def floating(disparity: np.ndarray) -> np.ndarray:
    """Pixels on an edge that lie on neither the nearer nor the farther surface."""
    nearer, farther = cv2.dilate(disparity, WINDOW), cv2.erode(disparity, WINDOW)
    nearer -= disparity
    np.subtract(disparity, farther, out=farther)
    return cv2.min(nearer, farther, nearer) > np.float32(MOST_STEP)


def trusted(
    disparity: np.ndarray,
    confidence: np.ndarray,
    unseen: np.ndarray,
    threshold: float,
    reach: float,
) -> np.ndarray:
    """`unseen` is both views' `blind`, and `reach` the search range."""
    height, width = disparity.shape
    landing = np.arange(width, dtype=np.float32) - disparity
    valid = (confidence >= threshold) & (landing > -0.5) & (disparity < reach - 1)
    valid &= ~floating(disparity)
    if unseen.any():
        there = (np.fmax(landing[::2, ::2] + 0.5, 0) / 2).astype(np.intp)
        there += unseen.shape[2] * np.arange(len(there))[:, None]
        hidden = cv2.resize(unseen[0] | unseen[1].take(there), None, None, 2, 2, cv2.INTER_NEAREST)
        valid &= hidden[:height, :width] == 0
    return valid


def fixed_point(disparity: np.ndarray, valid: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return (disparity * FIXED_POINT + 1).astype(np.int16) * valid


def _exposure(stage: Stage, left: Tensor, right: Tensor, options: Tensor) -> list[Tensor]:
    given, views = Options(*options.tolist()), [left.numpy()[0], right.numpy()[0]]
    unseen = np.stack([blind(view, not stage.fine) for view in views])
    share = 1 / plane_fit.CELL
    colours = cv2.resize(views[0], None, fx=share, fy=share, interpolation=cv2.INTER_AREA)
    if given.stretch:
        views = list(stretched(views[0], views[1], (int(given.height), int(given.width))))
    size = stage.shape.network_size[::-1]
    resized = [cv2.resize(view.astype(np.float32), size)[None] for view in views if stage.resized]
    planes = np.ascontiguousarray(colours.transpose(2, 0, 1), np.float32)
    return list(map(torch.from_numpy, (views[0][None], views[1][None], unseen, planes, *resized)))


def _mask(disparity: Tensor, confidence: Tensor, unseen: Tensor, options: Tensor) -> list[Tensor]:
    found, sure = disparity.numpy()[0, 0], confidence.numpy()[0, 0]
    *_, threshold, reach, focal_baseline, offset, nearest, farthest = options.numpy()
    dense = np.maximum(found, 0)
    valid = trusted(dense, sure, unseen.numpy().astype(np.uint8, copy=False), threshold, reach)
    metres = focal_baseline / np.maximum(dense - offset, LEAST_DISPARITY)
    if farthest:
        metres[metres > farthest] = np.inf
    if nearest:
        metres[metres < nearest] = -np.inf
    maps = [x[None, None] for x in (dense, fixed_point(dense, valid), metres)]
    return list(map(torch.from_numpy, (*maps, np.array([found.sum() + sure.sum()]))))


def opencv_graph(stage: Stage) -> Graph | None:
    graphs: dict[str, Graph] = {"exposure": partial(_exposure, stage), "mask": _mask}
    return graphs.get(stage.name)
