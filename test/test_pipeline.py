import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rigs
from misses import both_generations
from wall import FAST, assert_at, cameras, floats, fresh_pipeline, measure, outputs, pair, pipeline

from linstereo_ros import Pipeline, PipelineSettings
from linstereo_ros.camera.remap import Remapped
from linstereo_ros.common.colour import grey
from linstereo_ros.faults import Fault, Level
from linstereo_ros.io.formats import write_png


@pytest.mark.parametrize(
    ("offset", "shift", "metres"), [(0, 8, 1.25), (3, 8, 2), (-20, -12, 1.25), (70, 78, 1.25)]
)
def test_disparity_depth_and_cloud_agree_whatever_the_principal_points(offset, shift, metres):
    size = (320, 96)
    left, right = pair(abs(shift), size)[:: 1 if shift > 0 else -1]
    made = outputs(measure(left, right, cameras(size, offset=offset)), left)
    disparity, depth, cloud = (
        made["disparity"],
        floats(made["depth/image_rect"]),
        floats(made["points2"]),
    )
    assert_at(depth, metres, 0.6)
    d, known = floats(disparity.image), np.isfinite(depth)
    assert (d[~known] == -1).all() and disparity.min_disparity >= 0
    np.testing.assert_allclose(disparity.f * disparity.t / d[known], depth[known], rtol=1e-5)
    np.testing.assert_allclose(cloud[..., 2], depth, rtol=1e-5)
    np.testing.assert_allclose(cloud[..., 0], (np.arange(320) - 160) * depth / 100, atol=1e-5)


def test_a_working_scale_stays_metric_and_matches_its_info():
    made = outputs(measure(*pair(16, (320, 192)), cameras((320, 192), -20), scale=0.5))
    info, depth = made["depth/camera_info"], floats(made["depth/image_rect"])
    assert_at(depth)
    assert (info.height, info.width) == depth.shape == (96, 160)
    assert list(info.k) == [50, 0, 79.75, 0, 50, 47.75, 0, 0, 1] and info.p[3] == 0


def test_the_same_image_twice_is_an_error_and_nan():
    used, left = pipeline(max_range=5.0), pair()[0]
    views = used.prepare(left, left, cameras(), "eye")
    assert [(f.level, f.cause) for f in views.faults] == [(Level.ERROR, "same image")]
    assert np.isnan(used.measure(views)[0].metres).all()


def test_the_frame_comes_from_the_parameter_the_image_or_the_info():
    named = tuple(replace(camera, frame_id="info") for camera in cameras())
    assert pipeline(frame_id="mine").prepare(*pair(), named, "image").frame_id == "mine"
    assert pipeline().prepare(*pair(), named, "image").frame_id == "image"
    assert pipeline().prepare(*pair(), named, "").frame_id == "info"
    assert "RViz" in str(pipeline().prepare(*pair(), cameras(), "").faults[0])


def test_without_a_calibration_there_is_disparity_and_nothing_metric():
    frame = pipeline().measure(pipeline().prepare(*pair()))[0]
    assert_at(frame.measured, 8)
    assert np.isnan(frame.metres).all()
    with pytest.raises(Fault, match="need a calibration"):
        fresh_pipeline(refractive_index=1.34).prepare(*pair())


@pytest.fixture
def manuals_example(tmp_path, monkeypatch, model):
    """The names that it sets, and the true length."""
    code = re.findall(r"(?s)```python\n(.*?)```", Path("docs/reference.md").read_text())[-1]
    monkeypatch.chdir(tmp_path)
    rigs.kalibr_file(tmp_path / "camchain.yaml", rigs.BARREL)
    for side, view in zip(("left", "right"), rigs.photographs(rigs.BARREL, 1.5), strict=True):
        write_png(tmp_path / f"{side}.png", view)
    names = {}
    call = f"PipelineSettings(backend='torch', model={model!r}, "
    exec(code.replace("PipelineSettings(", call), names)
    return names, 100 * 1.5 / names["frame"].rig.fx


@pytest.mark.parametrize("generation", [2])
def test_the_manuals_example(manuals_example):
    names, expected = manuals_example
    rigs.assert_flat(names["depth"], 1.5)
    np.testing.assert_array_equal(names["points"][..., 2], names["depth"])
    assert abs(names["length"].metres - expected) < min(2 * names["length"].error, 0.005 * expected)


@both_generations("it is 1.7 mm off, with a bar of 1.4 mm")
def test_the_manuals_length_lies_within_its_bar(manuals_example):
    names, expected = manuals_example
    assert abs(names["length"].metres - expected) < min(names["length"].error, 0.02 * expected)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(("offset", "in_grey"), [(0, False), (-12, True), (20, False)])
def test_remapping_on_the_device_gives_what_the_host_does(device, offset, in_grey):
    rig = [
        replace(camera.with_lens(), d=(0.1, 0.0, 0.0, 0.0, 0.0))
        for camera in cameras((150, 90), offset=offset)
    ]
    left, right = pair(8 + max(offset, 0), (150, 90))
    settings = PipelineSettings(**FAST | {"device": device}, rectify=True, realign=False)
    results = []
    for on_device in (True, False):
        used = Pipeline(settings)
        used.remaps_on_device = on_device
        views = used.prepare(left, grey(right) if in_grey else right, rig)
        frame = used.measure(views)[0]
        assert isinstance(views.shifted()[0], Remapped) == on_device
        results.append((views.left, frame.measured))
    (ours, measured), (theirs, expected) = results
    np.testing.assert_array_equal(ours, theirs)
    assert np.isfinite(expected).mean() > 0.5
    assert (np.isnan(measured) != np.isnan(expected)).mean() < 0.01
    assert np.nanpercentile(np.abs(measured - expected), 99) < 0.05


@pytest.mark.parametrize("offset", [0, 3, -12])
def test_the_devices_depth_is_the_hosts_and_comes_back_only_if_wanted(offset):
    views = [
        np.vstack([a[:32], b[32:64], c[64:]])
        for a, b, c in zip(*map(pair, (5, 12, 30)), strict=True)
    ]
    middle = 10 / (12 - offset)
    used = pipeline(min_range=0.9 * middle, max_range=1.1 * middle)
    prepared = used.prepare(*views, cameras(offset=offset))
    (on_device, sent), (on_host, kept) = (used.start(prepared, w)() for w in (["metres"], []))
    assert sent.metres is not None and kept.metres is None
    np.testing.assert_allclose(on_device.metres, on_host.metres, rtol=1e-6)
    assert all(f(on_host.metres).mean() > 0.15 for f in (np.isneginf, np.isfinite, np.isposinf))


def test_a_frame_can_be_finished_after_the_next_has_begun():
    used = pipeline()
    first, second = (used.start(used.prepare(*pair(d), cameras())) for d in (8, 20))
    assert_at(first()[0].metres, 1.25)
    assert_at(second()[0].metres, 0.5)
