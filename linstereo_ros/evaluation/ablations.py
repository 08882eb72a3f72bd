"""Trained weights with one part switched off, to show what that part gives.

Only values change, so any back end runs the result.
"""

from pathlib import Path

import torch
from torch import nn

from linstereo_ros.faults import Fault
from linstereo_ros.model import checkpoint
from linstereo_ros.model.architecture import STRIDES
from linstereo_ros.model.network import LinStereo

SHUT = -50.0  # where a sigmoid, and ELU plus one, are zero


def _switches(network: LinStereo, part: str) -> list[nn.Conv2d]:
    """A shut gate keeps an updater's first state, and a shut query attends to nothing."""
    if network.architecture.updater != "pala" or not network.architecture.gate:
        raise Fault("bad setting", "Only a model with gated PALA updaters can leave a part out")
    cells = [updater.cell for updater in network.refinement.updaters]
    if part == "global":
        return [cell.block.attention[1].query for cell in cells]
    return [cells[STRIDES.index(int(part.removeprefix("updater")))].gate]


@torch.no_grad()
def save_without(part: str, source: Path, target: Path, backbone_weights: str = "") -> None:
    """`part` is `updater` and its stride, or `global` for that term of every PALA block."""
    network, steps = checkpoint.load(source, backbone_weights)
    for layer in _switches(network, part):
        for name, values in layer.named_parameters():
            values.fill_(SHUT if name == "bias" else 0)
    checkpoint.save(target, network, checkpoint.trained_part(network), steps, network.ranges)
