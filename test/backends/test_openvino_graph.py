import io

import numpy as np
import pytest
import torch
from torch import nn

from linstereo_ros.backends.cpu_runtimes import OpenVino


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("lowest", [0.0, -0.3])
def test_large_inputs_and_weights_do_not_overflow_8_bit_sums(lowest):
    core = OpenVino(torch.device("cpu"), 1)._core
    from linstereo_ros.backends.openvino_graph import quantise

    torch.manual_seed(0)
    layers, values = nn.Sequential(nn.Conv2d(16, 16, 3)), 0.5 + 0.5 * torch.rand(1, 16, 24, 24)
    nn.init.uniform_(layers[0].weight, 0.5, 1)
    torch.onnx.export(layers, (values,), exported := io.BytesIO(), dynamo=False)
    model = core.read_model(exported.getvalue())
    quantise(model, {"0": torch.tensor([[lowest], [1.0]]).expand(2, 16)})
    assert any(node.get_type_name() == "FakeQuantize" for node in model.get_ops())
    found = core.compile_model(model, "CPU", {"EXECUTION_MODE_HINT": "ACCURACY"})(values.numpy())
    np.testing.assert_allclose(found[0], layers(values).detach(), rtol=0.02)
