import re

import cv2
import numpy as np
import pytest
import rigs
from wall import assert_at, calibration_files, pair

from linstereo_ros.cli import main
from linstereo_ros.io.calibration import read_calibration
from linstereo_ros.io.formats import read_fixed_point, read_pfm, write_png
from linstereo_ros.pipeline import Pipeline


@pytest.fixture
def infer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, view in zip(("left.png", "right é.png"), pair(), strict=True):
        write_png(tmp_path / name, view)
    return lambda *more: main(["infer", "left.png", "right é.png", *more])


def flags(values):
    return [f"--{name.replace('_', '-')}={value}" for name, value in values.items()]


def test_disparity_without_a_calibration_and_nothing_overwritten(infer, tmp_path):
    assert infer() == infer() == 0 and infer("-o", "infer_output") == 1
    assert_at(read_pfm(tmp_path / "infer_output/disparity.pfm"), 8, 0.99)
    stored = read_fixed_point(tmp_path / "infer_output-2/disparity16.png")
    assert_at(np.where(stored, stored, np.nan), 8)
    assert not list(tmp_path.glob("*/depth*"))


def test_depth_and_a_cloud_with_one(infer, tmp_path):
    assert infer("-o", "out", *flags(calibration_files(tmp_path))) == 0
    depth = read_pfm(tmp_path / "out/depth.pfm")
    assert_at(depth)
    pixels, metres = (
        read_pfm(tmp_path / f"out/{kind}_error.pfm") for kind in ("disparity", "depth")
    )
    np.testing.assert_allclose(metres, pixels * depth**2 / 10, rtol=1e-4)
    assert abs(np.median(cv2.imread("out/depth16.png", cv2.IMREAD_UNCHANGED)) - 1250) < 30
    body = (tmp_path / "out/cloud.ply").read_bytes().split(b"end_header\n")[1]
    points = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    np.testing.assert_allclose(points["xyz"][:, 2], depth[np.isfinite(depth)])
    np.testing.assert_array_equal(points["rgb"], pair()[0][np.isfinite(depth)])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--baseline 0.1", "need a calibration"),
        ("--measure 1,1 2,2", "need a calibration"),
        ("--refractive-index 1.34", "need a calibration"),
        ("--layout side_by_side", "takes one frame"),
        ("--params-file none.yaml", "Cannot read none.yaml"),
        ("--model left.png", "not safetensors"),
        ("--calibration left.png", "Kalibr"),
        ("--mask none.png", "does not exist"),
    ],
)
def test_mistakes_are_one_line_and_leave_no_files(infer, tmp_path, capsys, words, message):
    assert infer(*words.split()) == 1
    (line,) = (text for text in capsys.readouterr().err.splitlines() if not text.endswith("..."))
    assert message in line and not (tmp_path / "infer_output").exists()


def test_one_frame_from_under_water_to_a_length_and_a_calibration(infer, tmp_path, capsys):
    left, right = rigs.photographs(rigs.BARREL, 1.5, (1.34, 0.005, 0.01))
    write_png(tmp_path / "both.png", np.vstack([left, rigs.knocked(right)]))
    words = "infer both.png --layout top_bottom --refractive-index 1.34 --max-disparity 64 -o"
    chain = rigs.kalibr_file(tmp_path / "chain.yaml", rigs.BARREL)
    assert main([*words.split(), "a", "--calibration", chain, "--measure", "90,99", "250,99"]) == 0
    said = capsys.readouterr()
    rigs.assert_flat(read_pfm(tmp_path / "a/depth.pfm"), 1.5)
    metres = float(re.search(r"to 250,99: (\S+) m ± ", said.out)[1])
    fx = read_calibration(tmp_path / "a/camera_info.yaml").p[0]
    assert metres == pytest.approx(160 * 1.5 / fx, rel=0.02)
    assert "calibration's own error" in said.out and "realigned" in said.err
    assert (cv2.imread("a/measure.png") != cv2.imread("a/left.png")).any(2)[99, 90:250].all()
    saved = flags({f"{side}_calibration": f"a/{side}.yaml" for side in ("left", "right")})
    assert main([*words.split(), "b", *saved, "--rectify", "--measure", "0,0", "9,9"]) == 1
    said = capsys.readouterr()
    assert "WARN" not in said.err and "0,0 has a depth that is unknown" in said.err
    rigs.assert_flat(read_pfm(tmp_path / "b/depth.pfm"), 1.5)


def test_one_pair_is_not_worth_compiling_for_whatever_the_profile(infer, monkeypatch):
    chosen, build = [], Pipeline.__init__
    monkeypatch.setattr(Pipeline, "__init__", lambda *a: chosen.append(a[1].backend) or build(*a))
    assert infer("--params-file", "underwater") == infer("--params-file", "stereo") == 0
    assert chosen == ["torch", "torch"]
