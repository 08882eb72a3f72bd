"""The network as four stages from named tensors to named tensors, which any runtime can run.

The refinement is a stage of its own, so the number of iterations is not compiled in.
"""

from collections.abc import Callable, Sequence
from itertools import repeat

import torch
from torch import Tensor, nn

from linstereo_ros.model.architecture import STRIDES
from linstereo_ros.model.network import Evidence, LinStereo, State
from linstereo_ros.model.repetition import confidence

# A compiled stage. Its results may be its own buffers, valid until it is called again.
# On a CPU, the refinement's stay valid for one call more.
Graph = Callable[..., Sequence[Tensor]]
Names = tuple[str, ...]


def _per_stride(levels: int, *names: str) -> Names:
    return tuple(f"{name}{stride}" for name in names for stride in STRIDES[:levels])


VIEWS, RESULTS = ("left", "right"), ("disparity", "confidence")
MAPS = _per_stride(len(STRIDES), "left_features", "right_features")


def _permuted(name: str, tensor: Tensor, order: tuple[int, ...]) -> Tensor:
    """What convolutions read and write passes between stages as [B, H, W, C], their own layout."""
    is_convolved = any(kind in name for kind in ("features", "detail", "context", "hidden"))
    return tensor.permute(order) if is_convolved else tensor


class Stage(nn.Module):
    """With `half`, convolutions and products run in that type; disparities stay in FP32."""

    name: str

    def __init__(self, network: LinStereo, max_disparity: int, half: torch.dtype | None) -> None:
        super().__init__()
        self.network, self.max_disparity, self.half_type = network, max_disparity, half
        self.eval()
        informed, stateful = network.levels
        self.evidence = (*_per_stride(informed, "context", "pyramid"), "belief")
        self.state = ("cells", *_per_stride(stateful, "hidden"))
        self.inputs, self.outputs = self.names()

    def names(self) -> tuple[Names, Names]:
        """Of the inputs, and of the outputs."""
        raise NotImplementedError

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        device, half = tensors[0].device.type, self.half_type
        with torch.autocast(device, half, enabled=half is not None, cache_enabled=False):
            given = map(_permuted, self.inputs, tensors, repeat((0, 3, 1, 2)))
            return tuple(map(_permuted, self.outputs, self.compute(*given), repeat((0, 2, 3, 1))))

    def compute(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        raise NotImplementedError


class Backbone(Stage):
    name = "backbone"

    def names(self) -> tuple[Names, Names]:
        return VIEWS, (*MAPS, "detail", *(["monocular"] if self.network.prior else []))

    def compute(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        (left, detail, monocular), right = self.network.encode_apart(*tensors)
        if monocular is None or self.network.prior is None:
            return *left, *right, detail
        return *left, *right, detail, monocular


class Volumes(Stage):
    name = "volumes"

    def names(self) -> tuple[Names, Names]:
        return MAPS, (*self.evidence, *self.state, "repeats")

    def compute(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        left, right = list(tensors[: len(STRIDES)]), list(tensors[len(STRIDES) :])
        volumes = self.network.compare(left, right, self.max_disparity)
        (contexts, pyramids, belief), (cells, hidden) = self.network.begin_from(left, volumes)
        return *contexts, *pyramids, belief, cells, *hidden, self.network.repeats(volumes)


class Refine(Stage):
    name = "refine"

    def names(self) -> tuple[Names, Names]:
        return (*self.evidence, *self.state), tuple(f"next_{name}" for name in self.state)

    def compute(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        levels = self.network.levels[0]
        belief, cells, *hidden = tensors[2 * levels :]
        evidence = Evidence(list(tensors[:levels]), list(tensors[levels : 2 * levels]), belief)
        state = self.network.refine(evidence, State(cells, hidden))
        return state.disparity, *state.hidden


class Upsample(Stage):
    name = "upsample"

    def names(self) -> tuple[Names, Names]:
        return ("cells", "hidden4", "detail", "repeats"), RESULTS

    def compute(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        disparity, logit = self.network.upsampler(*tensors[:3])
        return disparity, confidence(logit, tensors[3])


class Whole(Stage):
    """The four in one FP32 graph, for other programs to run."""

    name = "linstereo"

    def __init__(self, network: LinStereo, max_disparity: int, iterations: int) -> None:
        super().__init__(network, max_disparity, None)
        self.iterations = iterations

    def names(self) -> tuple[Names, Names]:
        return VIEWS, RESULTS

    def compute(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        return self.network(*tensors, self.iterations, self.max_disparity)


def stages_of(network: LinStereo, max_disparity: int, half: torch.dtype | None) -> list[Stage]:
    return [kind(network, max_disparity, half) for kind in (Backbone, Volumes, Refine, Upsample)]
