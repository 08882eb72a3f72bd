"""Each format of calibration, against a rig whose geometry is known."""

import io
import zipfile
from dataclasses import replace

import cv2
import known_rig
import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from known_rig import BOTH, EACH, FISHEYE, RAW, Truth, arrays, assert_measures, chain, npz, storage

from linstereo_ros.camera.geometry import rig_of
from linstereo_ros.faults import Fault, Level
from linstereo_ros.io.calibration import (
    from_message,
    read_calibration,
    read_pair,
    read_stereo,
    write_calibration,
)
from linstereo_ros.recordings.bag_writer import make
from linstereo_ros.streams import messages

TRUTH = Truth()
SIZE = TRUTH.size
WIDE = Truth(**FISHEYE)


@pytest.fixture
def read(tmp_path):
    def saved_and_read(*contents):
        paths = [tmp_path / f"file{n}" for n in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content)
        return read_stereo(*paths) if len(paths) == 1 else read_pair(*paths)

    return saved_and_read


def files(name, truth=TRUTH):
    return [BOTH[name](truth)] if name in BOTH else [EACH[name](truth, side) for side in (0, 1)]


def said(stereo):
    return " ".join(f"{notice.level.name}: {notice}" for notice in stereo.notices)


def between(*ranges):
    return st.tuples(*(st.floats(low, high) for low, high in ranges))


RIGS = st.builds(
    Truth,
    f=st.floats(400, 700),
    d=between((-0.2, 0.15), (0, 0.05), (-0.003, 0.003), (-0.003, 0.003)),
    turn=between(*[(-0.05, 0.05)] * 3),
    shift=between((-0.15, -0.04), (-0.005, 0.005), (-0.005, 0.005)),
)


@pytest.mark.parametrize("name", [*RAW, *EACH, "ost.txt"])
@settings(max_examples=12)
@given(truth=RIGS)
def test_any_rig_measures_true_from_any_format(read, name, truth):
    stereo = read(*files(name, truth))
    assert_measures(stereo, truth)
    assert stereo.is_raw(SIZE) == (name not in ("ini", "ost.txt"))


@pytest.mark.parametrize("name", [name for name in [*RAW, "sensor.yaml"] if name != "KITTI"])
def test_a_fisheye_measures_true(read, name):
    assert_measures(read(*files(name, WIDE)), WIDE)


@given(st.floats(50, 5000), st.floats(-30, 30), st.floats(10, 1000))
@settings(max_examples=20)
def test_middleburys_is_for_rectified_images(read, f, offset, millimetres):
    stereo = read(known_rig.middlebury(f, offset, millimetres))
    rig = rig_of(*stereo.cameras((160, 96)), (160, 96))[0]
    assert (rig.fx, -rig.offset, 1000 * rig.baseline) == pytest.approx((f, offset, millimetres))
    assert not stereo.is_raw((160, 96)) and stereo.size == (160, 96)


@pytest.mark.parametrize("name", [name for name in BOTH | EACH if name != "npz"])
@pytest.mark.parametrize("ending", [b"\r\n", b"\r"])
def test_text_as_other_systems_save_it(read, name, ending):
    saved = [b"\xef\xbb\xbf" + text.replace(b"\n", ending) for text in files(name)]
    assert read(*saved).cameras(SIZE) == read(*files(name)).cameras(SIZE)


def is_usable_or_a_fault(read, *contents):
    try:
        rig = rig_of(*read(*contents).cameras(SIZE), SIZE, rescale=True)[0]
        assert 0 < rig.baseline < 1e9 and 0 < rig.fx < float("inf")
    except Fault as fault:
        assert "\n" not in str(fault)


TYPED = st.binary(max_size=2) | st.text("[]{}<>:=&*!-e09.\t\n ,", max_size=3).map(str.encode)


@pytest.mark.parametrize("name", BOTH | EACH)
@settings(max_examples=50)
@given(place=st.integers(0, 10007), removed=st.sampled_from([0, 1, 3, 30, 9999]), typed=TYPED)
def test_any_damage_gives_a_rig_or_one_line(read, name, place, removed, typed):
    *others, last = files(name)
    place %= len(last)
    is_usable_or_a_fault(read, *others, last[:place] + typed + last[place + removed :])


@pytest.mark.parametrize(
    "names",
    [
        "M1 D1 M2 D2 R T",
        "K0 D0 K1 D1 R t",
        "cameraMatrix1 distCoeffs1 cameraMatrix2 distCoeffs2 R T imageSize",
        "mtxL distL mtxR distR Rot Trans",
        "K_LEFT D_LEFT K_RIGHT D_RIGHT R T Size",
        "left_camera_matrix left_distortion right_camera_matrix right_distortion R T image_size",
        "camera_matrix_l dist_coeffs_l camera_matrix_r dist_coeffs_r rotation translation",
    ],
)
def test_opencvs_usual_names(read, names):
    for write in (storage, npz):
        stereo = read(write(arrays(TRUTH, names)))
        assert_measures(stereo, TRUTH)
        assert stereo.size == (SIZE if len(names.split()) == 7 else None)


def test_opencvs_other_forms(read):
    usual = arrays(TRUTH)
    lenses = {name: usual[name] for name in ("K1", "D1", "K2", "D2")}
    rectified = dict(zip(("R1", "R2", "P1", "P2"), known_rig.rectification(TRUTH), strict=True))
    sides = {"left": "1", "right": "2"}
    nested = {side: {n: usual[n + i].tolist() for n in "KD"} for side, i in sides.items()}
    for content in (
        storage(usual | {"R": np.array(TRUTH.turn)}),
        storage(lenses) + storage({"R": usual["R"], "T": usual["T"]}),
        storage(lenses | rectified),
        storage(usual | {"map": np.zeros((90, 90))}, ".xml"),
        npz(usual | {"map": np.zeros((900, 900)), "rvecs": np.array([{}])}),
        yaml.dump(nested | {n: usual[n].tolist() for n in "RT"}).encode(),
    ):
        assert_measures(read(content), TRUTH)


@pytest.mark.parametrize(
    "size",
    [
        {"image_width": 672, "image_height": 376},
        {"image_shape": (376, 672, 3)},
        {"size": "672x376"},
    ],
)
def test_a_stated_size_is_kept_for_other_images(read, size):
    stereo = read(npz(arrays(TRUTH, "K1 D1 K2 D2 R T") | size))
    with pytest.raises(Fault, match="for 672x376 images, but these are 336x188"):
        rig_of(*stereo.cameras((336, 188)), (336, 188))


@pytest.mark.parametrize("size", [(336, 188), (1344, 376), (1008, 564)])
def test_without_a_size_the_principal_point_shows_other_images(read, size):
    with pytest.raises(Fault, match="suggests about 666x376"):
        read(npz(arrays(TRUTH, "K1 D1 K2 D2 R T"))).cameras(size)


def test_millimetres_are_said_and_other_units_doubted(read):
    assert said(read(npz(arrays(TRUTH)))) == ""
    stereo = read(npz(arrays(TRUTH, unit=1000)))
    assert_measures(stereo, TRUTH)
    assert "OK: T is taken to be in millimetres" in said(stereo)
    stereo = read(npz(arrays(TRUTH, unit=100)))
    (doubt,) = rig_of(*stereo.cameras(SIZE), SIZE)[1]
    assert doubt.level == Level.WARN and "ambiguous" in said(stereo)
    assert rig_of(*stereo.cameras(SIZE), SIZE, baseline=0.12)[1] == []


def test_four_unnamed_coefficients_are_never_guessed_in_silence(read):
    def unnamed(truth, **others):
        values = arrays(truth)
        values.pop("distortion_model", None)
        return read(npz(values | others))

    mild, strong = Truth(d=(-0.05, 0.01, 0.001, 0)), replace(WIDE, d=(0, 0.05, -0.05, 0.01))
    for truth, kind in ((mild, "pinhole"), (strong, "fisheye")):
        assert_measures(unnamed(truth), truth)
        assert "WARN" in said(unnamed(truth)) and kind in said(unnamed(truth))
    with pytest.raises(Fault, match="Add distortion_model"):
        unnamed(WIDE)
    for mark in ({"fisheye": True}, {"model": "fisheye"}):
        assert_measures(unnamed(WIDE, **mark), WIDE)
    marked = arrays(WIDE, "K_LEFT D_LEFT_FE K_RIGHT D_RIGHT_FE R T")
    del marked["distortion_model"]
    assert_measures(read(storage(marked)), WIDE)


def test_other_spellings_of_a_fisheye(read, tmp_path):
    usual = read(chain(WIDE)).cameras(SIZE)
    unnamed = chain(WIDE).replace(b"pinhole", b"fisheye").replace(b"distortion_model", b"#")
    padded = chain(replace(WIDE, d=(*WIDE.d, 0)))
    assert read(unnamed).cameras(SIZE) == read(padded).cameras(SIZE) == usual
    write_calibration(path := tmp_path / "ros.yaml", replace(usual[1], d=(*usual[1].d, 0)), "right")
    assert read_calibration(path) == usual[1]
    path.write_text(
        path.read_text().replace("distortion_model: equidistant", "camera_model: fisheye")
    )
    assert read_calibration(path) == usual[1]


def test_a_drivers_fisheye_with_a_fifth_coefficient(read):
    camera = read(chain(WIDE)).cameras(SIZE)[1]
    info = messages.info_message(make, messages.header_message(make, 0, "eye"), camera)
    info.distortion_model, info.d = "fisheye", [*camera.d, 0]
    assert (from_message(info).distortion_model, from_message(info).d) == ("equidistant", camera.d)


def test_kalibrs_lens_without_distortion(read):
    stereo = read(chain(Truth(d=(), model="none")))
    assert_measures(stereo, Truth(d=(0.0,) * 4))


def test_kitti_is_raw_or_rectified_by_the_size(read):
    odometry = known_rig.kitti(TRUTH).replace(b"P_rect_0", b"P")
    for stereo in (read(known_rig.kitti(TRUTH)), read(odometry)):
        left, right = stereo.cameras((600, 300))
        rig = rig_of(left, right, (600, 300))[0]
        assert (rig.fx, rig.baseline, left.p[3]) == (400, 0.5, 0) and not any(left.d)
        assert not stereo.is_raw((600, 300)) and "02 and 03" in said(stereo)
    with pytest.raises(Fault, match="672x376, 600x300, but these are 640x480"):
        read(known_rig.kitti(TRUTH)).cameras((640, 480))


def test_a_zeds_mode_is_never_guessed_for_resized_images(read):
    stereo = read(known_rig.zed(TRUTH))
    assert stereo.cameras((1280, 720))[0].k[0] == 2 * TRUTH.f
    with pytest.raises(Fault, match="1280x720, 672x376, but these are 640x360"):
        stereo.cameras((640, 360))


def test_ost_txt_with_the_right_camera_first(read):
    assert_measures(read(known_rig.ini(TRUTH, 1) + known_rig.ini(TRUTH, 0)), TRUTH)


def test_a_written_calibration_is_for_the_binned_images(read, tmp_path):
    binned = [replace(camera, binning=(2, 2)) for camera in read(chain(TRUTH)).cameras(SIZE)]
    for name, camera in zip("lr", binned, strict=True):
        write_calibration(tmp_path / name, camera, name)
    written = read_pair(tmp_path / "l", tmp_path / "r").cameras((336, 188))
    assert rig_of(*written, (336, 188)) == rig_of(*binned, (336, 188))
    assert written[1].k[0] == binned[1].k[0] / 2 and written[1].r == binned[1].r


def huge_array():
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    with zipfile.ZipFile(file := io.BytesIO(npz(arrays(TRUTH, "K1 D1 K2 D2 R"))), "a") as archive:
        np.lib.format.write_array_header_1_0(array := io.BytesIO(), header)
        archive.writestr("T.npy", array.getvalue())
    return file.getvalue()


def changed(**values):
    return [npz(arrays(TRUTH) | values)]


BAD = {
    "negative": [chain(Truth(shift=(0.12, 0, 0)))],
    "baseline is negative": files("sensor.yaml")[::-1],
    "no baseline": files("sensor.yaml")[:1] * 2,
    "not side by side": [chain(Truth(shift=(-0.01, -0.12, 0)))],
    "turned 69 degrees": [chain(Truth(turn=(0, 1.2, 0)))],
    **{
        f"model '{model}'.*Calibrate with": [chain(TRUTH).replace(old, model.encode())]
        for old, models in ((b"pinhole", ("omni", "ds", "eucm")), (b"radtan", ("fov",)))
        for model in models
    },
    "5 coefficients": [chain(replace(WIDE, d=(*WIDE.d, 0.1)))],
    "resolutions differ": [chain(TRUTH).replace(b"672", b"640", 1)],
    "no cam1": [chain(TRUTH).split(b"cam1")[0]],
    "no R and T": [storage(arrays(TRUTH, "M1 D1 M2 D2"))],
    "no D1 and D2": [storage(arrays(TRUTH, "M1 A M2 B R T"))],
    "two different values": changed(t=[-1, 0, 0]),
    "transposed": changed(K1=TRUTH.lenses[0][0].T),
    "not a rotation": changed(R=np.ones((3, 3))),
    "not in pixels": changed(K1=np.eye(3)),
    "holds nan": changed(T=[np.nan, 0, 0]),
    "a pickle": changed(T=np.array([-0.1, 0, 0], object)),
    "a large array": [huge_array()],
    "not valid XML": [b"<opencv_storage>" + b"<a>" * 200_000],
    "DOCTYPE": [b'<!DOCTYPE a [<!ENTITY b "c">]><opencv_storage>&b;</opencv_storage>'],
    "K1 twice": [storage(arrays(TRUTH), ".xml").replace(b"K2", b"K1")],
    "base64": [storage(arrays(TRUTH), ".yml", cv2.FILE_STORAGE_BASE64)],
    "in base64": [storage(arrays(TRUTH), ".xml", cv2.FILE_STORAGE_BASE64)],
    "no CV_VGA": [known_rig.zed(TRUTH).replace(b"CV_VGA", b"CV_2K")],
    "'0,001', which is not a number": [known_rig.zed(TRUTH).replace(b"=0.001", b"=0,001")],
    "'baseline' twice": [known_rig.middlebury() + b"baseline=3"],
    "only one camera": files("ini")[:1],
    "both cameras": [chain(TRUTH)] * 2,
    "of one kind": [files("ini")[0], files("sensor.yaml")[1]],
}


@pytest.mark.parametrize("words", BAD)
def test_a_file_that_cannot_be_used_says_why(read, words):
    with pytest.raises(Fault, match=f"file0.*{words}"):
        read(*BAD[words])


@pytest.mark.parametrize(
    "content",
    [b"", b"a: 1", b"1 2 3", b"[a]\nb=1", b"\x89PNG\0", npz({"a": 1}), storage({"a": 1}, ".xml")],
    ids=range(7),
)
def test_an_unknown_file_gets_the_list_of_formats(read, content):
    with pytest.raises(Fault, match=r"Kalibr.*OpenCV.*ost\.txt.*KITTI.*ZED.*Middlebury.*EuRoC"):
        read(content)


@pytest.mark.parametrize(
    ("truth", "degrees"),
    [
        (TRUTH, (66, 78)),
        (Truth(f=200, d=(0.0,) * 4, turn=(0, 0, 0), shift=(-0.1, 0, 0)), (114, 120)),
        (Truth(f=420, d=(-0.4, 0.0, 0, 0)), (60, 90)),  # its polynomial folds before the corners
        (Truth(f=300, d=(-0.45, 0.0, 0, 0)), (60, 90)),
        (Truth(d=(0.37, 0.3, 0, 0)), (52, 62)),
        (Truth((848, 800), 282, (-0.003, 0.054, -0.052, 0.011), "equidistant"), (99, 101)),
        (Truth((512, 512), 150, (0.003, 0.001, -0.002, 0.0002), "equidistant"), (99, 101)),
        (replace(WIDE, f=900), (36, 44)),
    ],
)
def test_the_view_is_wide_and_has_no_blank_or_folded_part(read, truth, degrees):
    module, (width, height) = cv2.fisheye if truth.model == "equidistant" else cv2, truth.size
    for camera in read(chain(truth)).cameras(truth.size):
        k, r, p = (np.reshape(values, (3, -1)) for values in (camera.k, camera.r, camera.p))
        x, y = module.initUndistortRectifyMap(k, np.array(camera.d), r, p, truth.size, cv2.CV_32F)
        assert degrees[0] < np.degrees(2 * np.arctan(width / 2 / p[0, 0])) < degrees[1]
        assert max(np.abs(x / width - 0.5).max(), np.abs(y / height - 0.5).max()) < 0.51
        assert np.diff(x, axis=1).min() > 0
