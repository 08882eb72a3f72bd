import json

import pytest
import safetensors.torch
import torch

from linstereo_ros.faults import Fault
from linstereo_ros.model import checkpoint
from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.network import build

SHIPPED = checkpoint.locate(None).read_bytes()


def rewritten(**changes):
    tensors, header = checkpoint.read_tensors(checkpoint.locate(None))
    return safetensors.torch.save(tensors, {"linstereo": json.dumps(header | changes)})


def test_weights_carry_their_architecture(tmp_path):
    network = build(Architecture(updater="convgru", radius=3))
    checkpoint.save(tmp_path / "m", network, checkpoint.trained_part(network), 7)
    loaded, steps = checkpoint.load(tmp_path / "m")
    assert (loaded.architecture, steps) == (network.architecture, 7)
    torch.testing.assert_close(loaded.state_dict(), network.state_dict())


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "damaged"),
        (SHIPPED[:-1000], "damaged"),
        (SHIPPED[:-1000] + bytes(1000), "checksum"),
        (b"\x80\x04cos\ngetcwd\n)R.", "not safetensors"),
        (safetensors.torch.save({"w": torch.ones(1)}), "does not hold LinStereo"),
        (rewritten(format_version=99), "format 99"),
        (rewritten(steps=0), "no training"),
        (rewritten(architecture={"radius": 5}), "do not fit"),
        (rewritten(ranges={"upsampler.detail": [[0], [1]]}), "ranges .* do not fit"),
        (rewritten(ranges={"upsampler.detail": [[float("nan")] * 16] * 2}), "ranges"),
        (rewritten(ranges={"upsampler.detail": "wide"}), "ranges"),
        (rewritten(ranges=[1]), "ranges"),
        (rewritten(steps="many"), "no training"),
        (
            rewritten(architecture={"hidden_widths": [1024] * 3, "mlp_ratios": [1024] * 3}),
            "not fit",
        ),
        (safetensors.torch.save({"w": torch.ones(1)}, {"linstereo": "[" * 10**5}), "damaged"),
        (
            safetensors.torch.save(
                {"w": torch.ones(1).bfloat16()}, {"linstereo": '{"format_version": 2}'}
            ),
            "32-bit",
        ),
    ],
    ids=range(16),
)
def test_bad_weights_are_one_clear_line(tmp_path, content, words):
    (tmp_path / "m").write_bytes(content)
    with pytest.raises(Fault, match=words) as caught:
        checkpoint.load(tmp_path / "m")
    assert "\n" not in str(caught.value)
