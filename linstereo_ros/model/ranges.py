"""How far each channel's values reach on their way into the costly convolutions.

A weights file carries these ranges. They set the steps of 8-bit arithmetic, and show which
updaters can be left out.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

Ranges = dict[str, Tensor]  # by layer: [2, channels], the lowest values and the highest
OUTLYING = 1e-4  # the share of a channel's values that lies beyond each end of its range
SAMPLES = 4096  # of each channel, each time that a layer runs


def costly_layers(network: nn.Module) -> dict[str, nn.Conv2d | nn.Conv3d]:
    """The dense convolutions with a window, but for the stem's, where rounding costs accuracy."""
    return {
        name: layer
        for name, layer in network.named_modules()
        if isinstance(layer, nn.Conv2d | nn.Conv3d)
        and layer.groups == 1
        and layer.kernel_size[-1] > 1
        and ".stem." not in name
    }


@torch.no_grad()
def measure(network: nn.Module, calls: Iterable[tuple[Any, ...]]) -> Ranges:
    """The ranges while the network is called with each of these arguments."""
    seen, generator = defaultdict(list), torch.Generator().manual_seed(0)

    def note(name: str, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        values = inputs[0].transpose(0, 1).flatten(1)
        places = torch.randint(values.shape[1], (SAMPLES,), generator=generator)
        seen[name].append(values[:, places].float().cpu())

    with ExitStack() as hooks:
        for name, layer in costly_layers(network).items():
            hooks.enter_context(layer.register_forward_pre_hook(partial(note, name)))
        for arguments in calls:
            network(*arguments)
    shares = torch.tensor([OUTLYING, 1 - OUTLYING])
    return {name: torch.cat(parts, 1).quantile(shares, 1) for name, parts in seen.items()}
