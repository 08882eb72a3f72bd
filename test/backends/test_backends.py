import subprocess
import sys
from functools import cache

import numpy as np
import pytest
import torch
from misses import both_generations

from linstereo_ros import StereoMatcher
from linstereo_ros.backends.parity import textured_pair
from linstereo_ros.datasets.motorcycle import motorcycle
from linstereo_ros.faults import Fault
from linstereo_ros.model import checkpoint
from linstereo_ros.settings import MatcherSettings

SMALL = {"max_disparity": 64}
ON_GPU = [
    pytest.param(name, "cuda", marks=pytest.mark.gpu(tensorrt=name != "torch"))
    for name in ("torch", "tensorrt", "tensorrt_backbone")
]


@pytest.fixture(scope="module")
def real():
    views = [view[100:330, 200:550] for view in motorcycle()[:2]]
    return views, StereoMatcher(backend="torch", device="cpu", iterations=3, **SMALL)(*views)


def assert_agrees(matcher, real):
    result = matcher(*real[0])
    close = np.abs(result.disparity - real[1].disparity) < 0.5
    least = {"int8": 0.91, "bf16": 0.95}.get(matcher.runner.precision, 0.97)  # their aims are below
    assert close.mean() > least and close[real[1].valid].mean() > 0.99
    assert (result.valid == real[1].valid).mean() > 0.97
    assert set(result.stage_ms) == {"backbone", "volumes", "refine", "upsample", "mask"}


@pytest.mark.parametrize(
    ("backend", "device"), [("openvino", "cpu"), ("onnxruntime", "cpu"), *ON_GPU]
)
def test_each_back_end_agrees_with_torch(backend, device, real):
    matcher = StereoMatcher(backend=backend, device=device, iterations=3, **SMALL)
    assert_agrees(matcher, real)
    assert matcher.backend == backend


def openvino_with(half, **options):
    """As on a processor that has this 16-bit type, or none."""
    matcher = StereoMatcher(backend="openvino", **(SMALL | options))
    matcher.runner.half = half
    return matcher


@pytest.mark.parametrize(("half", "precision"), [(torch.bfloat16, "bf16"), (None, "int8")])
def test_openvinos_rounded_graphs_agree_on_any_processor(half, precision, real):
    matcher = openvino_with(half, iterations=3)
    assert_agrees(matcher, real)
    assert matcher.runner.precision == precision


@both_generations("rounding flips its guesses between spokes: see docs/performance.md")
@pytest.mark.parametrize(("half", "least"), [(torch.bfloat16, 0.97), (None, 0.94)])
def test_rounding_moves_few_of_all_pixels(model, half, least, real):
    options = {"model": model, "iterations": 3}
    expected = StereoMatcher(backend="torch", device="cpu", **options, **SMALL)(*real[0])
    found = openvino_with(half, **options)(*real[0])
    assert (np.abs(found.disparity - expected.disparity) < 0.5).mean() > least


def test_the_shipped_weights_pass_the_parity_check_in_int8_over_the_default_range():
    matcher = openvino_with(None, max_disparity=MatcherSettings.max_disparity)
    matcher(*textured_pair(240, 320))
    assert (matcher.runner.precision, matcher.notices) == ("int8", [])


def test_openvino_is_exact_in_fp32_and_without_bf16_multiplies_integers(real, monkeypatch):
    exact = StereoMatcher(backend="openvino", precision="fp32", iterations=3, **SMALL)
    assert np.percentile(np.abs(exact(*real[0]).disparity - real[1].disparity), 99) < 0.01
    assert exact.runner.precision == "fp32"

    matcher, kernels = openvino_with(None), []
    core = matcher.runner.runtime._core
    compile_model = core.compile_model

    def noted(*arguments):
        compiled = compile_model(*arguments)
        facts = [node.get_rt_info() for node in compiled.get_runtime_model().get_ops()]
        kernels.extend(
            f["runtimePrecision"].astype(str)
            for f in facts
            if f["layerType"].astype(str) == "Convolution"
        )
        return compiled

    monkeypatch.setattr(core, "compile_model", noted)
    matcher(*real[0])
    assert matcher.runner.precision == "int8"
    assert kernels.count("u8") + kernels.count("i8") > 30


@cache
def costs_of_rounding(model):
    """For INT8 and bf16, the bad share over torch's: of the valid pixels, and of all."""
    scene = motorcycle()

    def bad(matcher):
        found = matcher(scene.left, scene.right)
        wrong = np.abs(found.disparity - scene.disparity) > 2
        return np.array([wrong[found.valid].mean(), wrong.mean()])

    exact = bad(StereoMatcher(backend="torch", device="cpu", model=model, **SMALL))
    return np.array([bad(openvino_with(h, model=model)) for h in (None, torch.bfloat16)]) / exact


@both_generations("INT8 can add just over 3 % to its bad pixels")
def test_rounding_costs_no_accuracy_on_a_real_pair(model):
    assert (costs_of_rounding(model)[:, 1] < 1.03).all()


def test_what_rounding_costs_the_shipped_model_is_small_and_in_its_guesses():
    assert (costs_of_rounding("") < [1.03, 1.05]).all()


def test_weights_without_ranges_run_whole_and_unrounded(real, tmp_path):
    network, steps = checkpoint.load(checkpoint.locate(None))
    checkpoint.save(tmp_path / "m", network, checkpoint.trained_part(network), steps)
    matcher = openvino_with(None, model=tmp_path / "m", iterations=3)
    assert_agrees(matcher, real)
    assert matcher.runner.precision == "fp32"


def test_a_result_does_not_depend_on_the_frames_before(real):
    matcher = StereoMatcher(backend="openvino", iterations=5, **SMALL)
    first = matcher(*real[0])
    kept = first.disparity.copy()
    matcher(*real[0][::-1])
    np.testing.assert_array_equal(first.disparity, kept)
    matcher(*real[0][::-1])
    np.testing.assert_array_equal(matcher(*real[0]).disparity, kept)


CTRL_C_AFTER_TWO_MATCHERS = """
import gc, signal
from linstereo_ros import StereoMatcher

signal.signal(signal.SIGINT, lambda *_: print("handled"))
matchers = [StereoMatcher(backend="openvino") for _ in range(2)]
while matchers:
    del matchers[0]
    gc.collect()
signal.raise_signal(signal.SIGINT)
"""


def test_ctrl_c_is_handled_after_matchers_are_dropped_oldest_first():
    command = [sys.executable, "-c", CTRL_C_AFTER_TWO_MATCHERS]
    assert subprocess.check_output(command, text=True, timeout=120) == "handled\n"


def test_auto_takes_a_compiled_back_end():
    assert StereoMatcher(device="cpu").backend in ("openvino", "onnxruntime")


def test_a_named_back_end_never_falls_back(monkeypatch):
    with pytest.raises(Fault, match="needs a cuda device"):
        StereoMatcher(backend="tensorrt", device="cpu")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(Fault, match="onnxruntime is not installed"):
        StereoMatcher(backend="onnxruntime")


@pytest.mark.parametrize(
    ("backend", "half"), [("openvino", torch.bfloat16), ("openvino", None), ("onnxruntime", None)]
)
@pytest.mark.parametrize("generation", [1, 2])
def test_each_generation_agrees_on_each_back_end(model, backend, half, real):
    expected = StereoMatcher(backend="torch", device="cpu", model=model, **SMALL)(*real[0])
    matcher = StereoMatcher(backend=backend, model=model, **SMALL)
    matcher.runner.half = half
    found = matcher(*real[0])
    assert (np.abs(found.disparity - expected.disparity) < 0.5)[expected.valid].mean() > 0.95
    assert np.median(np.abs(found.error / expected.error - 1)) < 0.1


@pytest.mark.parametrize(("backend", "device"), [("openvino", "cpu"), *ON_GPU])
def test_best_agrees_with_torch(backend, device, real):
    options = {"quality": "best", **SMALL}
    expected = StereoMatcher(backend="torch", device="cpu", **options)(*real[0])
    matcher = StereoMatcher(backend=backend, device=device, **options)
    found = matcher(*real[0])
    assert (np.abs(found.disparity - expected.disparity) < 0.5)[expected.valid].mean() > 0.99
    assert (found.valid == expected.valid).mean() > 0.97 and matcher.backend == backend
