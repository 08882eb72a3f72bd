"""LinStereo: encode once, build the volumes, start, refine T times, upsample."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.architecture import STRIDES, Architecture, aligned
from linstereo_ros.model.backbone import CompactBackbone, Features
from linstereo_ros.model.cost_volume import pyramid, similarities
from linstereo_ros.model.fine_start import FineStart, PatchVolume, fine_evidence
from linstereo_ros.model.foundation import FoundationBackbone
from linstereo_ros.model.layers import conv, enlarge, tanh
from linstereo_ros.model.prior import DepthPrior
from linstereo_ros.model.ranges import Ranges
from linstereo_ros.model.refinement import Evidence, Refinement, State
from linstereo_ros.model.repetition import confidence, repeating
from linstereo_ros.model.start import LearnedStart, best_disparity, favouring
from linstereo_ros.model.upsampler import Estimate, Upsampler
from linstereo_ros.model.verifier import Verifier

LATE_STEP = 0.1  # stride-4 cells


class Pass(NamedTuple):
    """All that one forward pass found, for the loss to score."""

    features: tuple[Features, Features]
    volumes: list[Tensor]
    evidence: Evidence
    states: list[State]  # after each iteration
    estimate: Estimate


class LinStereo(nn.Module):
    """Images are RGB [B, H, W, 3] from 0 to 255, with H and W multiples of 32.

    `run` is the one forward pass. The back ends compile its steps, each as it stands.
    """

    def __init__(self, architecture: Architecture, backbone: nn.Module) -> None:
        super().__init__()
        self.architecture, self.backbone = architecture, backbone
        self.prior = DepthPrior() if architecture.start == "prior" else None
        widths = list(zip(architecture.feature_widths, architecture.hidden_widths, strict=True))
        self.matching = nn.ModuleList(conv(f, architecture.matching_width, 1) for f, _ in widths)
        self.first_hidden = nn.ModuleList(conv(f, h, 1) for f, h in widths)
        self.context = nn.ModuleList(conv(f, h, 1) for f, h in widths)
        fine = architecture.generation == 2
        self.patches = PatchVolume() if fine else None
        self.start: nn.Module | None = None
        if architecture.start == "learned":
            self.start = (
                FineStart(architecture) if fine else LearnedStart(architecture.feature_widths)
            )
        self.refinement = Refinement(architecture)
        self.upsampler = (
            Verifier(architecture) if fine else Upsampler(architecture.hidden_widths[0])
        )
        self.ranges = {}

    @property
    def ranges(self) -> Ranges:
        return self._ranges

    @ranges.setter
    def ranges(self, ranges: Ranges) -> None:
        passed = ranges.get("refinement.updaters.1.mix")
        self._ranges, self._coarse_input_shut = ranges, passed is not None and not passed.any()

    def run(self, left: Tensor, right: Tensor, iterations: int, max_disparity: int) -> Pass:
        features = self.encode(left, right)
        volumes = self.compare(*features, max_disparity)
        evidence, state = self.begin(features[0], volumes)
        if self.prior and features[0].monocular is not None:
            state = state._replace(disparity=self.prior(left, right, features[0].monocular)[0])
        states = []
        for iteration in range(1, iterations + 1):
            proposed = self.refinement(evidence, state)
            kept = self.settle(state.disparity, proposed.disparity, iteration)
            state = proposed._replace(disparity=kept)
            states.append(state)
        return Pass(features, volumes, evidence, states, self.finish(*features, state))

    def forward(
        self, left: Tensor, right: Tensor, iterations: int = 2, max_disparity: int = 192
    ) -> tuple[Tensor, Tensor]:
        """The disparity in pixels and the confidence, both [B, 1, H, W]."""
        found = self.run(left, right, iterations, max_disparity)
        return found.estimate.disparity, confidence(
            found.estimate.logit, self.repeats(found.volumes)
        )

    def encode(self, left: Tensor, right: Tensor) -> tuple[Features, Features]:
        return self.backbone(*(x.float().permute(0, 3, 1, 2) / 127.5 - 1 for x in (left, right)))

    def compare(self, left: Features, right: Features, max_disparity: int) -> list[Tensor]:
        """Similarities along the epipolar line: at each stride, and last of small patches."""
        span, cosine = aligned(max_disparity), self.architecture.similarity == "cosine"
        levels = zip(self._descriptors(left), self._descriptors(right), STRIDES, strict=True)
        volumes = [similarities(a, b, span // stride, cosine) for a, b, stride in levels]
        return (
            [*volumes, self.patches(left.detail, right.detail, span)] if self.patches else volumes
        )

    def _descriptors(self, view: Features) -> list[Tensor]:
        maps = [project(x) for project, x in zip(self.matching, view.maps, strict=True)]
        if self.architecture.volume == "hierarchical":
            return maps
        pooled = maps[0] + enlarge(maps[1]) + enlarge(maps[2], 4)
        return [F.avg_pool2d(pooled, stride // 4) for stride in STRIDES]

    def begin(
        self, left: Features, volumes: list[Tensor], guide: Tensor | None = None
    ) -> tuple[Evidence, State]:
        """A learned start leans towards a `guide`, in stride-4 cells.

        Without a learned start the disparity is zero, until the depth prior replaces it.
        """
        if self.start is None:
            best, belief = best_disparity(8 * volumes[0])
            disparity = torch.zeros_like(best)
        else:
            logits = self.start(volumes, left.maps)
            logits = logits if guide is None else favouring(logits, guide)
            disparity, belief = best_disparity(logits)
        informed, stateful = self.levels
        evidence = Evidence(
            [self.context[level](left.maps[level]) for level in range(informed)],
            [pyramid(volume) for volume in volumes[:informed]],
            belief,
            fine_evidence(volumes[3], belief, disparity) if self.patches else None,
        )
        hidden = [tanh(self.first_hidden[level](left.maps[level])) for level in range(stateful)]
        return evidence, State(disparity, hidden)

    def finish(self, left: Features, right: Features, state: State) -> Estimate:
        pixels = (left.pixels, right.pixels) if self.patches else ()
        return self.upsampler(state.disparity, state.hidden[0], left.detail, *pixels)

    # Generation 1 was released with the three rules below. Generation 2 runs without them.

    @property
    def levels(self) -> tuple[int, int]:
        """How many strides need evidence, and how many a hidden state.

        If the stride-8 updater's ReLU passes nothing, neither its evidence nor anything at
        stride 16 can reach the result.
        """
        return (1, 2) if self._coarse_input_shut and not self.training else (3, 3)

    @property
    def checks_repetition(self) -> bool:
        """The rule's thresholds hold for cosine similarities alone."""
        return self.architecture.similarity == "cosine" and not self.patches

    def repeats(self, volumes: list[Tensor]) -> Tensor | None:
        return repeating(volumes[0]) if self.checks_repetition else None

    def settle(self, before: Tensor, proposed: Tensor, iteration: int) -> Tensor:
        """The disparity to keep after `iteration`, counted from 1.

        From a learned start, two iterations get close, and later ones drift on plain surfaces.
        So from the second on, the result is the running mean of what they propose. They also
        wear thin things away, so a step away from the camera counts for a quarter; and their
        long steps are as often wrong as right, so those are cut short.
        """
        if self.training or self.patches or self.start is None or iteration <= 2:
            return proposed
        step = F.leaky_relu(proposed - before, 0.25).clamp(-LATE_STEP, LATE_STEP)
        return before + step / (iteration - 1)


def build(architecture: Architecture, backbone_weights: str = "") -> LinStereo:
    """A network with untrained weights; `checkpoint.load` gives a trained one."""
    if architecture.backbone == "compact":
        return LinStereo(architecture, CompactBackbone(architecture))
    return LinStereo(architecture, FoundationBackbone(architecture, backbone_weights))
