import torch
from torch import nn

from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.layers import conv, with_relu
from linstereo_ros.model.network import build
from linstereo_ros.model.updater import GatedPala
from linstereo_ros.training.saturation import counting_live, watching


def test_only_a_dead_channel_is_pulled_back():
    torch.manual_seed(0)
    layer = with_relu(conv(4, 4))
    nn.init.constant_(layer[0].bias[2], -20)
    with watching(layer) as penalties:
        output = layer(torch.randn(2, 4, 24, 24))
    assert not output[:, 2].any()
    sum(penalties).backward()
    assert layer[0].bias.grad.sign().tolist() == [0, 0, -1, 0]


def test_a_gate_is_pulled_back_from_either_end():
    torch.manual_seed(0)
    cell = GatedPala(0, Architecture())
    nn.init.constant_(cell.gate.bias[0], -50)
    nn.init.constant_(cell.gate.bias[1], 50)
    with watching(cell) as penalties:
        cell(*torch.randn(2, 1, 32, 12, 12))
    sum(penalties).backward()
    assert cell.gate.bias.grad.sign().tolist() == [-1, 1, 0, 0, 0, 0, 0, 0]


def test_nothing_is_collected_afterwards():
    layer = with_relu(conv(4, 4))
    with watching(layer) as penalties:
        layer(torch.randn(1, 4, 6, 6))
    layer(torch.randn(1, 4, 6, 6))
    assert len(penalties) == 1


def test_the_share_of_live_channels_is_counted_at_an_updaters_input_too():
    torch.manual_seed(0)
    network = build(Architecture())
    nn.init.constant_(network.refinement.updaters[1].own.bias[:12], -50)
    with counting_live(network) as live:
        network(*torch.randint(255, (2, 1, 64, 96, 3)), 1, 32)
    alive = live["refinement.updaters.1.relu"]
    assert not alive[:12].any() and alive[12:].float().mean() > 0.7
