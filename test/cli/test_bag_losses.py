"""Nothing is lost in silence: each way in which a recording goes wrong, through `linstereo bag`."""

import shutil
from dataclasses import replace

import bags
import cv2
import numpy as np
import pytest
from bags import NAMES, TF, contents, cut, stereo, write, write_logged, write_ros1, write_splits
from rosbags.rosbag2 import Reader
from seabed import WATER, Seabed
from wall import assert_at, cameras, floats, header, image, pair

from linstereo_ros.cli import main
from linstereo_ros.recordings.bag_writer import TYPES, make

KINDS = pytest.mark.parametrize("kind", ["mcap", "db3"])
SIZE = (96, 64)
SMALL = {"views": pair(size=SIZE), "rig": cameras(SIZE)}
FAST = ["--backend", "torch", "--max-disparity", "32", "--outputs", "depth/image_rect"]


@pytest.fixture
def convert(tmp_path, capsys):
    """The exit status, the depth images, and all that was said."""

    def run(source, *more, target="out"):
        status = main(["bag", str(source), str(tmp_path / target), *FAST, *map(str, more)])
        said, depths = "".join(capsys.readouterr()), []
        if (tmp_path / target).exists():
            with Reader((tmp_path / target).rename(tmp_path / "read")) as bag:
                found = [m for m in bag.messages() if m[0].topic.endswith("depth/image_rect")]
                depths = [floats(TYPES.deserialize_cdr(data, c.msgtype)) for c, _, data in found]
            shutil.rmtree(tmp_path / "read")
        return status, depths, said

    return run


def changed(messages, topic, change):
    for name, time, message in messages:
        yield name, time, change(time // 10**8 - 1, message) if name == topic else message


@KINDS
@pytest.mark.parametrize("mode", ["NONE", "MESSAGE"])
def test_a_killed_recorder_gives_every_pair(tmp_path, convert, kind, mode):
    files = write_splits(tmp_path / "in", kind, mode, metadata=False, each=2, **SMALL)
    for file in files[:2] if mode == "NONE" else ():
        bags.compress(file)
    status, depths, said = convert(tmp_path / "in")
    assert (status, len(depths)) == (0, 6) and "6 pairs, 0 orphans, 0 faults" in said


def test_a_log_in_an_odd_folder_goes_to_an_odd_folder(tmp_path, convert):
    before = contents(write_logged(tmp_path / "dive #8", **SMALL).parent)
    status, depths, _ = convert(tmp_path / "dive #8", target="dive #8 depth? 5%20")
    assert (status, len(depths)) == (0, 12) and contents(tmp_path / "dive #8") == before
    assert [path.name for path in tmp_path.iterdir()] == ["dive #8"]
    assert_at(depths[-1])


@KINDS
def test_a_missing_split_and_a_cut_one_are_named(tmp_path, convert, kind):
    files = write_splits(tmp_path / "in", kind, "FILE", **SMALL)
    files[1].unlink()
    status, depths, said = convert(tmp_path / "in")
    assert (status, len(depths)) == (1, 8) and f"{files[1]} is missing" in said
    cut(files[2], 0.3)
    status, depths, said = convert(tmp_path / "in")
    assert status == 1 and 4 <= len(depths) < 8 and f"{files[2]} is truncated" in said
    assert "0 faults" not in said


@KINDS
def test_a_full_disk_is_one_line_and_a_bag_that_opens(tmp_path, convert, kind):
    write(tmp_path / "in", stereo(range(12), **SMALL), kind)
    with bags.files_up_to(200_000):
        status, depths, said = convert(tmp_path / "in")
    assert status == 1 and 5 <= len(depths) <= 8
    assert said.splitlines()[-1].startswith("linstereo: Cannot write to")
    assert f"the first {len(depths)} frames" in said.splitlines()[-1]


@pytest.mark.parametrize(
    "names",
    [
        ("left/image_rect", "right/image_rect"),
        ("/left_camera/left/image", "/right_camera/right/image"),
    ],
)
def test_a_ros1_bag_with_its_kind_of_names(tmp_path, convert, names):
    messages = [("tf_static", 1, make(TF, transforms=[])), *stereo(range(2), names, **SMALL)]
    status, depths, _ = convert(write_ros1(tmp_path / "dive.bag", messages))
    assert (status, len(depths)) == (0, 2)
    assert_at(depths[0])


@pytest.mark.parametrize(
    ("late", "status"), [(range(1, 20), 1), (range(19), 1), (range(0, 20, 4), 0)], ids=str
)
def test_pairs_lost_to_a_skew_are_counted_with_the_flag(tmp_path, convert, late, status):
    def skew(n, message):
        return replace(message, header=header((n + 1) * 10**8 + 7 * 10**6 * (n in late)))

    write(tmp_path / "in", changed(stereo(range(20), **SMALL), NAMES[1], skew))
    found, depths, said = convert(tmp_path / "in")
    assert (found, len(depths)) == (status, 20 - len(late)) and "0 faults" not in said
    assert f"{len(late)} of 20 pairs are lost" in said and "7 ms. Add --approximate-sync" in said


def test_one_orphan_is_never_no_faults(tmp_path, convert):
    write(tmp_path / "in", list(stereo(range(3), **SMALL))[:-1])
    status, _, said = convert(tmp_path / "in")
    assert status == 0 and "2 pairs, 1 orphans; 2 frames" in said


def test_views_that_are_not_rectified_are_in_the_summary(tmp_path, capsys):
    left, right = pair()
    write(tmp_path / "in", stereo(range(2), views=(left, np.roll(right, 4, 0))))
    assert main(["bag", str(tmp_path / "in"), str(tmp_path / "out"), *FAST, "--no-realign"]) == 0
    summary = capsys.readouterr().out
    assert "not rectified" in summary and "--rectify" in summary and "0 faults" not in summary


def test_a_raw_topic_with_distortion_is_doubted(tmp_path, convert):
    rig = [replace(camera, d=(-0.2, 0, 0, 0, 0)) for camera in cameras(SIZE)]
    names = [name.replace("rect", "raw") for name in NAMES]
    write(tmp_path / "in", stereo(range(1), names, SMALL["views"], rig))
    assert (
        "looks unrectified, and its calibration has distortion. Add --rectify"
        in convert(tmp_path / "in")[2]
    )


def test_an_absurd_stamp_costs_only_its_pair(tmp_path, convert):
    def absurd(n, message):
        if n == 1:
            message.header.stamp.sec, message.header.stamp.nanosec = 2**31 - 1, 4 * 10**9
        return message

    messages = changed(changed(stereo(range(4), **SMALL), NAMES[0], absurd), NAMES[1], absurd)
    status, depths, said = convert(write(tmp_path / "in", messages))
    assert (status, len(depths)) == (0, 3) and "impossible stamp" in said and "bad stamp: 2" in said


def test_a_knock_is_mended_and_said(tmp_path, convert):
    left, right = pair(size=(320, 192))
    low = cv2.warpAffine(right, np.float32([[1, 0, 0], [0, 1, 3]]), (320, 192))
    write(tmp_path / "in", stereo(range(1), views=(left, low), rig=cameras((320, 192))))
    status, depths, said = convert(tmp_path / "in")
    assert status == 0 and "warnings (realigned" in said
    assert_at(depths[0])


def test_one_stream_through_a_flat_port_from_a_parameter_file(tmp_path, convert):
    scene, pose = Seabed((192, 144), boulders=()), np.diag([1.0, -1, -1, 1])
    pose[2, 3] = 2
    write(tmp_path / "in", [("/rov/image_raw", 1, image(scene.side_by_side(pose)))])
    settings = f"layout: side_by_side, refractive_index: {WATER}, max_rate: 5.0"
    (tmp_path / "rov.yaml").write_text(f"/**: {{ros__parameters: {{{settings}}}}}")
    files = "--params-file", tmp_path / "rov.yaml"
    assert "--calibration" in convert(tmp_path / "in", *files)[2]
    air = scene.calibration(tmp_path / "air.yaml")
    status, (depth,), _ = convert(tmp_path / "in", *files, "--calibration", air)
    assert status == 0
    assert_at(depth, 2.0)
