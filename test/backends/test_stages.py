"""The stages' tensor code. A CUDA graph cannot record a copy from the host, or a wait."""

import numpy as np
import pytest
import torch
from meta_device import META, HostTensors
from wall import pair

from linstereo_ros.backends.builder import Builder
from linstereo_ros.backends.export import with_examples
from linstereo_ros.backends.opencv_stages import opencv_graph
from linstereo_ros.backends.program import Program, Request
from linstereo_ros.backends.stage import Shape
from linstereo_ros.backends.stages import stages_of
from linstereo_ros.datasets.motorcycle import motorcycle
from linstereo_ros.model import checkpoint
from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.frame.options import Geometry, packed
from linstereo_ros.model.network import build
from linstereo_ros.settings import MatcherSettings


def test_the_check_sees_a_copy_and_a_wait():
    with HostTensors() as seen:
        on_device = torch.zeros(3).to(META)
    assert seen.operations
    with pytest.raises(RuntimeError):
        on_device.sum().item()


@pytest.mark.parametrize(("generation", "scale"), [(1, 1), (2, 1), (2, 1.5)])
@torch.no_grad()
def test_no_stage_copies_from_the_host_or_waits_for_it(model, scale):
    network = checkpoint.load(checkpoint.locate(model))[0]
    stages = stages_of(network.to(META), Shape((64, 96), 64, scale), None)
    for stage, inputs, _ in with_examples(stages, META):  # its run puts the constants there
        with HostTensors() as seen:
            stage(*inputs)
        assert seen.operations == [], stage.label


@pytest.mark.parametrize("size", [(96, 160), (75, 133)])
@pytest.mark.parametrize(("gain", "scale"), [(0.5, 1), (2, 1), (2, 2 / 3), (0.5, 1.5)])
def test_the_stages_in_opencv_give_what_the_tensor_code_does(size, gain, scale):
    network, shape = checkpoint.load(checkpoint.locate(None))[0], Shape((96, 160), 64, scale)
    views = [v[150:, 200:][: size[0], : size[1]] * gain for v in motorcycle()[:2]]
    left, right = (view.clip(0, 255).astype(np.uint8) for view in views)
    left[:9], right[30:50, 30:60] = 0, 0
    request = Request(MatcherSettings(max_disparity=64), ["metres"], Geometry(10, 2, 0.2, 0.3))
    ours = Builder(network, torch.device("cpu")).eager(shape).program
    theirs = Program(ours.stages, {}, None)
    assert set(ours.graphs) == {"exposure", "mask"}
    found, expected = (program(left, right, request) for program in (ours, theirs))
    assert np.percentile(np.abs(found.disparity - expected.disparity), 99) < 0.02
    assert ((found.levels > 0) == (expected.levels > 0)).mean() > 0.998
    assert np.isclose(found.extras["metres"], expected.extras["metres"], 0.002).mean() > 0.99
    assert 0.1 < (expected.levels > 0).mean() < 0.9


@pytest.mark.parametrize("in_opencv", [True, False])
@pytest.mark.parametrize("generation", [1, 2])
def test_the_end_of_the_range_is_unknown_and_in_generation_1_a_clipped_patch(generation, in_opencv):
    stages = stages_of(build(Architecture(generation=generation)), Shape((64, 160), 64), None)
    exposure, mask = (opencv_graph(s) if in_opencv else s for s in (stages[0], stages[-1]))
    left, right = (torch.from_numpy(view)[None] for view in pair(8, (160, 64)))
    left[:, 10:30, 20:40] = 255
    options = torch.from_numpy(packed((64, 160), MatcherSettings(max_disparity=64), Geometry()))
    disparity = torch.full((1, 1, 64, 160), 8.0)
    disparity[..., 40:, 100:130], disparity[..., 40:, 130:] = 62.5, 63.5
    levels = mask(
        disparity, torch.ones_like(disparity), exposure(left, right, options)[2], options
    )[1]
    valid = levels[0, 0] > 0
    assert valid[40:, 100:130].all() and not valid[40:, 130:].any()
    assert (valid[10:30, 20:40] == (generation == 2)).all()
