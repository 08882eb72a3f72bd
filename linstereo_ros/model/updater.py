"""One stride's gated updater."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.attention import PalaBlock
from linstereo_ros.model.layers import (
    channels_last,
    conv,
    enlarge,
    relu,
    tanh,
)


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
        self.relu, self.mix = relu(architecture.leak), conv(width, width)
        self.cell = (GatedPala if architecture.updater == "pala" else ConvGru)(level, architecture)
        self.level = level

    def forward(self, hidden: list[Tensor], context: Tensor, evidence: Tensor) -> Tensor:
        x = self.own(hidden[self.level]) + context
        x = self.evidence(channels_last(evidence)) + x
        if self.finer is not None:
            x = self.finer(F.avg_pool2d(hidden[self.level - 1], 2)) + x
        if self.coarser is not None:
            x = x + enlarge(self.coarser(hidden[self.level + 1]))
        x = self.relu(x)
        return self.cell(hidden[self.level], x + self.mix(x))

    def without_input(self, hidden: Tensor) -> Tensor:
        """`forward` when its ReLU passes nothing. A runtime computes the block just once."""
        blank = torch.zeros(
            [int(n) for n in hidden.shape], dtype=hidden.dtype, device=hidden.device
        )
        return self.cell(hidden, self.mix(blank))
