import torch
from torch import nn

from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.network import build
from linstereo_ros.model.ranges import measure


def test_ranges_are_by_channel_and_only_for_dense_windows():
    layers = nn.Sequential(nn.Conv2d(2, 2, 3), nn.Conv2d(2, 2, 1), nn.Conv2d(2, 2, 3, groups=2))
    ramp = torch.linspace(0, 1, 64).reshape(8, 8)
    ranges = measure(layers, [(torch.stack([ramp, -3 * ramp])[None],)])
    torch.testing.assert_close(ranges, {"0": torch.tensor([[0.0, -3], [1, 0]])})


@torch.no_grad()
def test_an_updater_whose_input_is_shut_is_left_out_at_no_loss():
    torch.manual_seed(0)
    network, views = build(Architecture()).eval(), torch.randint(255, (2, 1, 64, 96, 3))
    network.ranges = measure(network, [(*views, 2, 32)])
    assert network.levels == (3, 3)
    nn.init.constant_(network.refinement.updaters[1].own.bias, -1000)
    whole = network(*views, 3, 32)
    network.ranges = measure(network, [(*views, 2, 32)])
    assert network.levels == (1, 2)
    torch.testing.assert_close(network(*views, 3, 32), whole, atol=1e-3, rtol=1e-3)
