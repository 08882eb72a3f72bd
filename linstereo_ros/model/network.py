"""LinStereo: encode once, build the volumes, start, refine T times, upsample."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.architecture import STRIDES, Architecture, aligned
from linstereo_ros.model.backbone import CompactBackbone, Features
from linstereo_ros.model.cost_volume import correlate, pyramid
from linstereo_ros.model.foundation import FoundationBackbone
from linstereo_ros.model.layers import both_views, conv, enlarge, tanh
from linstereo_ros.model.prior import DepthPrior
from linstereo_ros.model.ranges import Ranges
from linstereo_ros.model.repetition import confidence, repeating
from linstereo_ros.model.start import LearnedStart, best_disparity
from linstereo_ros.model.updater import Refinement
from linstereo_ros.model.upsampler import Upsampler

LATE_STEP = 0.1  # stride-4 cells


class Evidence(NamedTuple):
    """What stays fixed while the disparity is refined. Lists run over strides 4, 8, 16."""

    contexts: list[Tensor]
    pyramids: list[Tensor]
    belief: Tensor  # logits over the stride-4 bins, less their peak


class State(NamedTuple):
    disparity: Tensor  # in stride-4 cells
    hidden: list[Tensor]


def _scaled(images: Tensor) -> Tensor:
    return images.float().permute(0, 3, 1, 2) / 127.5 - 1


def _apart(maps: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
    views = [both_views(x) for x in maps]
    return [left for left, _ in views], [right for _, right in views]


class LinStereo(nn.Module):
    """Images are uint8 RGB [B, H, W, 3], with H and W multiples of 32."""

    def __init__(self, architecture: Architecture, backbone: nn.Module) -> None:
        super().__init__()
        self.architecture, self.backbone = architecture, backbone
        self.prior = DepthPrior() if architecture.start == "prior" else None
        widths = list(zip(architecture.feature_widths, architecture.hidden_widths, strict=True))
        self.matching = nn.ModuleList(conv(f, architecture.matching_width, 1) for f, _ in widths)
        self.first_hidden = nn.ModuleList(conv(f, h, 1) for f, h in widths)
        self.context = nn.ModuleList(conv(f, h, 1) for f, h in widths)
        learned = architecture.start == "learned"
        self.start = LearnedStart(architecture.feature_widths) if learned else None
        self.refinement = Refinement(architecture)
        self.upsampler = Upsampler(architecture.hidden_widths[0])
        self.ranges: Ranges = {}

    @property
    def levels(self) -> tuple[int, int]:
        """How many strides need evidence, and how many a hidden state.

        If the stride-8 updater's ReLU passes nothing, neither its evidence nor anything at
        stride 16 can reach the result.
        """
        passed = self.ranges.get("refinement.updaters.1.mix")
        return (3, 3) if self.training or passed is None or passed.any() else (1, 2)

    def encode(self, left: Tensor, right: Tensor) -> Features:
        return self.backbone(_scaled(torch.cat([left.float(), right.float()])))

    def encode_apart(self, left: Tensor, right: Tensor) -> tuple[Features, list[Tensor]]:
        """The left views' features and the right views' maps. One view fits a cache better."""
        if isinstance(self.backbone, CompactBackbone):
            ours, theirs = (self.backbone.describe(_scaled(view)) for view in (left, right))
            return ours, theirs.maps
        features = self.encode(left, right)
        left_maps, right_maps = _apart(features.maps)
        return features._replace(maps=left_maps), right_maps

    def volumes(self, features: list[Tensor], max_disparity: int) -> list[Tensor]:
        return self.compare(*_apart(features), max_disparity)

    def compare(self, left: list[Tensor], right: list[Tensor], max_disparity: int) -> list[Tensor]:
        """Similarities along the epipolar line, at each stride."""
        volumes = []
        for ours, theirs, stride in zip(self._rows(left), self._rows(right), STRIDES, strict=True):
            band = correlate(ours, theirs, aligned(max_disparity) // stride)
            volume = band.reshape(int(left[0].shape[0]), -1, *(int(n) for n in band.shape[1:]))
            volumes.append(volume.permute(0, 3, 1, 2).contiguous())
        return volumes

    def _rows(self, features: list[Tensor]) -> list[Tensor]:
        """[B H, W, C] at each stride, scaled so that their products are the similarities."""
        maps = [project(x) for project, x in zip(self.matching, features, strict=True)]
        if self.architecture.volume == "pooled":
            pooled = maps[0] + enlarge(maps[1]) + enlarge(maps[2], 4)
            maps = [F.avg_pool2d(pooled, stride // 4) for stride in STRIDES]
        rows = [x.permute(0, 2, 3, 1).flatten(0, 1) for x in maps]
        if self.architecture.similarity == "dot":
            return [x * self.architecture.matching_width**-0.25 for x in rows]
        lengths = [torch.linalg.vector_norm(x.float(), 2, 2, True) for x in rows]
        return [x * (n * n + 1e-4).rsqrt().to(x.dtype) for x, n in zip(rows, lengths, strict=True)]

    def begin(self, features: list[Tensor], volumes: list[Tensor]) -> tuple[Evidence, State]:
        return self.begin_from(_apart(features)[0], volumes)

    def begin_from(self, left: list[Tensor], volumes: list[Tensor]) -> tuple[Evidence, State]:
        """Without a learned start the disparity is zero, until `warm_start` replaces it."""
        if self.start is None:
            best, belief = best_disparity(8 * volumes[0])
            disparity = torch.zeros_like(best)
        else:
            disparity, belief = best_disparity(self.start(volumes[0], volumes[1], left))
        informed, stateful = self.levels
        evidence = Evidence(
            [self.context[level](left[level]) for level in range(informed)],
            [pyramid(volume) for volume in volumes[:informed]],
            belief,
        )
        hidden = [tanh(self.first_hidden[level](left[level])) for level in range(stateful)]
        return evidence, State(disparity, hidden)

    def repeats(self, volumes: list[Tensor]) -> Tensor:
        """The rule's thresholds hold for cosine similarities alone."""
        return repeating(volumes[0]) * float(self.architecture.similarity == "cosine")

    def warm_start(self, state: State, left: Tensor, right: Tensor, features: Features) -> State:
        if self.prior is None or features.monocular is None:
            return state
        return State(self.prior(left, right, features.monocular)[0], state.hidden)

    def refine(self, evidence: Evidence, state: State) -> State:
        known = state.disparity.detach()
        return State(*self.refinement(known, state.hidden, *evidence))

    def settle(self, before: Tensor, proposed: Tensor, iteration: int) -> Tensor:
        """The disparity to keep after `iteration`, counted from 1.

        From a learned start, two iterations get close, and later ones drift on plain surfaces.
        So from the second on, the result is the running mean of what they propose. They also
        wear thin things away, so a step away from the camera counts for a quarter; and their
        long steps are as often wrong as right, so those are cut short.
        """
        if self.start is None or iteration <= 2:
            return proposed
        step = F.leaky_relu(proposed - before, 0.25).clamp(-LATE_STEP, LATE_STEP)
        return before + step / (iteration - 1)

    def finish(self, features: Features, state: State) -> tuple[Tensor, Tensor]:
        """The disparity in pixels and the confidence's logit, both [B, 1, H, W]."""
        return self.upsampler(state.disparity, state.hidden[0], features.detail)

    def forward(
        self, left: Tensor, right: Tensor, iterations: int = 2, max_disparity: int = 192
    ) -> tuple[Tensor, Tensor]:
        """The disparity in pixels and the confidence, both [B, 1, H, W]."""
        features, right_maps = self.encode_apart(left, right)
        volumes = self.compare(features.maps, right_maps, max_disparity)
        evidence, state = self.begin_from(features.maps, volumes)
        state = self.warm_start(state, left, right, features)
        for iteration in range(1, iterations + 1):
            proposed, hidden = self.refine(evidence, state)
            state = State(self.settle(state.disparity, proposed, iteration), hidden)
        disparity, logit = self.finish(features, state)
        return disparity, confidence(logit, self.repeats(volumes))


def build(architecture: Architecture, backbone_weights: str = "") -> LinStereo:
    """A network with untrained weights; `checkpoint.load` gives a trained one."""
    if architecture.backbone == "compact":
        return LinStereo(architecture, CompactBackbone(architecture))
    return LinStereo(architecture, FoundationBackbone(architecture, backbone_weights))
