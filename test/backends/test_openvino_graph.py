import io

import numpy as np
import pytest
import torch
from torch import nn

from linstereo_ros.backends.cpu_runtimes import OpenVino

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


def rewritten(layers, values, change, *arguments):
    """The kinds of node in the graph after that change, and its result."""
    core = OpenVino(torch.device("cpu"), 1)._core
    from linstereo_ros.backends import openvino_graph

    torch.onnx.export(layers, (values,), exported := io.BytesIO(), dynamo=False)
    model = core.read_model(exported.getvalue())
    getattr(openvino_graph, change)(model, *arguments)
    found = core.compile_model(model, "CPU", {"EXECUTION_MODE_HINT": "ACCURACY"})(values.numpy())
    return {node.get_type_name() for node in model.get_ops()}, found[0]


@pytest.mark.parametrize("lowest", [0.0, -0.3])
def test_large_inputs_and_weights_do_not_overflow_8_bit_sums(lowest):
    torch.manual_seed(0)
    layers, values = nn.Sequential(nn.Conv2d(16, 16, 3)), 0.5 + 0.5 * torch.rand(1, 16, 24, 24)
    nn.init.uniform_(layers[0].weight, 0.5, 1)
    ranges = {"0": torch.tensor([[lowest], [1.0]]).expand(2, 16)}
    kinds, found = rewritten(layers, values, "quantise", ranges)
    assert "FakeQuantize" in kinds
    np.testing.assert_allclose(found, layers(values).detach(), rtol=0.02)


@pytest.mark.parametrize(
    ("channels", "pool", "convolved"),
    [(32, (2, 2), True), (1, (2, 2), False), (32, (4, 4), False), (32, (2, 1), False)],
)
def test_only_the_halving_of_a_wide_map_becomes_a_convolution(channels, pool, convolved):
    values = torch.randn(1, channels, 12, 20, generator=torch.Generator().manual_seed(0))
    layer = nn.AvgPool2d(*pool)
    kinds, found = rewritten(layer, values, "pool_by_convolving")
    assert ("AvgPool" not in kinds) == convolved
    np.testing.assert_allclose(found, layer(values), atol=1e-6)


def test_a_leaky_relus_output_is_rounded_more_finely_than_a_signed_range_would():
    layers = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1, bias=False))
    nn.init.dirac_(layers[0].weight)
    values = torch.linspace(-0.1, 1, 16 * 24 * 24).view(1, 16, 24, 24)
    ranges = {"0": torch.tensor([[-0.1], [1.0]]).expand(2, 16)}
    _, found = rewritten(layers, values, "quantise", ranges)
    np.testing.assert_allclose(found, values, atol=0.003)  # with 127 levels each way, 0.005


def test_small_weights_are_not_all_rounded_away_and_padding_stays_zero():
    layers, values = nn.Sequential(nn.Conv2d(16, 16, 3, padding=1)), torch.ones(1, 16, 24, 24)
    nn.init.constant_(layers[0].weight, 1 / 3 / 63)
    layers[0].weight.data[:, 0] = 1
    ranges = {"0": torch.tensor([[-0.1], [1.0]]).expand(2, 16)}
    _, found = rewritten(layers, values, "quantise", ranges)
    expected, inside = layers(values).detach(), np.s_[..., 1:-1, 1:-1]
    np.testing.assert_allclose(found[inside], expected[inside], rtol=0.005)
    np.testing.assert_allclose(found, expected, rtol=0.1)
