import cv2
import numpy as np
import pytest
from wall import assert_at, calibration_files, pair

from linstereo_ros.cli import main
from linstereo_ros.io.formats import read_fixed_point, read_pfm, write_png


@pytest.fixture
def infer(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, view in zip(("left.png", "right é.png"), pair(), strict=True):
        write_png(tmp_path / name, view)
    return lambda *more: main(["infer", "left.png", "right é.png", "--backend", "torch", *more])


def test_disparity_without_a_calibration_and_nothing_overwritten(infer, tmp_path):
    assert infer() == infer() == 0 and infer("-o", "infer_output") == 1
    assert_at(read_pfm(tmp_path / "infer_output/disparity.pfm"), 8, 0.99)
    stored = read_fixed_point(tmp_path / "infer_output-2/disparity16.png")
    assert_at(np.where(stored, stored, np.nan), 8)
    assert not list(tmp_path.glob("*/depth*"))


def test_depth_and_a_cloud_with_one(infer, tmp_path):
    assert (
        infer(
            "-o",
            "out",
            *(f"--{k.replace('_', '-')}={v}" for k, v in calibration_files(tmp_path).items()),
        )
        == 0
    )
    depth = read_pfm(tmp_path / "out/depth.pfm")
    assert_at(depth)
    assert abs(np.median(cv2.imread("out/depth16.png", cv2.IMREAD_UNCHANGED)) - 1250) < 30
    body = (tmp_path / "out/cloud.ply").read_bytes().split(b"end_header\n")[1]
    points = np.frombuffer(body, [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    np.testing.assert_allclose(points["xyz"][:, 2], depth[np.isfinite(depth)])
    np.testing.assert_array_equal(points["rgb"], pair()[0][np.isfinite(depth)])


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--baseline 0.1", "need a calibration"),
        ("--model left.png", "not safetensors"),
        ("--calibration left.png", "Kalibr"),
        ("--mask none.png", "does not exist"),
    ],
)
def test_mistakes_are_one_line_and_leave_no_files(infer, tmp_path, capsys, words, message):
    assert infer(*words.split()) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line and not (tmp_path / "infer_output").exists()
