import os
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
import torch
import yaml
from wall import pair

from linstereo_ros import StereoMatcher
from linstereo_ros.cli import main
from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.model import checkpoint
from linstereo_ros.model.ranges import costly_layers
from linstereo_ros.training.augment import seen_from_right
from linstereo_ros.training.foreground import string_ropes
from linstereo_ros.training.losses import gradient_mismatch, smoothness
from linstereo_ros.training.recipe import Recipe
from linstereo_ros.training.scenes.render import render


@pytest.fixture
def train(tmp_path):
    (tmp_path / "tiny.yaml").write_text("crop: [64, 64]\nbatch: 2\nsteps: 6\nlearning_rate: 2e-3\n")
    return lambda name, *more: [
        "train",
        str(tmp_path / name),
        "--config",
        str(tmp_path / "tiny.yaml"),
        "--device",
        "cpu",
        *more,
    ]


def weights(folder):
    return checkpoint.read_tensors(folder / "model.safetensors")[0]


@pytest.mark.parametrize("seed", range(4))
def test_painted_ropes_are_where_their_disparity_says(seed):
    views = [np.full((96, 160, 3), 100, np.float32) for _ in range(2)]
    disparities = [np.full((96, 160), 5, np.float32) for _ in range(2)]
    string_ropes(np.random.default_rng(seed), views, disparities)
    rows, columns = np.nonzero((disparities[0] > 5) & seen_from_right(*disparities))
    disparity = disparities[0][rows, columns]
    there = rows, np.rint(columns - disparity).astype(int)
    assert (disparities[1][there] == disparity).mean() > 0.8
    assert np.median(np.abs(views[1][there] - views[0][rows, columns])) < 1
    assert np.median(np.abs(views[0][rows, columns] - 100)) > 5


@pytest.mark.parametrize("seed", range(4))
def test_a_scenes_views_agree_with_its_disparity(seed):
    scene = render(np.random.default_rng(seed), 96, 160, 20)
    rows, columns = np.indices((96, 160), np.float32)
    seen = seen_from_right(*scene.disparities) & (scene.disparities[0] > 0)

    def error(extra):
        warped = cv2.remap(
            scene.images[1], columns - scene.disparities[0] + extra, rows, cv2.INTER_LINEAR
        )
        return cv2.absdiff(warped, scene.images[0])[seen].mean()

    assert error(0) < min(error(-1), error(1))


def test_a_finished_run_has_the_ranges_for_8_bit_arithmetic(train, tmp_path):
    assert main(train("run", "--start-from", "shipped")) == 0
    matcher = StereoMatcher(model=tmp_path / "run/model.safetensors", max_disparity=64)
    network, matcher.runner.half = matcher.runner.network, None  # as without bf16
    assert set(network.ranges) == set(costly_layers(network))
    assert abs(np.median(matcher(*pair(8)).disparity) - 8) < 0.5
    assert (matcher.backend, matcher.runner.precision) == ("openvino", "int8")


def test_a_resumed_run_ends_where_an_unbroken_one_does(train, tmp_path):
    assert (
        main(train("whole"))
        == main(train("staged", "--stop-at", "3"))
        == main(train("staged"))
        == 0
    )
    torch.testing.assert_close(weights(tmp_path / "staged"), weights(tmp_path / "whole"))
    assert main(train("other", "--seed", "1")) == 0
    assert checkpoint.digest(weights(tmp_path / "other")) != checkpoint.digest(
        weights(tmp_path / "whole")
    )


def test_a_killed_run_resumes(train, tmp_path):
    code = "from linstereo_ros.training import loop; loop.SAVE_SECONDS = 0; "
    code += "import linstereo_ros.__main__"
    with subprocess.Popen(
        [sys.executable, "-c", code, *train("run", "--steps", "9999")]
    ) as process:
        while not (tmp_path / "run/model.safetensors").exists() and process.poll() is None:
            time.sleep(0.1)
        process.send_signal(signal.SIGKILL)
    step = checkpoint.read_tensors(tmp_path / "run/state.safetensors")[1]["step"]
    assert main(train("run", "--steps", str(step + 1))) == 0
    assert checkpoint.load(tmp_path / "run/model.safetensors")[1] == step + 1


def test_another_recipe_or_folder_is_never_overwritten(train, tmp_path, capsys):
    assert main(train("run", "--stop-at", "1")) == 0
    assert main(train("run", "--seed", "5")) == 1 and "has seed 0" in capsys.readouterr().err
    assert main(train("")) == 1 and "already exists" in capsys.readouterr().err


def test_two_processes_with_accumulation_and_mixed_precision(train, tmp_path):
    (tmp_path / "tiny.yaml").write_text("crop: [64, 64]\nbatch: 4\nsteps: 3\nlearning_rate: 1e-4\n")
    torchrun = "-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1"
    torchrun += f" --master-port {20000 + os.getpid() % 9999}"
    words = train("run", "--accumulate", "2", "--mixed-precision", "--start-from", "shipped")
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(
        [sys.executable, *torchrun.split(), "-m", "linstereo_ros", *words],
        check=True,
        env=environment,
        timeout=300,
    )
    shipped, header = checkpoint.read_tensors(checkpoint.locate(None))
    assert checkpoint.load(tmp_path / "run/model.safetensors")[1] == header["steps"] + 3
    assert all(
        0 < (tensor - shipped[name]).abs().max() < 0.01
        for name, tensor in weights(tmp_path / "run").items()
        if tensor.dim() > 1
    )


@pytest.mark.gpu
def test_training_on_cuda(train, tmp_path):
    assert main(train("run", "--device", "cuda", "--mixed-precision")) == 0
    assert StereoMatcher(model=tmp_path / "run/model.safetensors").device.startswith("cuda")


def test_the_papers_recipe():
    with open("config/paper.yaml") as file:
        recipe = from_mapping(Recipe, yaml.safe_load(file))
    assert (recipe.steps, recipe.batch, recipe.crop, recipe.iterations) == (
        200_000,
        8,
        (320, 640),
        (8,),
    )
    assert (recipe.gamma, recipe.smoothness_weight, recipe.gradient_weight) == (0.9, 0.001, 0.01)
    rates = [recipe.rate(step) for step in range(0, 200_000, 100)]
    assert max(rates) == pytest.approx(2e-4, rel=0.01) and max(rates[0], rates[-1]) < 1e-5


def test_the_papers_auxiliary_losses():
    step = (torch.arange(16) >= 8).float().expand(1, 1, 16, 16)
    flat, edged = torch.zeros(1, 16, 16, 3), 255 * step[0, ..., None].expand(1, 16, 16, 3)
    assert smoothness(step, edged) == pytest.approx(smoothness(step, flat) / np.e)
    known = torch.ones(1, 1, 16, 16, dtype=torch.bool)
    assert gradient_mismatch(5 + 0 * step, known) == 0
    assert gradient_mismatch(step, known) == pytest.approx(1 / 15 + 1 / 7 + 1 / 3 + 1)
