"""Keeps channels from going dead, and counts those that are alive.

Muon's steps do not shrink with the gradient. A channel that is briefly of no use is therefore
pushed far past its ReLU's or gate's working range, where no gradient can bring it back.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

import torch
from torch import Tensor, nn

RELU_LIMIT = 1.25  # standard deviations below zero: a tenth of the values still pass
SQUASHED_LIMIT = 2.5
SQUASHED = ("gate", "candidate", "guide8", "guide16")  # layers that feed a sigmoid or a tanh
LIVE_SHARE = 0.01  # of a channel's values must be in the working range

Note = Callable[[str, bool, Tensor], None]  # the layer, whether it is a ReLU, and the values


@contextmanager
def _hooked(network: nn.Module, note: Note) -> Iterator[None]:
    """Calls `note` with what goes into each ReLU, sigmoid and tanh."""

    def before(name: str, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        note(name, True, inputs[0])

    def after(name: str, _: nn.Module, __: object, output: Tensor) -> None:
        note(name, False, output)

    with ExitStack() as hooks:
        for name, layer in network.named_modules():
            if "frozen" in name:
                continue
            if isinstance(layer, nn.ReLU | nn.LeakyReLU):
                hooks.enter_context(layer.register_forward_pre_hook(partial(before, name)))
            elif name.rpartition(".")[2] in SQUASHED:
                hooks.enter_context(layer.register_forward_hook(partial(after, name)))
        yield


def _by_channel(x: Tensor) -> Tensor:
    return x.detach()[..., ::3, ::3].transpose(0, 1).flatten(1).float()


@contextmanager
def watching(network: nn.Module) -> Iterator[list[Tensor]]:
    """Collects a penalty from each layer that runs, which is zero while its channels all work."""
    penalties: list[Tensor] = []

    def note(_: str, is_relu: bool, x: Tensor) -> None:
        means = x.mean((0, *range(2, x.dim()))).float()
        if is_relu:
            excess = -means / (_by_channel(x).std(1, correction=0) + 0.05) - RELU_LIMIT
        else:
            excess = means.abs() - SQUASHED_LIMIT
        penalties.append(nn.functional.huber_loss(excess.relu(), torch.zeros_like(excess)))

    with _hooked(network, note):
        yield penalties


@contextmanager
def counting_live(network: nn.Module) -> Iterator[dict[str, Tensor]]:
    """Collects, by layer, which channels were in their working range on any of its runs."""
    live: dict[str, Tensor] = {}

    def note(name: str, is_relu: bool, x: Tensor) -> None:
        values = _by_channel(x)
        working = values > 0 if is_relu else values.abs() < 2 * SQUASHED_LIMIT
        live[name] = (working.float().mean(1) > LIVE_SHARE) | live.get(name, False)

    with _hooked(network, note):
        yield live
