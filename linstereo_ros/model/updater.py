"""One refinement step: three gated updaters, coarse to fine, and the disparity head."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.attention import PalaBlock
from linstereo_ros.model.cost_volume import LEVELS, look_up, sample
from linstereo_ros.model.layers import (
    channels_last,
    conv,
    depthwise,
    enlarge,
    squash,
    tanh,
    with_relu,
)
from linstereo_ros.model.propagation import REACHES, Propagation, neighbours, visibility


class GatedPala(nn.Module):
    """h' = (1 - z) h + z tanh(W o), with o from the PALA block and z = sigmoid(conv3x3[h, o])."""

    def __init__(self, level: int, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.hidden_widths[level]
        self.block = PalaBlock(level, architecture)
        self.candidate = conv(width, width, 1)
        self.repeats = width // architecture.gate_groups
        self.gate = conv(2 * width, architecture.gate_groups) if architecture.gate else None

    def forward(self, hidden: Tensor, x: Tensor) -> Tensor:
        attended = self.block(x)
        candidate = tanh(self.candidate(attended))
        if self.gate is None:
            return candidate
        gate = self.gate(torch.cat([hidden, attended], 1)).sigmoid()
        return hidden + torch.cat([gate] * self.repeats, 1) * (candidate - hidden)


class ConvGru(nn.Module):
    """The local updater that PALA replaces, for the ablation."""

    def __init__(self, level: int, architecture: Architecture) -> None:
        super().__init__()
        width = architecture.hidden_widths[level]
        self.gates = conv(2 * width, 2 * width)
        self.candidate = conv(2 * width, width)

    def forward(self, hidden: Tensor, x: Tensor) -> Tensor:
        update, reset = self.gates(torch.cat([hidden, x], 1)).sigmoid().chunk(2, 1)
        candidate = tanh(self.candidate(torch.cat([reset * hidden, x], 1)))
        return hidden + update * (candidate - hidden)


class Updater(nn.Module):
    """Feeds one scale's cell with its evidence, its context and the adjacent scales' states."""

    def __init__(self, level: int, evidence: int, architecture: Architecture) -> None:
        super().__init__()
        widths = architecture.hidden_widths
        width = widths[level]
        self.evidence = conv(evidence, width, 1)
        self.own = conv(width, width, 1)
        self.finer = conv(widths[level - 1], width, 1) if level > 0 else None
        self.coarser = conv(widths[level + 1], width, 1) if level < 2 else None
        self.mix = conv(width, width)
        self.cell = (GatedPala if architecture.updater == "pala" else ConvGru)(level, architecture)
        self.level = level

    def forward(self, hidden: list[Tensor], context: Tensor, evidence: Tensor) -> Tensor:
        x = self.own(hidden[self.level]) + context
        x = self.evidence(channels_last(evidence)) + x
        if self.finer is not None:
            x = self.finer(F.avg_pool2d(hidden[self.level - 1], 2)) + x
        if self.coarser is not None:
            x = x + enlarge(self.coarser(hidden[self.level + 1]))
        x = F.relu(x)
        return self.cell(hidden[self.level], x + self.mix(x))

    def coast(self, hidden: Tensor) -> Tensor:
        """`forward` when its ReLU passes nothing. A runtime computes the block just once."""
        return self.cell(hidden, self.mix(torch.zeros([int(n) for n in hidden.shape]).to(hidden)))


class Refinement(nn.Module):
    """Disparities are in stride-4 cells, and reach the layers only as differences.

    The update mixes the neighbours' disparities and adds a residual, so that an edge can move
    by copying rather than by passing through the depths in between.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.radius = architecture.radius
        matching = LEVELS * (2 * self.radius + 1)
        candidates = 4 * len(REACHES)
        evidence = (matching + 2 * candidates + 5, matching + 5, matching + 5)
        self.updaters: Any = nn.ModuleList(Updater(i, evidence[i], architecture) for i in range(3))
        width = architecture.hidden_widths[0]
        self.head = nn.Sequential(depthwise(width), with_relu(conv(width, width, 1)))
        self.choice = conv(width, candidates + 1, 1)
        self.residual = conv(width, 1, 1)
        self.trust = nn.Parameter(torch.ones(1))
        self.propagation = Propagation(width)

    def forward(
        self,
        disparity: Tensor,
        hidden: list[Tensor],
        contexts: list[Tensor],
        pyramids: list[Tensor],
        belief: Tensor,
    ) -> tuple[Tensor, list[Tensor]]:
        """Without pyramids at the coarse strides, the stride-8 updater coasts."""
        hidden, bins = list(hidden), int(belief.shape[1])
        if len(pyramids) == 1:
            hidden[1] = self.updaters[1].coast(hidden[1])
        for level in range(len(pyramids) - 1, 0, -1):
            coarse = F.avg_pool2d(disparity, 2**level) / 2**level
            evidence = [
                look_up(pyramids[level], bins >> level, coarse, self.radius),
                squash(2 * (neighbours(coarse, (1,)) - coarse)),
                squash((coarse - coarse.mean((2, 3), keepdim=True)) / 2),
            ]
            hidden[level] = self.updaters[level](hidden, contexts[level], torch.cat(evidence, 1))

        candidates = torch.cat([disparity, neighbours(disparity, REACHES)], 1)
        steps = candidates - disparity
        probes = torch.cat([candidates, disparity - 1, disparity + 1], 1)
        support = squash(sample(belief, probes) / 4)
        evidence = [
            look_up(pyramids[0], bins, disparity, self.radius),
            squash(2 * steps[:, 1:]),
            2 * support,
            visibility(disparity),
        ]
        hidden[0] = self.updaters[0](hidden, contexts[0], torch.cat(evidence, 1))

        decoded = self.head(hidden[0])
        choice = 3 * self.choice(decoded).contiguous() + 4 * self.trust * support[:, :-2]
        copied = self.propagation(disparity, steps, choice, contexts[0], decoded)
        return copied + 0.25 * self.residual(decoded).float(), hidden
