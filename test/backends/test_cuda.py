"""torch's CUDA graphs, which serve on a GPU without TensorRT."""

import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from linstereo_ros import StereoMatcher
from linstereo_ros.evaluation.benchmarks.common import scene

pytestmark = pytest.mark.gpu
ON_GPU = {"backend": "torch", "device": "cuda"}


@pytest.fixture(scope="module")
def views():
    return scene((630, 470))


@pytest.mark.parametrize("generation", [1, 2])
@pytest.mark.parametrize(
    "options",
    [{}, {"quality": "fast"}, {"quality": "best"}, {"iterations": 8, "plane_fit": True}],
    ids=str,
)
def test_fp16_agrees_with_the_cpu_whatever_frame_came_before(model, options, views):
    expected = StereoMatcher(model=model, backend="torch", device="cpu", **options)(*views)
    matcher = StereoMatcher(model=model, **ON_GPU, **options)
    first = matcher(*views)
    assert matcher.runner.precision == "fp16" and not matcher.runner.notices
    assert (np.abs(first.disparity - expected.disparity) < 0.5)[expected.valid].mean() > 0.99
    assert (first.valid == expected.valid).mean() > 0.97
    matcher(*(view[::-1] for view in views))
    np.testing.assert_array_equal(matcher(*views).disparity, first.disparity)


def test_frames_are_served_while_the_graphs_are_recorded(views):
    matcher = StereoMatcher(**ON_GPU, background=True)
    first, deadline = matcher(*views), time.monotonic() + 120
    while matcher.runner.notices and time.monotonic() < deadline:
        close = np.abs(matcher(*views).disparity - first.disparity) < 0.5
        assert close[first.valid].mean() > 0.99
    assert matcher.runner.precision == "fp16" and not matcher.runner.notices


def test_changing_the_quality_again_and_again_strands_no_memory(views):
    matcher, held = StereoMatcher(**ON_GPU), []
    for _ in range(3):
        for quality in ("best", "fast", "balanced"):
            matcher(*views, replace(matcher.settings, quality=quality))
        held.append(torch.cuda.memory_allocated())
    assert held[2] < held[1] + 1e6
