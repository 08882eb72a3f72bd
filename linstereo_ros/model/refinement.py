"""One refinement step: three gated updaters, coarse to fine, and the disparity head."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.cost_volume import LEVELS, look_up, nearest, sample
from linstereo_ros.model.fine_start import FineEvidence
from linstereo_ros.model.layers import conv, depthwise, squash, with_relu
from linstereo_ros.model.planes import PlaneCandidate
from linstereo_ros.model.propagation import NEIGHBOURS, REACHES, Propagation, neighbours, visibility
from linstereo_ros.model.updater import Updater


class Evidence(NamedTuple):
    """What stays fixed while the disparity is refined. Lists run over strides 4, 8, 16."""

    contexts: list[Tensor]
    pyramids: list[Tensor]
    belief: Tensor  # logits over the stride-4 bins, less their peak
    fine: FineEvidence | None = None


class State(NamedTuple):
    disparity: Tensor  # in stride-4 cells
    hidden: list[Tensor]
    plane: Tensor | None = None  # the candidate that the coarse strides proposed, for the loss


class Refinement(nn.Module):
    """Disparities are in stride-4 cells, and reach the layers only as differences.

    The update mixes candidates and adds a residual, so that an edge can move by copying rather
    than by passing through the depths in between. The candidates are the cell's own disparity and
    its neighbours', and in generation 2 also its rival's and its plane's.
    """

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.radius, fine = architecture.radius, architecture.generation == 2
        matching, candidates = LEVELS * (2 * self.radius + 1), 1 + NEIGHBOURS + 2 * fine
        coarse = matching + 5 + fine
        evidence = (matching + 2 * candidates + 3 + fine * (candidates + 3), coarse, coarse)
        self.updaters: Any = nn.ModuleList(Updater(i, evidence[i], architecture) for i in range(3))
        width = architecture.hidden_widths[0]
        self.head = nn.Sequential(
            depthwise(width), with_relu(conv(width, width, 1), architecture.leak)
        )
        self.choice = conv(width, candidates, 1)
        self.residual = conv(width, 1, 1)
        self.trust = nn.Parameter(torch.ones(1))
        self.propagation = Propagation(width)
        self.plane = PlaneCandidate(architecture.hidden_widths[1]) if fine else None

    def forward(self, evidence: Evidence, state: State) -> State:
        """Without pyramids at the coarse strides, the stride-8 updater runs without input."""
        disparity, hidden = state.disparity.detach(), list(state.hidden)
        contexts, pyramids, belief, fine = evidence
        if len(pyramids) == 1:
            hidden[1] = self.updaters[1].without_input(hidden[1])
        for level in range(len(pyramids) - 1, 0, -1):
            seen = self._coarse_view(evidence, disparity, level)
            hidden[level] = self.updaters[level](hidden, contexts[level], seen)

        options, plane = [disparity, neighbours(disparity, REACHES)], None
        if fine and self.plane:
            plane = self.plane(disparity, hidden[1])
            options += [fine.rival, plane.detach()]
        candidates = torch.cat(options, 1)
        steps = candidates - disparity
        probes = torch.cat([candidates, disparity - 1, disparity + 1], 1)
        support = squash((nearest if fine else sample)(belief, probes) / 4)
        views = [
            look_up(pyramids[0], int(belief.shape[1]), disparity, self.radius),
            squash(2 * steps[:, 1:]),
            2 * support,
            visibility(disparity),
        ]
        if fine:
            around = torch.cat([2 * disparity - 1, 2 * disparity, 2 * disparity + 1], 1)
            patches = sample(fine.patches, around), nearest(fine.patches, 2 * candidates[:, 1:])
            views += [2 * torch.cat(patches, 1), fine.certainty]
        hidden[0] = self.updaters[0](hidden, contexts[0], torch.cat(views, 1))

        decoded = self.head(hidden[0])
        choice = 3 * self.choice(decoded).contiguous() + 4 * self.trust * support[:, :-2]
        copied = self.propagation(disparity, steps, choice, contexts[0], decoded)
        return State(copied + 0.25 * self.residual(decoded).float(), hidden, plane)

    def _coarse_view(self, evidence: Evidence, disparity: Tensor, level: int) -> Tensor:
        coarse = F.avg_pool2d(disparity, 2**level) / 2**level
        bins = int(evidence.belief.shape[1]) >> level
        views = [
            look_up(evidence.pyramids[level], bins, coarse, self.radius),
            squash(2 * (neighbours(coarse, (1,)) - coarse)),
            squash((coarse - coarse.mean((2, 3), keepdim=True)) / 2),
        ]
        if evidence.fine:
            views.append(2 * F.avg_pool2d(evidence.fine.certainty, 2**level))
        return torch.cat(views, 1)
