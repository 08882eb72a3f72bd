"""What a step must keep to, if a GPU is to replay it."""

import pytest
import torch
from meta_device import META, HostTensors

from linstereo_ros.model import checkpoint
from linstereo_ros.training.batches import Batches
from linstereo_ros.training.generated import GeneratedScenes
from linstereo_ros.training.losses import Batch, Objective, course
from linstereo_ros.training.optimizer import Optimizer
from linstereo_ros.training.recipe import Recipe


@pytest.mark.parametrize("generation", [1, 2])
@pytest.mark.parametrize("optimizer", ["muon", "adamw"])
def test_neither_half_of_a_step_copies_from_the_host_or_waits_for_it(model, optimizer):
    network = checkpoint.load(checkpoint.locate(model))[0].to(META).train()
    recipe = Recipe(network.architecture, optimizer=optimizer)
    samples, reach = Batches(GeneratedScenes(0, range(2), (64, 96)))[0]
    batch, objective = Batch(*(x.to(META) for x in samples)), Objective(network, recipe)
    stepper = Optimizer(checkpoint.trained_part(network), recipe)
    objective(batch, 0, reach)  # which puts the constants there
    with HostTensors() as seen:
        objective(batch, 0, reach)[0].backward()
        with torch.no_grad():
            stepper._update(torch.empty(4, device=META))
    assert seen.operations == []


def test_steps_of_one_course_have_the_same_loss():
    network = checkpoint.load(checkpoint.locate(None))[0].train()
    recipe = Recipe(network.architecture, iterations=(1, 2))
    batch, reach = Batches(GeneratedScenes(0, range(1), (64, 96)))[0]
    losses = {}
    for step in range(12):
        loss = Objective(network, recipe)(batch, step, reach)[0].item()
        assert losses.setdefault(course(recipe, step), loss) == loss
    assert len(set(losses.values())) == 4
