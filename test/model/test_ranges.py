import torch
from torch import nn

from linstereo_ros.datasets.motorcycle import motorcycle
from linstereo_ros.model import checkpoint
from linstereo_ros.model.ranges import measure


def test_ranges_are_by_channel_and_only_for_dense_windows():
    layers = nn.Sequential(nn.Conv2d(2, 2, 3), nn.Conv2d(2, 2, 1), nn.Conv2d(2, 2, 3, groups=2))
    ramp = torch.linspace(0, 1, 64).reshape(8, 8)
    ranges = measure(layers, [(torch.stack([ramp, -3 * ramp])[None],)])
    torch.testing.assert_close(ranges, {"0": torch.tensor([[0.0, -3], [1, 0]])})


@torch.no_grad()
def test_leaving_out_the_idle_updaters_changes_nothing():
    network = checkpoint.load(checkpoint.locate(None))[0]
    views = [torch.from_numpy(view[None, 96:320, 192:544].copy()) for view in motorcycle()[:2]]
    assert network.train().levels == (3, 3) and network.eval().levels == (1, 2)
    short = torch.cat(network(*views, 3, 64))
    network.ranges = {}
    assert network.levels == (3, 3)
    assert (torch.cat(network(*views, 3, 64)) - short).abs().quantile(0.999) < 0.01
