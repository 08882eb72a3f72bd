import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from linstereo_ros.cli import main
from linstereo_ros.model import checkpoint

STORED = Path(__file__).parents[1] / "stored"
every_format = pytest.mark.parametrize("version", range(1, checkpoint.FORMAT_VERSION + 1))


@every_format
@torch.no_grad()
def test_stored_weights_give_what_their_release_gave(version):
    folder = STORED / f"format{version}"
    assert checkpoint.read_tensors(folder / "model.safetensors")[1]["format_version"] == version
    network = checkpoint.load(folder / "model.safetensors")[0]
    images = np.random.RandomState(0).randint(0, 256, (2, 1, 32, 64, 3)).astype(np.uint8)
    found = torch.cat(network(*torch.from_numpy(images), 2, 32))
    np.testing.assert_allclose(found, np.load(folder / "output.npy"), atol=1e-5)


@every_format
def test_a_stored_run_resumes(version, tmp_path):
    run = shutil.copytree(STORED / f"format{version}", tmp_path / "run")
    before = checkpoint.read_tensors(run / "state.safetensors")[0]
    assert main(["train", str(run), "--config", str(STORED / "recipe.yaml")]) == 0
    after, header = checkpoint.read_tensors(run / "state.safetensors")
    assert header["step"] == checkpoint.load(run / "model.safetensors")[1] == 6
    name = "upsampler.detail.weight"
    assert 0 < (after[name] - before[name]).abs().max() < 0.01
