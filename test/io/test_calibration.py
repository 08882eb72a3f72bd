from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from wall import SIZE, calibration_yaml, cameras

from linstereo_ros.camera.geometry import rig_of
from linstereo_ros.faults import Fault
from linstereo_ros.io.calibration import read_calibration, read_middlebury

CLEAN = calibration_yaml(cameras()[1])
ECHO = yaml.dump(
    {
        "header": {"frame_id": "eye"},
        "width": 160,
        "height": 96,
        "p": list(cameras()[1].p),
        "binning_x": 0,
    }
)
SAVED = {
    "clean": CLEAN.encode(),
    "Windows": b"\xef\xbb\xbf" + CLEAN.replace("\n", "\r\n").encode(),
    "UTF-16": CLEAN.encode("utf-16"),
    "OpenCV": (
        "%YAML:1.0\n---\n" + CLEAN.replace("matrix:\n", "matrix: !!opencv-matrix\n")
    ).encode(),
    "exponents": CLEAN.replace("100.0", "1e2").encode(),
    "rows and cols swapped": CLEAN.replace("rows: 3\n  cols: 4", "rows: 4\n  cols: 3").encode(),
    "topic echo": f"{ECHO}---\n{ECHO}---\nheader:\n".encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_users_save_them(tmp_path, name):
    (tmp_path / "right.yaml").write_bytes(SAVED[name])
    camera = read_calibration(tmp_path / "right.yaml")
    assert camera.p == cameras()[1].p and camera.image_size == SIZE


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no projection_matrix"),
        (CLEAN.replace("-10.0", "-10,5"), "13 numbers"),
        (CLEAN.replace("-10.0", "ten"), "'ten'"),
        (CLEAN + CLEAN, "again"),
        ("p: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("#" * 2**21, "limit"),
    ],
    ids=range(6),
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, words):
    (tmp_path / "right.yaml").write_text(text)
    with pytest.raises(Fault, match=rf"right\.yaml.*{words}"):
        read_calibration(tmp_path / "right.yaml")


def test_middleburys_baseline_is_in_millimetres(tmp_path):
    lines = (
        "cam0=[100 0 80; 0 100 48; 0 0 1]",
        "cam1=[ 100 0 83 ; 0 100 48 ; 0 0 1 ]",
        "baseline= 100",
    )
    (tmp_path / "calib.txt").write_text("\n".join([*lines, "width=160", "height=96"]))
    assert read_middlebury(tmp_path / "calib.txt") == cameras(offset=-3)


def check(path, content):
    path.write_bytes(content)
    with suppress(Fault):
        rig = rig_of(cameras()[0], read_calibration(path), SIZE, rescale=True)[0]
        assert 0 < rig.baseline < float("inf")


ANYTHING = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["data", "width", "frame_id"]), inner)
    ),
    max_leaves=5,
)


@given(
    st.dictionaries(
        st.sampled_from([*yaml.safe_load(CLEAN), "roi", "header", "binning_x"]),
        ANYTHING | st.lists(st.floats(), min_size=12, max_size=12),
        max_size=2,
    )
)
def test_any_values_parse_or_are_a_fault(tmp_path, changes):
    check(tmp_path / "any.yaml", yaml.dump(yaml.safe_load(CLEAN) | changes).encode())


@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 9),
    st.binary(max_size=3) | st.text("[]{}:&*!-\t\n ,", max_size=3).map(str.encode),
)
def test_any_typing_error_parses_or_is_a_fault(tmp_path, place, removed, typed):
    check(tmp_path / "any.yaml", CLEAN[:place].encode() + typed + CLEAN[place + removed :].encode())
