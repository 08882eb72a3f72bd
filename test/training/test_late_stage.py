import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml

from linstereo_ros.cli import main
from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.faults import Fault
from linstereo_ros.model import checkpoint
from linstereo_ros.training import batches, loop
from linstereo_ros.training.augment import Sample
from linstereo_ros.training.generated import LANES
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


def test_the_shipped_weights_are_their_recipes_and_go_on_in_it(tmp_path):
    recipe = from_mapping(Recipe, yaml.safe_load(Path("config/second.yaml").read_text()))
    run = loop.Run(tmp_path / "run", checkpoint.locate(None))
    trainer = loop.Trainer(replace(recipe, steps=recipe.steps + 1), run)
    assert (trainer.step, trainer.earlier_steps) == (recipe.steps, 0)


def test_a_finished_run_gains_a_last_stage_with_echoes(train, tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "ECHO_STEPS", 8)
    three = BOTH.replace("steps: 6", "steps: 9")
    three += "last_stage: {start: 6, batch: 2, echoes: 2, crop: [64, 64]}"
    assert train("whole", three) == train("staged", BOTH) == 0
    assert train("staged", three, "--stop-at", "7") == train("staged", three) == 0
    torch.testing.assert_close(
        *(checkpoint.load(tmp_path / name / "model.safetensors")[0].state_dict()
          for name in ("whole", "staged"))
    )  # fmt: skip


def test_each_crop_serves_in_as_many_steps_of_its_lane_as_there_are_echoes():
    def source(step):
        return [Sample(*[np.full((2, 2), step)] * 6)], step % len(LANES)

    steps = range(3, 200)
    given = list(batches.Batches(source).on_device(steps, 3, 0, torch.device("cpu")))
    made_at = np.array([batch.disparity[:, 0, 0, 0].tolist() for batch, _ in given])
    assert made_at[:, 0].tolist() == list(steps)
    assert (made_at % len(LANES) == [[lane] for _, lane in given]).all()
    assert np.count_nonzero(made_at == 100) == 3


def test_sixteen_workers_share_out_the_same_batches_that_one_makes(tmp_path, monkeypatch):
    monkeypatch.setattr(batches, "ECHO_STEPS", 8)
    trainer = loop.Trainer(Recipe(crop=(64, 64), batch=6, echoes=2), loop.Run(tmp_path / "run"))
    whole, halved = (trainer._batches(trainer.recipe.stage_at(0), 3, n) for n in (1, 16))
    assert [list(source.places) for source in halved.sources] == [[0], [1, 2]]
    made = [list(each.on_device(range(1, 3), 2, 0, trainer.device)) for each in (whole, halved)]
    assert len(made[0]) == 2
    torch.testing.assert_close(*made, rtol=0, atol=0)


def test_a_batch_must_divide_into_its_echoes(train, capsys):
    assert train("run", EARLY + "echoes: 3") == 1 and "3 echoes" in capsys.readouterr().err


@pytest.mark.parametrize("late", [0, 5, 9])
def test_a_last_stage_must_follow_a_late_one(late):
    with pytest.raises(Fault, match="last_stage"):
        Recipe(late_stage=LateStage(late), last_stage=LateStage(5))


def test_a_late_stage_is_not_slipped_under_steps_already_taken(train, capsys):
    assert train("run", EARLY, "--steps", "4") == 0
    assert train("run", BOTH) == 1 and "has late_stage" in capsys.readouterr().err


@pytest.mark.parametrize("values", [{"start": -1}, {"crop": (64, 70)}, {"batch": 0}])
def test_a_bad_late_stage_is_refused_before_the_first(values):
    with pytest.raises(Fault, match=next(iter(values))):
        Recipe(late_stage=LateStage(**{"start": 100} | values))
