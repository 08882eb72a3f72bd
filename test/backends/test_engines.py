"""Broken engines, failed builds, and the cache."""

import os
import threading
import time
import weakref

import numpy as np
import pytest
import torch
from wall import pair

from linstereo_ros import StereoMatcher
from linstereo_ros.backends import cache, runner
from linstereo_ros.backends.cpu_runtimes import OnnxRuntime, OpenVino
from linstereo_ros.backends.tensorrt_runtime import TensorRt
from linstereo_ros.faults import Fault

SMALL = {"max_disparity": 64, "device": "cpu", "precision": "fp32"}


def compile_with(monkeypatch, runtime, broken="", spoil=None):
    """Its engines are torch's stages. `spoil` changes one stage's outputs, given its inputs."""

    def compile(self, job):
        def run(*inputs):
            outputs = dict(zip(job.stage.outputs, job.stage(*inputs), strict=True))
            if job.stage.name == broken:
                outputs |= spoil(dict(zip(job.stage.inputs, inputs, strict=True)) | outputs)
            return list(outputs.values())

        return run

    monkeypatch.setattr(runtime, "compile", compile)


FAULTS = {
    "NaN": ("upsample", lambda v: {"disparity": v["disparity"] * np.nan}),
    "too large": ("upsample", lambda v: {"disparity": v["disparity"] * 1.5}),
    "clamped at 16": ("upsample", lambda v: {"disparity": v["disparity"].clamp(max=16)}),
    "clamped at 48": ("upsample", lambda v: {"disparity": v["disparity"].clamp(max=48)}),
    "always sure": ("upsample", lambda v: {"confidence": v["confidence"] * 0 + 1}),
    "idle": ("refine", lambda v: {n: v[n[5:]] for n in v if n.startswith("next_")}),
    "no step": ("refine", lambda v: {"next_cells": v["cells"]}),
    "all valid": ("mask", lambda v: {"levels": 16 * v["dense"] + 1}),
    "wrong depth": ("mask", lambda v: {"metres": v["metres"] * 1.1}),
}
WITH_BOUND = FAULTS | {
    "tight bound": ("upsample", lambda v: {"error": v["error"] * 0.65}),
    "one bound": ("upsample", lambda v: {"error": v["error"] * 0 + v["error"].median()}),
}


@pytest.mark.parametrize(
    ("generation", "fault"), [*((1, f) for f in FAULTS), *((2, f) for f in WITH_BOUND)]
)
def test_an_engine_that_returns_nonsense_is_refused(monkeypatch, fault, model):
    compile_with(monkeypatch, OnnxRuntime, *WITH_BOUND[fault])
    with pytest.raises(Fault, match=r"refused.*parity"):
        StereoMatcher(backend="onnxruntime", model=model, **SMALL)(*pair())


def test_a_failed_build_is_tried_again_later_and_not_at_every_frame(monkeypatch):
    compile_with(monkeypatch, OpenVino, *FAULTS["NaN"])
    matcher = StereoMatcher(**SMALL)
    assert abs(np.median(matcher(*pair()).disparity) - 8) < 0.2
    compile_with(monkeypatch, OpenVino)
    matcher(*pair())
    assert matcher.backend == "torch" and "refused" in str(matcher.notices[0])
    now = time.monotonic
    monkeypatch.setattr(time, "monotonic", lambda: now() + runner.RETRY_SECONDS)
    matcher(*pair())
    assert (matcher.backend, matcher.notices) == ("openvino", [])


def test_a_refused_engine_gives_way_to_the_fallbacks(monkeypatch):
    compile_with(monkeypatch, OpenVino, *FAULTS["NaN"])
    compile_with(monkeypatch, OnnxRuntime)
    monkeypatch.setattr(runner, "fallback_for", lambda first: OnnxRuntime(first.device, 0))
    matcher = StereoMatcher(**SMALL)
    matcher(*pair())
    assert matcher.backend == "onnxruntime" and "refused" in str(matcher.notices[0])


@pytest.mark.parametrize("half", [torch.bfloat16, None])
def test_a_refused_rounded_engine_gives_way_to_openvino_in_fp32(monkeypatch, half):
    compile_with(monkeypatch, OpenVino, *FAULTS["too large"])
    spoilt = OpenVino.compile

    def compile(self, job):
        rounded = job.int8 or job.stage.half_type
        return spoilt(self, job) if rounded else job.stage

    monkeypatch.setattr(OpenVino, "compile", compile)
    matcher = StereoMatcher(max_disparity=64, device="cpu")
    matcher.runner.half = half
    assert abs(np.median(matcher(*pair()).disparity) - 8) < 0.2
    assert (matcher.backend, matcher.runner.precision) == ("openvino", "fp32")
    assert "openvino serves instead, in fp32" in str(matcher.notices[0])


def test_one_torch_program_serves_during_a_build_and_is_then_released(monkeypatch):
    compile_with(monkeypatch, OpenVino)
    compile, go, programs = OpenVino.compile, threading.Event(), []
    monkeypatch.setattr(OpenVino, "compile", lambda *a: go.wait(60) and compile(*a))
    matcher = StereoMatcher(background=True, **SMALL)
    for _ in range(3):
        matcher(*pair())
        programs += [slot.engine.program for slot in matcher.runner._slots.values()]
    assert len(set(programs)) == 1 and matcher.backend == "torch"
    served = weakref.ref(programs.pop())
    programs.clear()
    go.set()
    for thread in threading.enumerate():
        if thread.name == "engine builder":
            thread.join(60)
    matcher(*pair())
    assert matcher.backend == "openvino" and served() is None


@pytest.mark.gpu
def test_fp32_switches_tf32_off():
    torch.backends.cudnn.allow_tf32 = True
    StereoMatcher(device="cuda", precision="fp32")
    assert not torch.backends.cudnn.allow_tf32


@pytest.mark.gpu(tensorrt=True)
def test_a_refused_tensorrt_engine_gives_way_to_cuda_graphs(monkeypatch):
    compile_with(monkeypatch, TensorRt, *FAULTS["NaN"])
    matcher = StereoMatcher(device="cuda", max_disparity=64)
    matcher(*pair())
    assert (matcher.backend, matcher.runner.precision) == ("torch", "fp16")


def test_the_cache_notices_one_changed_bit(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.cached("a", 1, lambda: b"first", False) == b"first"
    assert cache.cached("a", 1, lambda: b"again", False) == b"first"
    (path,) = cache.cache_folder().iterdir()
    path.write_bytes(path.read_bytes().replace(b"first", b"girst"))
    assert cache.cached("a", 1, lambda: b"again", False) == b"again"
    assert "checksum" in caplog.text


def test_the_cache_drops_what_was_used_longest_ago_and_nothing_foreign(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(cache, "MOST_BYTES", 2500)
    for age, name in ((200, "used"), (100, "stale")):
        cache.cached(name, 1, lambda: bytes(1000), False)
        os.utime(next(cache.cache_folder().glob(f"*{name}")), (time.time() - age,) * 2)
    (cache.cache_folder() / "notes.txt").write_bytes(bytes(5000))
    for name in ("used", "new"):
        cache.cached(name, 1, lambda: bytes(1000), False)
    assert {p.name.split("-")[-1] for p in cache.cache_folder().iterdir()} == {
        "used",
        "new",
        "notes.txt",
    }


def test_the_caches_key_covers_the_models_subfolders(tmp_path, monkeypatch):
    (source := tmp_path / "model/frame/mask.py").parent.mkdir(parents=True)
    monkeypatch.setattr(cache, "PACKAGE_FOLDER", tmp_path)
    digests = set()
    for text in ("a = 1", "a = 2"):
        source.write_text(text)
        digests.add(cache._source_digest.__wrapped__())
    assert len(digests) == 2
