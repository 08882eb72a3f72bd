"""A CUDA graph cannot record a copy from the host, or a wait for the device.

The `meta` device shows both without a GPU: it has no values to wait for, so a wait raises.
"""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from linstereo_ros.backends.export import with_examples
from linstereo_ros.backends.stages import Shape, stages_of
from linstereo_ros.model import checkpoint

META = torch.device("meta")


class HostTensors(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        tensors = [x for x in tree_leaves((args, kwargs, result)) if isinstance(x, torch.Tensor)]
        if any(x.device != META and x.numel() for x in tensors):
            self.operations.append(operation)
        return result


def test_the_check_sees_a_copy_and_a_wait():
    with HostTensors() as seen:
        on_device = torch.zeros(3).to(META)
    assert seen.operations
    with pytest.raises(RuntimeError):
        on_device.sum().item()


@pytest.mark.parametrize(("generation", "scale"), [(1, 1), (2, 1), (2, 1.5)])
@torch.no_grad()
def test_no_stage_copies_from_the_host_or_waits_for_it(generation, scale, second_model):
    network = checkpoint.load(checkpoint.locate(None) if generation == 1 else second_model)[0]
    stages = stages_of(network.to(META), Shape((64, 96), 64, scale), None)
    for stage, inputs, _ in with_examples(stages, META):  # its run puts the constants there
        with HostTensors() as seen:
            stage(*inputs)
        assert seen.operations == [], stage.name
