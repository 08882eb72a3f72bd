import signal
from dataclasses import replace

import cv2
import numpy as np
import pytest
from rosbags.rosbag2 import Reader
from wall import (
    SIZE,
    assert_at,
    calibration_files,
    cameras,
    compressed,
    floats,
    header,
    image,
    packed,
    pair,
)

from linstereo_ros.cli import main
from linstereo_ros.pipeline import Pipeline
from linstereo_ros.recordings.bag_writer import LATCHED, TYPES, BagWriter, make
from linstereo_ros.streams.messages import info_message
from linstereo_ros.streams.pairing import stamp_of

DEPTH = "/rov/depth/image_rect"
STORAGES = pytest.mark.parametrize("mcap", [True, False], ids=["mcap", "sqlite3"])


def record(path, count=4, mcap=True, names=("image_rect",), views=None, rig=None, change=None):
    with BagWriter(path, mcap) as bag:
        bag.write("/tf_static", 1, make("tf2_msgs/msg/TFMessage", transforms=[]))
        for n in range(1, count + 1):
            stamp = n * 10**8
            bag.write("/tf", stamp, make("tf2_msgs/msg/TFMessage", transforms=[]))
            for side, view in zip(("left", "right"), views or pair(), strict=True):
                for name in names:
                    jpeg = name.endswith("compressed")
                    message = (
                        compressed(packed(view, ".jpg"), stamp=stamp)
                        if jpeg
                        else image(view, stamp=stamp)
                    )
                    if message := change(n, side, message) if change else message:
                        bag.write(f"/rov/{side}/{name}", stamp + 5, message)
            for side, camera in zip(
                ("left", "right"), cameras() if rig is None else rig, strict=False
            ):
                bag.write(
                    f"/rov/{side}/camera_info", stamp + 9, info_message(make, header(stamp), camera)
                )


@pytest.fixture
def convert(tmp_path):
    fast = ["--backend", "torch", "--max-disparity", "64"]
    return lambda *more: main(["bag", str(tmp_path / "in"), str(tmp_path / "out"), *fast, *more])


def read(path, topic):
    with Reader(path) as bag:
        return [
            TYPES.deserialize_cdr(data, c.msgtype)
            for c, _, data in bag.messages()
            if c.topic == topic
        ]


@STORAGES
@pytest.mark.parametrize("name", ["image_rect", "image_rect/compressed"])
def test_every_pair_keeps_its_stamp_and_tf_is_copied(tmp_path, convert, capsys, mcap, name):
    record(tmp_path / "in", mcap=mcap, names=[name])
    assert convert() == 0 and "4 pairs, 0 orphans, 0 faults" in capsys.readouterr().out
    depths = read(tmp_path / "out", DEPTH)
    assert [stamp_of(depth) for depth in depths] == [n * 10**8 for n in range(1, 5)]
    assert_at(floats(depths[0]))
    assert_at(floats(read(tmp_path / "out", "/rov/points2")[3])[..., 2])
    with Reader(tmp_path / "out") as bag:
        assert bag.topics["/tf"].msgcount == 4
        assert bag.topics["/tf_static"].connections[0].ext.offered_qos_profiles == [LATCHED]
    before = {path: path.read_bytes() for path in (tmp_path / "out").iterdir()}
    assert convert() == 1 and "already exists" in capsys.readouterr().err
    assert all(path.read_bytes() == content for path, content in before.items())


def test_orphans_and_faults_are_counted(tmp_path, convert, capsys):
    def spoil(n, side, message):
        return {(2, "right"): None, (3, "left"): replace(message, encoding="odd")}.get(
            (n, side), message
        )

    record(tmp_path / "in", change=spoil)
    assert convert() == 0
    assert "3 pairs, 1 orphans, 1 faults (bad image: 1); 2 frames" in capsys.readouterr().out


def test_a_skew_is_named_and_then_tolerated(tmp_path, convert, capsys):
    def late(n, side, message):
        return (
            replace(message, header=header(n * 10**8 + 7 * 10**6)) if side == "right" else message
        )

    record(tmp_path / "in", change=late)
    assert convert() == 1 and "7 ms" in capsys.readouterr().err
    assert convert("--approximate-sync") == 0 and len(read(tmp_path / "out", DEPTH)) == 4


def test_several_pairs_are_listed(tmp_path, convert, capsys):
    record(tmp_path / "in", 1, names=["image_rect", "image_rect_color"])
    assert convert() == 1 and "/rov/left/image_rect_color and /rov/right" in capsys.readouterr().err
    assert convert("--left", "rov/left/image_rect_color") == 0


def test_a_bag_without_camera_info_takes_files(tmp_path, convert, capsys):
    record(tmp_path / "in", 1, rig=())
    assert convert() == 1 and "--left-calibration" in capsys.readouterr().err
    assert (
        convert(*(f"--{k.replace('_', '-')}={v}" for k, v in calibration_files(tmp_path).items()))
        == 0
    )
    assert_at(floats(read(tmp_path / "out", DEPTH)[0]))


def test_raw_images_are_rectified(tmp_path, convert):
    k, d = np.array([[100, 0, 80], [0, 100, 48], [0, 0, 1.0]]), np.array([-0.15, 0.02, 0, 0, 0])
    turns = [np.eye(3), cv2.Rodrigues(np.array([0.04, 0.03, 0]))[0]]
    pixels, views, rig = np.indices(SIZE, np.float32).T.reshape(-1, 1, 2), [], []
    for view, camera, r in zip(pair(), cameras(), turns, strict=True):
        sources = cv2.undistortPoints(pixels, k, d, R=r, P=k).reshape(96, 160, 2)
        views.append(cv2.remap(view, sources, None, cv2.INTER_LINEAR))
        rig.append(replace(camera, k=tuple(k.ravel()), d=tuple(d), r=tuple(r.ravel())))
    record(tmp_path / "in", 1, names=["image_raw"], views=views, rig=rig)
    assert convert("--rectify") == 0
    assert_at(floats(read(tmp_path / "out", DEPTH)[0]))


@STORAGES
@pytest.mark.parametrize("metadata", [True, False])
def test_a_truncated_bag_gives_what_it_holds(tmp_path, convert, capsys, mcap, metadata):
    record(tmp_path / "in", 30, mcap)
    (file,) = (tmp_path / "in").glob("in*")
    file.write_bytes(file.read_bytes()[: file.stat().st_size * 6 // 10])
    if not metadata:
        (tmp_path / "in/metadata.yaml").unlink()
    assert convert("--outputs", "depth/image_rect") == 1 and "truncated" in capsys.readouterr().err
    assert 10 <= len(read(tmp_path / "out", DEPTH)) < 20


@STORAGES
def test_ctrl_c_leaves_a_bag_that_opens(tmp_path, convert, monkeypatch, mcap):
    def interrupted(self, views, measure=Pipeline.measure):
        signal.raise_signal(signal.SIGINT)
        return measure(self, views)

    record(tmp_path / "in", mcap=mcap)
    monkeypatch.setattr(Pipeline, "measure", interrupted)
    assert convert() == 130 and len(read(tmp_path / "out", DEPTH)) == 1


def test_what_is_no_bag_is_named(tmp_path, convert, capsys):
    assert convert() == 1 and "does not exist" in capsys.readouterr().err
    (tmp_path / "in").write_text("hello")
    assert convert() == 1 and "not a readable ROS 2 bag" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
