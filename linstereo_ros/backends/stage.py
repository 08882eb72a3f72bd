"""A part of a frame's work, from named tensors to named tensors, which any runtime can run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from linstereo_ros.model.architecture import STRIDES
from linstereo_ros.model.fine_start import FineEvidence
from linstereo_ros.model.frame import quality
from linstereo_ros.model.layers import computing_in
from linstereo_ros.model.network import LinStereo

# A compiled stage. Its results may be its own buffers, valid until it is called again.
# On a CPU, the refinement's stay valid for one call more.
Graph = Callable[..., Sequence[Tensor]]
Names = tuple[str, ...]
Values = dict[str, Tensor]


def per_stride(levels: int, *names: str) -> Names:
    return tuple(f"{name}{stride}" for name in names for stride in STRIDES[:levels])


VIEWS = "left", "right"
# What convolutions read and write passes between stages as [B, H, W, C], their own layout.
CHANNELS_LAST = {
    *per_stride(
        len(STRIDES), "left_features", "right_features", "context", "hidden", "next_hidden"
    ),
    *("left_detail", "right_detail"),
}


@dataclass(frozen=True)
class Shape:
    """What is compiled in."""

    size: quality.Size  # of the padded images
    max_disparity: int
    scale: float = 1.0  # at which the network sees them

    @property
    def network_size(self) -> quality.Size:
        return quality.scaled(self.size, self.scale)

    @property
    def zoom(self) -> float:
        return self.network_size[1] / self.size[1]


class Stage(nn.Module):
    """With `half`, the network's convolutions and products run in it; disparities stay in FP32."""

    name: str
    in_network = True
    prefix = ""  # tells a guiding pass's stages from the others

    def __init__(self, network: LinStereo, shape: Shape, half: torch.dtype | None) -> None:
        super().__init__()
        self.network, self.shape, self.half_type = network, shape, half if self.in_network else None
        self.eval()
        informed, stateful = network.levels
        self.fine = network.architecture.generation == 2
        self.evidence = (*per_stride(informed, "context", "pyramid"), "belief")
        self.evidence += FineEvidence._fields * self.fine
        self.state = ("cells", *per_stride(stateful, "hidden"))
        self.repeats = ("repeats",) * network.checks_repetition
        self.guided = self.fine and shape.scale > 1
        self.resized = ("resized_left", "resized_right") * (shape.network_size != shape.size)
        self.inputs, self.outputs = self.names()

    @property
    def label(self) -> str:
        """Unique within a frame."""
        return self.prefix + self.name

    def names(self) -> tuple[Names, Names]:
        """Of the inputs, and of the outputs."""
        raise NotImplementedError

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        def laid_out(names: Names, values: Sequence[Tensor], *order: int) -> Values:
            pairs = zip(names, values, strict=True)
            return {name: x.permute(order) if name in CHANNELS_LAST else x for name, x in pairs}

        with computing_in(self.half_type, tensors[0].device):
            found = self.compute(laid_out(self.inputs, tensors, 0, 3, 1, 2))
            return tuple(
                laid_out(self.outputs, [found[n] for n in self.outputs], 0, 2, 3, 1).values()
            )

    def compute(self, given: Values) -> Values:
        raise NotImplementedError

    def _of_views(self, first: Names, fine: str) -> Names:
        return (*first, *(f"{view}_{fine}" for view in VIEWS if self.fine))
