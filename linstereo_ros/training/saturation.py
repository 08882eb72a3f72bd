"""Keeps channels from going dead.

Muon's steps do not shrink with the gradient. A channel that is briefly of no use is therefore
pushed far past its ReLU's or gate's working range, where no gradient can bring it back.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import pairwise

import torch
from torch import Tensor, nn

from linstereo_ros.model.start import LearnedStart
from linstereo_ros.model.updater import GatedPala

RELU_LIMIT = 1.25  # standard deviations below zero: a tenth of the values still pass
SQUASHED_LIMIT = 2.5


def _channel_means(x: Tensor) -> Tensor:
    return x.mean((0, *range(2, x.dim()))).float()


def _shut(x: Tensor) -> Tensor:
    spread = x.detach()[..., ::3, ::3].transpose(0, 1).flatten(1).float().std(1, correction=0)
    return -_channel_means(x) / (spread + 0.05) - RELU_LIMIT


def _saturated(x: Tensor) -> Tensor:
    return _channel_means(x).abs() - SQUASHED_LIMIT


@contextmanager
def watching(network: nn.Module) -> Iterator[list[Tensor]]:
    """Collects a penalty from each layer that runs, which is zero while its channels all work."""
    rules: dict[nn.Module, Callable[[Tensor], Tensor]] = {}
    for module in network.modules():
        if isinstance(module, nn.Sequential):
            rules |= {a: _shut for a, b in pairwise(module) if isinstance(b, nn.ReLU)}
        elif isinstance(module, GatedPala):
            rules |= {layer: _saturated for layer in (module.gate, module.candidate) if layer}
        elif isinstance(module, LearnedStart):
            rules |= dict.fromkeys((module.guide8, module.guide16), _saturated)
    penalties: list[Tensor] = []

    def note(layer: nn.Module, _: object, output: Tensor) -> None:
        excess = rules[layer](output).relu()
        penalties.append(nn.functional.huber_loss(excess, torch.zeros_like(excess)))

    with ExitStack() as hooks:
        for layer in rules:
            hooks.enter_context(layer.register_forward_hook(note))
        yield penalties
