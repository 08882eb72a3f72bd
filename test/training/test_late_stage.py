import json
from dataclasses import replace

import pytest
import torch

from linstereo_ros.cli import main
from linstereo_ros.faults import Fault
from linstereo_ros.model import checkpoint
from linstereo_ros.training import loop
from linstereo_ros.training.recipe import LateStage, Recipe

EARLY = "crop: [64, 64]\nbatch: 2\nsteps: 3\n"
BOTH = "crop: [64, 64]\nbatch: 2\nsteps: 6\nlate_stage: {start: 3, batch: 1, crop: [64, 96]}\n"


@pytest.fixture
def train(tmp_path):
    def run(name, recipe, *more):
        (tmp_path / "recipe.yaml").write_text(recipe)
        config = "--config", str(tmp_path / "recipe.yaml")
        return main(["train", str(tmp_path / name), *config, "--device", "cpu", *more])

    return run


def test_each_stage_has_its_own_plateau_and_decay():
    early = Recipe(steps=1000)
    both = replace(
        early, steps=3000, late_stage=LateStage(1000, learning_rate=0.001, decay_share=0.5)
    )
    assert all(both.rate(step) == early.rate(step) for step in range(1000))
    assert both.rate(1100) == both.rate(1999) == 0.001
    assert max(both.rate(1000), both.rate(2999)) < 0.00002
    assert replace(both, steps=500).stages() == replace(early, steps=500).stages()


def test_a_finished_run_gains_a_late_stage_and_ends_as_an_unbroken_one(train, tmp_path):
    assert train("whole", BOTH) == train("staged", EARLY) == 0
    assert train("staged", BOTH, "--stop-at", "4") == train("staged", BOTH) == 0
    whole, staged = (
        checkpoint.read_tensors(tmp_path / name / "model.safetensors")
        for name in ("whole", "staged")
    )
    torch.testing.assert_close(staged[0], whole[0])
    assert staged[1]["run"] == whole[1]["run"] and staged[1]["steps"] == 6


def test_the_weights_of_the_first_stage_go_on_with_the_late_ones_batch(
    train, tmp_path, monkeypatch
):
    assert train("early", EARLY) == 0
    sizes, learn = [], loop.Trainer._learn

    def watched(trainer, objective, batch, reach):
        sizes.append(batch.left.shape[0])
        return learn(trainer, objective, batch, reach)

    monkeypatch.setattr(loop.Trainer, "_learn", watched)
    start = "--start-from", str(tmp_path / "early/model.safetensors")
    assert train("late", BOTH, *start, "--validate-every", "6") == 0
    assert sizes == [1, 1, 1]
    assert json.loads((tmp_path / "late/validation.jsonl").read_text())["crops"] == 3 * 2 + 3


def test_the_shipped_weights_go_on_in_their_recipes_late_stage(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "RANGE_PAIRS", 1)
    words = "--config config/second.yaml --start-from shipped --steps 120000 --stop-at 101601"
    assert main(["train", str(tmp_path / "run"), *words.split(), "--device", "cpu"]) == 0
    header = checkpoint.read_tensors(tmp_path / "run/model.safetensors")[1]
    assert header["steps"] == header["run"]["step"] == 101601


def test_a_late_stage_is_not_slipped_under_steps_already_taken(train, capsys):
    assert train("run", EARLY, "--steps", "4") == 0
    assert train("run", BOTH) == 1 and "has late_stage" in capsys.readouterr().err


@pytest.mark.parametrize("values", [{"start": -1}, {"crop": (64, 70)}, {"batch": 0}])
def test_a_bad_late_stage_is_refused_before_the_first(values):
    with pytest.raises(Fault, match=next(iter(values))):
        Recipe(late_stage=LateStage(**{"start": 100} | values))
