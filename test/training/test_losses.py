from dataclasses import fields, replace

import numpy as np
import pytest
import torch
import yaml

from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.faults import Fault
from linstereo_ros.model import checkpoint
from linstereo_ros.model.network import build
from linstereo_ros.model.upsampler import Estimate
from linstereo_ros.training.batches import Batches
from linstereo_ros.training.generated import GeneratedScenes
from linstereo_ros.training.losses import (
    Batch,
    Objective,
    gradient_mismatch,
    misjudging,
    smoothness,
)
from linstereo_ros.training.recipe import LossWeights, Recipe

with open("config/second.yaml") as file:
    SECOND = from_mapping(Recipe, yaml.safe_load(file))


@pytest.fixture(scope="module")
def batch():
    return Batches(GeneratedScenes(0, range(4), (64, 128)))[2]


@pytest.fixture(scope="module")
def network():
    torch.manual_seed(0)
    network = build(SECOND.architecture)
    torch.nn.init.normal_(network.refinement.propagation.steer.weight, std=0.1)  # as after a step
    torch.nn.init.constant_(network.backbone.fuse[0][0].bias[0], -20)
    return network


def test_the_second_recipe_trains_on_enough_crops():
    assert SECOND.steps * SECOND.batch >= 600_000
    for steps, stage, _ in SECOND.stages():
        held = steps[round(len(steps) * (1 - stage.decay_share)) - 1]
        assert SECOND.rate(held) == stage.learning_rate > 50 * SECOND.rate(steps[-1])


def test_the_shipped_weights_are_the_end_of_that_recipes_run():
    header = checkpoint.read_tensors(checkpoint.locate(None))[1]
    recipe = header["run"]["recipe"]
    assert recipe.pop("data") == [] and from_mapping(Recipe, recipe).stages() == SECOND.stages()
    assert header["steps"] == header["run"]["step"] == SECOND.steps


@pytest.mark.parametrize("kind", ["new", "shipped"])
def test_every_layer_gets_a_task_gradient(network, batch, kind):
    if kind == "shipped":
        network = checkpoint.load(checkpoint.locate(None))[0].train()
    recipe = replace(SECOND, loss_weights=replace(SECOND.loss_weights, saturation=0))
    names, weights = zip(*network.named_parameters(), strict=True)
    gradients = torch.autograd.grad(Objective(network, recipe)(batch[0], 0, batch[1])[0], weights)
    assert [name for name, g in zip(names, gradients, strict=True) if not g.abs().max() > 0] == []


def test_mixed_precision_trains_every_layer_in_the_same_direction():
    """A range of 64 makes the coarsest volume two bins deep, where oneDNN's bf16 goes wrong."""
    network = checkpoint.load(checkpoint.locate(None))[0].train()
    layers = {name: weight for name, weight in network.named_parameters() if weight.dim() > 1}
    batch = Batches(GeneratedScenes(0, range(4), (128, 256)))[0][0]

    def gradients(mixed):
        with torch.autocast("cpu", torch.bfloat16, mixed):
            loss = Objective(network, SECOND)(batch, 0, 64)[0]
        return [g.flatten() for g in torch.autograd.grad(loss, list(layers.values()))]

    both = zip(layers, gradients(False), gradients(True), strict=True)
    assert [name for name, a, b in both if not torch.cosine_similarity(a, b, 0) > 0.5] == []


@torch.no_grad()
def test_no_weight_of_the_loss_is_ignored(network, batch):
    def loss(**changes):
        return Objective(network, replace(SECOND, **changes))(batch[0], 0, batch[1])[0]

    usual, weights = loss(), SECOND.loss_weights
    for name in ("smoothness_weight", "gradient_weight"):
        assert loss(**{name: 1.0}) > usual, name
    for entry in fields(LossWeights):
        value = (1.0,) * 4 if entry.name == "volumes" else 10.0
        assert loss(loss_weights=replace(weights, **{entry.name: value})) != usual, entry.name


@pytest.mark.parametrize("weights", [{"thin": -1}, {"volumes": [1]}, {"start": float("nan")}])
def test_bad_loss_weights_are_refused(weights):
    with pytest.raises(Fault, match="Loss weights"):
        from_mapping(Recipe, {"loss_weights": weights})


def test_the_best_error_bound_holds_for_nine_pixels_in_ten():
    errors, everywhere = torch.linspace(0, 1, 1000).view(1, 1, 1, -1), torch.ones(1, 1, 1, 1000) > 0
    batch = Batch(None, None, 0 * errors, everywhere, everywhere, everywhere)
    bounds = torch.linspace(0.5, 1, 51)
    losses = [misjudging(Estimate(errors, errors, b.log()), batch, LossWeights()) for b in bounds]
    assert bounds[np.argmin(losses)] == pytest.approx(0.9, abs=0.021)


def test_the_papers_auxiliary_losses():
    step = (torch.arange(16) >= 8).float().expand(1, 1, 16, 16)
    flat, edged = torch.zeros(1, 16, 16, 3), 255 * step[0, ..., None].expand(1, 16, 16, 3)
    assert smoothness(step, edged) == pytest.approx(smoothness(step, flat) / np.e)
    known = torch.ones(1, 1, 16, 16, dtype=torch.bool)
    assert gradient_mismatch(5 + 0 * step, known) == 0
    assert gradient_mismatch(step, known) == pytest.approx(1 / 15 + 1 / 7 + 1 / 3 + 1)
