from dataclasses import replace

import cv2
import numpy as np
import pytest
import rigs
from rigs import BARREL, FISHEYE, assert_flat, calibrations, kalibr_file, photographs
from wall import assert_at, cameras, fresh_pipeline, measure, pair, pipeline

from linstereo_ros.camera.alignment import against_the_driver
from linstereo_ros.camera.rectification import Optics, rectified, remap_of
from linstereo_ros.faults import Fault
from linstereo_ros.io.formats import write_png

IN_WATER = rigs.rectified_rig(f=293.0, d=(0.37, 0.3, 0.0, 0.0))


@pytest.mark.parametrize("rig", [BARREL, FISHEYE], ids=["pinhole", "fisheye"])
def test_a_file_of_lenses_implies_rectify(rig, tmp_path):
    used = fresh_pipeline(calibration=kalibr_file(tmp_path / "chain.yaml", rig))
    views = used.prepare(*photographs(rig, 1.5), frame_id="eye")
    assert_flat(used.measure(views)[0].metres, 1.5)
    assert views.faults + used.check(views) == [] and "taken to be raw" in views.notices[-1]


@pytest.mark.parametrize("scale", [1.0, 0.7, 0.45])
def test_raw_images_at_any_scale(scale):
    frame = measure(*photographs(BARREL, 0.7), calibrations(BARREL), rectify=True, scale=scale)
    assert frame.metres.shape == (round(240 * scale), round(320 * scale))
    assert_flat(frame.metres, 0.7)


@pytest.mark.parametrize("floats", [False, True], ids=["OpenCV 4's way", "OpenCV 5's"])
def test_a_small_scale_averages_and_keeps_the_centre(floats, monkeypatch):
    monkeypatch.setattr("linstereo_ros.camera.remap.FLOAT_IS_FASTER", floats)
    camera = cameras((640, 480))[0].with_lens()
    remap = remap_of(Optics(camera, (640, 480), (128, 96), raw=True))
    noise = np.random.default_rng(0).integers(0, 256, (480, 640, 3), np.uint8)
    expected = cv2.resize(noise, (128, 96), interpolation=cv2.INTER_AREA)
    assert np.abs(remap.apply(noise).astype(int) - expected).max() <= 1


def test_a_camera_that_was_calibrated_again_in_water():
    images, files = photographs(IN_WATER, 1.0), calibrations(IN_WATER)
    assert_flat(measure(*images, files, rectify=True).metres, 1.0)
    forgotten = fresh_pipeline()
    views = forgotten.prepare(*images, files, "eye")
    assert "taken to be rectified already" in views.notices[-1] and "rectify" in views.notices[-1]
    assert "look raw" in str(forgotten.check(views)[0])
    assert "fx 220" in str(against_the_driver(views, calibrations(rigs.rectified_rig())[0])[0])
    assert against_the_driver(views, files[0]) == []


def test_raw_images_are_not_taken_for_a_knock_nor_rectified_ones_for_raw():
    raw, files = photographs(BARREL), calibrations(BARREL)
    done = tuple(map(rectified, raw, files))
    for images, rectify, words in (
        (raw, False, "look raw"),
        (done, True, "look rectified already"),
        (raw, True, ""),
        (done, False, ""),
    ):
        used = fresh_pipeline(rectify=rectify)
        views = used.prepare(*images, files, "eye")
        said = " ".join(map(str, used.check(views)))
        assert views.faults == [] and words in said and bool(said) == bool(words)


def test_a_fisheyes_fifth_coefficient_of_0_changes_nothing():
    image, usual = photographs(FISHEYE)[0], calibrations(FISHEYE)[0]
    assert np.array_equal(
        rectified(image, replace(usual, d=(*usual.d, 0.0))), rectified(image, usual)
    )
    for bad in ({"d": (*usual.d, 0.1)}, {"d": (np.nan,) * 4}, {"k": ()}):
        with pytest.raises(Fault, match="Cannot rectify"):
            rectified(image, replace(usual, **bad))


def test_the_mask_and_a_colour_image_go_the_left_images_way(tmp_path):
    left, right = photographs(BARREL)
    painted = np.full(left.shape[:2], 255, np.uint8)
    painted[10:70, 230:310] = 0
    write_png(tmp_path / "mask.png", painted)
    used = fresh_pipeline(rectify=True, mask=str(tmp_path / "mask.png"))
    views = used.prepare(left, right, calibrations(BARREL), "eye")
    hidden = rectified(painted, calibrations(BARREL)[0]) < 255
    assert np.array_equal(~views.unmasked, hidden) and (hidden != (painted == 0)).sum() > 500
    assert np.isnan(used.measure(views)[0].metres[hidden]).all()
    assert np.array_equal(views.like_left(left), views.left)


@pytest.mark.parametrize(
    ("layout", "join"), [("side_by_side", np.hstack), ("top_bottom", np.vstack)]
)
def test_both_views_in_one_frame(layout, join):
    used = pipeline(layout=layout)
    views = used.prepare(join(pair()), None, cameras(), "eye")
    assert_at(used.measure(views)[0].metres)
    assert np.array_equal(views.like_left(join(pair())), pair()[0])
    with pytest.raises(Fault, match="needs an even"):
        used.prepare(join(pair())[1:, 1:], None, cameras())
    with pytest.raises(Fault, match="takes one frame"):
        used.prepare(*pair(), cameras())
    with pytest.raises(Fault, match="set layout"):
        pipeline().prepare(join(pair()), None, cameras())


def test_a_scale_past_the_size_limit_is_named():
    large = np.zeros((3072, 4096), np.uint8)
    with pytest.raises(Fault, match=r"4096x3072 image at scale 1\.1 is too large.*Lower scale"):
        pipeline(scale=1.1).prepare(large, large)
