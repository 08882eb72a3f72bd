"""What a checkpoint must say about itself for its network to be rebuilt."""

from dataclasses import dataclass
from typing import Literal

from linstereo_ros.faults import Fault

STRIDES = (4, 8, 16)
ALIGNMENT = 32  # image sizes and the disparity range are padded to a multiple of this


@dataclass(frozen=True)
class Architecture:
    """Triples run over strides 4, 8 and 16. `updater` to `volume` are the paper's ablations.

    Generation 2 adds a volume of small patches, plane and rival candidates, and a head that checks
    its result against the right view. It needs none of the rules that surround generation 1.
    """

    backbone: Literal["compact", "da3-base", "da3-small"] = "compact"
    start: Literal["learned", "prior", "zero"] = "learned"
    feature_widths: tuple[int, ...] = (32, 48, 64)
    matching_width: int = 32
    similarity: Literal["cosine", "dot"] = "cosine"
    hidden_widths: tuple[int, ...] = (32, 48, 64)
    attention_widths: tuple[int, ...] = (16, 32, 64)
    head_size: int = 16
    mlp_ratios: tuple[int, ...] = (1, 2, 2)
    gate_groups: int = 8
    radius: int = 2
    updater: Literal["pala", "convgru"] = "pala"
    rope: Literal["asymmetric", "symmetric", "none"] = "asymmetric"
    local_encoding: bool = True
    gate: bool = True
    volume: Literal["hierarchical", "pooled"] = "hierarchical"
    generation: Literal[1, 2] = 1

    def __post_init__(self) -> None:
        triples = self.feature_widths, self.hidden_widths, self.attention_widths, self.mlp_ratios
        sizes = [n for triple in triples for n in triple]
        sizes += self.matching_width, self.head_size, self.gate_groups, self.radius
        if any(len(triple) != 3 for triple in triples) or not all(0 < n <= 1024 for n in sizes):
            raise Fault(
                "bad setting", "An architecture's sizes are 1 to 1024, and its lists have three"
            )
        parts = [width % self.head_size for width in self.attention_widths]
        parts += [width % self.gate_groups for width in self.hidden_widths]
        if any(parts) or self.head_size % 4:
            seen = "head_size must be a multiple of 4 that divides attention_widths"
            raise Fault("bad setting", f"{seen}, and gate_groups must divide hidden_widths")
        if self.start == "prior" and self.backbone == "compact":
            raise Fault("bad setting", "The start `prior` needs a DA3 backbone's monocular depth")
        if self.generation == 2 and (self.backbone, self.start) != ("compact", "learned"):
            raise Fault(
                "bad setting", "Generation 2 needs the compact backbone and a learned start"
            )

    @property
    def leak(self) -> float:
        """The activations' slope below zero. With one, no channel is ever without a gradient."""
        return 0.1 if self.generation == 2 else 0.0


def aligned(length: int) -> int:
    return -(-length // ALIGNMENT) * ALIGNMENT
