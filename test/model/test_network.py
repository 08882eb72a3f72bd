import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from linstereo_ros.datasets.motorcycle import motorcycle
from linstereo_ros.model import checkpoint
from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.cost_volume import correlate, look_up, pyramid
from linstereo_ros.model.layers import enlarge, enlarge_map
from linstereo_ros.model.network import build
from linstereo_ros.model.propagation import (
    ONWARD_HOPS,
    REACHES,
    Propagation,
    neighbours,
    visibility,
)
from linstereo_ros.model.start import LearnedStart


@pytest.mark.parametrize("factor", [4, 8])
def test_enlarging_a_map_is_bilinear(factor):
    x = torch.randn(2, 1, 5, 7, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(enlarge_map(x, factor), enlarge(x, factor), atol=1e-6)


def test_a_cell_is_occluded_by_the_next_24_at_most():
    disparity = torch.zeros(1, 1, 1, 64)
    disparity[..., 50] = 40
    occluded = visibility(disparity)[0, 1, 0] < 0
    assert occluded.nonzero().flatten().tolist() == list(range(26, 50))


@pytest.mark.parametrize("density", [1, 2])
@pytest.mark.parametrize(("width", "bins"), [(64, 16), (45, 48), (3, 2), (100, 6)])
def test_the_band_equals_that_of_all_pairs(width, bins, density):
    torch.manual_seed(0)
    left, right = torch.randn(3, width, 5), torch.randn(3, density * width, 5)
    columns = density * torch.arange(width)[:, None] - torch.arange(bins)
    expected = (left @ right.mT).gather(2, columns.clamp(0).expand(3, -1, -1)) * (columns >= 0)
    torch.testing.assert_close(correlate(left, right, bins), expected)


def test_look_ups_interpolate_every_level():
    ramp = torch.arange(64.0).view(1, 64, 1, 1)
    found = look_up(pyramid(ramp), 64, torch.full((1, 1, 1, 1), 30.25), 1).view(3, 4)
    torch.testing.assert_close(
        found, 30.25 + torch.tensor([[-1.0], [0], [1]]) * torch.tensor([1, 2, 4, 8])
    )


def gigaflop(network, height, width):
    images = torch.zeros(2, 1, height, width, 3, dtype=torch.uint8)
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network(*images)
    return counter.get_total_flops() / 1e9


def test_the_shipped_model_fits_its_budget_and_grows_linearly():
    path = checkpoint.locate(None)
    network = checkpoint.load(path)[0]
    assert path.stat().st_size < 10e6
    assert 1 < gigaflop(network, 480, 640) < 25
    assert gigaflop(network, 128, 2560) < 10.5 * gigaflop(network, 128, 256)


@pytest.mark.parametrize(
    "switch",
    [
        {"updater": "convgru"},
        {"rope": "symmetric"},
        {"rope": "none"},
        {"local_encoding": False},
        {"gate": False},
        {"volume": "pooled"},
        {"start": "zero"},
    ],
    ids=str,
)
def test_each_ablation_changes_the_result(switch):
    torch.manual_seed(0)
    images = torch.randint(255, (2, 1, 64, 96, 3), dtype=torch.uint8)
    whole, ablated = build(Architecture()), build(Architecture(**switch))
    shared = {
        k: v for k, v in whole.state_dict().items() if "updater" not in switch or "cell" not in k
    }
    ablated.load_state_dict(shared, strict=False)
    ours, theirs = ablated(*images, 2, 32)[0], whole(*images, 2, 32)[0]
    assert ours.isfinite().all() and (ours - theirs).abs().max() > 1e-4


@torch.no_grad()
def test_a_disparity_spreads_onward_but_not_across_an_edge():
    propagation = Propagation(4)
    propagation.steer.bias.copy_(torch.tensor([0, 100, 100.0]))  # stops at edges; passes all on
    disparity, context = torch.zeros(1, 1, 1, 12), torch.zeros(1, 4, 1, 12)
    disparity[..., 0] = 5
    steps = torch.cat([disparity, neighbours(disparity, REACHES)], 1) - disparity
    choice = torch.full_like(steps, -100)
    choice[:, 0], choice[:, 1] = 0, 20  # the cell to the left, or else its own

    def reached():
        return int((propagation(disparity, steps, choice, context, context) > 4.9).sum())

    assert reached() == 2 + ONWARD_HOPS
    context[..., 2:] = 1
    assert reached() == 2


def test_a_lone_volume_trains_as_it_would_in_a_batch():
    torch.manual_seed(0)
    start = LearnedStart((4, 4, 4)).train()
    fine, coarse = torch.randn(2, 24, 16, 24), torch.randn(2, 12, 8, 12)
    left = [torch.randn(2, 4, 16 // n, 24 // n) for n in (1, 2, 4)]

    def first_of(count):
        logits = start([fine[:count], coarse[:count]], [x[:count] for x in left])[0]
        return logits, torch.autograd.grad(logits.square().mean(), list(start.parameters()))

    torch.testing.assert_close(first_of(1), first_of(2), atol=1e-4, rtol=1e-3)


@torch.no_grad()
def test_generation_1s_late_iterations_are_held_back(first_model):
    network = checkpoint.load(first_model)[0]
    views = [torch.from_numpy(view[None, 96:224, 192:448].copy()) for view in motorcycle()[:2]]

    def drift(training):
        states = network.train(training).run(*views, 8, 64).states
        return 4 * (states[7].disparity - states[1].disparity).abs()

    assert 0 < drift(training=False).max() < 1 < drift(training=True).max()
