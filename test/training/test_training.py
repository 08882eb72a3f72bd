import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
import yaml
from misses import missed
from wall import pair

from linstereo_ros import StereoMatcher
from linstereo_ros.cli import main
from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.model import checkpoint
from linstereo_ros.model.ranges import costly_layers
from linstereo_ros.training import loop
from linstereo_ros.training.recipe import Recipe
from linstereo_ros.training.replay import directly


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


@pytest.mark.parametrize(
    ("generation", "recipe"),
    [
        (1, ""),
        pytest.param(2, "", marks=missed("after such rough steps, INT8 fails the parity check")),
        (2, "crop: [96, 160]\nsteps: 2\nlearning_rate: 1e-5\n"),
    ],
)
def test_a_finished_run_has_the_ranges_for_8_bit_arithmetic(train, tmp_path, model, recipe):
    if recipe:
        (tmp_path / "tiny.yaml").write_text(recipe)
    assert main(train("run", "--start-from", model or "shipped")) == 0
    matcher = StereoMatcher(model=tmp_path / "run/model.safetensors", max_disparity=64)
    network, matcher.runner.half = matcher.runner.network, None  # as without bf16
    assert set(network.ranges) == set(costly_layers(network))
    assert abs(np.median(matcher(*pair(8)).disparity) - 8) < 0.5
    assert (matcher.backend, matcher.runner.precision) == ("openvino", "int8")


def test_a_new_run_takes_its_network_and_loss_from_the_weights(train, tmp_path):
    assert main(train("run", "--start-from", "shipped", "--steps", "1")) == 0
    ours, theirs = (
        checkpoint.read_tensors(path)[1]["run"]["recipe"]
        for path in (tmp_path / "run/model.safetensors", checkpoint.locate(None))
    )
    assert all(ours[name] == theirs[name] for name in ("architecture", "loss_weights"))
    assert ours["batch"] == 2 != theirs["batch"]


def test_a_run_begun_from_earlier_shipped_weights_resumes(train, tmp_path, first_model):
    for name, *more in (("whole",), ("staged", "--stop-at", "3")):
        assert main(train(name, "--start-from", str(first_model), *more)) == 0
    assert main(train("staged", "--start-from", "shipped")) == 0
    torch.testing.assert_close(weights(tmp_path / "staged"), weights(tmp_path / "whole"))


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
    (tmp_path / "tiny.yaml").write_text(
        "crop: [64, 64]\nbatch: 4\nsteps: 3\nlearning_rate: 1e-4\nweight_decay: 0"
    )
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
    moves = {name: (w - shipped[name]).abs().max() for name, w in weights(tmp_path / "run").items()}
    assert max(moves.values()) < 0.01
    # Without weight decay, only a gradient moves a weight.
    assert all(moves[name] > 1e-6 for name in moves if name.startswith(("backbone", "upsampler")))


@pytest.mark.gpu
@pytest.mark.parametrize("generation", [1, 2])
def test_replayed_steps_train_as_plain_ones_do(train, tmp_path, model, monkeypatch):
    """Steps 24 to 47 replay the graphs of the first 24, on other samples and at other rates."""
    recipe = "crop: [64, 96]\nbatch: 2\nsteps: 48\niterations: [2]\nlearning_rate: 1e-4"
    (tmp_path / "tiny.yaml").write_text(recipe + "\naveraging: 0")
    words = "--device", "cuda", "--workers", "2", "--start-from", model or "shipped"
    assert main(train("replayed", *words)) == 0
    monkeypatch.setattr(loop.Trainer, "_launcher", lambda _: directly)
    assert main(train("plain", *words)) == 0
    start = checkpoint.read_tensors(checkpoint.locate(model))[0]
    replayed, plain = (
        torch.cat([(w - start[n]).flatten() for n, w in weights(tmp_path / name).items()])
        for name in ("replayed", "plain")
    )
    assert (replayed - plain).norm() < 0.25 * plain.norm()  # a GPU's sums vary from run to run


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


SECOND = "architecture: {generation: 2}\ncrop: [64, 64]\nbatch: 2\nsteps: 4\n"


def test_a_damaged_state_is_refused_and_the_weights_go_on_from_their_step(train, tmp_path, capsys):
    assert main(train("run", "--stop-at", "3")) == 0
    state = tmp_path / "run/state.safetensors"
    content = state.read_bytes()
    state.write_bytes(damaged := content[:-100_000] + bytes(65536) + content[-34_464:])
    assert main(train("run")) == 1 and "is damaged" in capsys.readouterr().err
    assert state.read_bytes() == damaged
    assert main(train("again", "--start-from", str(tmp_path / "run/model.safetensors"))) == 0
    header = checkpoint.read_tensors(tmp_path / "again/model.safetensors")[1]
    assert header["steps"] == header["run"]["step"] == 6
    before, after = weights(tmp_path / "run"), weights(tmp_path / "again")
    assert 0 < max((after[name] - before[name]).abs().max() for name in before) < 1e-3


KILLED_WHILE_SAVING = """
import os, signal
from linstereo_ros.training import loop
{} = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
import linstereo_ros.__main__
"""


@pytest.mark.parametrize("step", ["os.replace", "loop.Trainer._ranges"])
def test_a_kill_in_the_first_save_or_before_the_ranges_loses_nothing(train, tmp_path, step):
    words = train("run", "--steps", "2")
    killed = subprocess.run([sys.executable, "-c", KILLED_WHILE_SAVING.format(step), *words])
    assert killed.returncode == -signal.SIGKILL and any((tmp_path / "run").iterdir())
    assert main(words) == 0
    network, steps = checkpoint.load(tmp_path / "run/model.safetensors")
    assert steps == 2 and network.ranges


def test_scores_and_live_channels_appear_as_it_runs(train, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(loop, "VALIDATION_PAIRS", 8)
    (tmp_path / "tiny.yaml").write_text(SECOND)
    assert main(train("run", "--validate-every", "2", "--workers", "1")) == 0
    log = [
        json.loads(line) for line in (tmp_path / "run/validation.jsonl").read_text().splitlines()
    ]
    assert [entry["crops"] for entry in log] == [4, 8]
    assert 0 < log[1]["scores"]["bad"] <= 100 and log[1]["live"]["refinement.updaters.1.relu"] > 50
    assert f"Validation at step 4, in %: bad {log[1]['scores']['bad']:g}" in capsys.readouterr().out
