import numpy as np
import pytest
from bags import files_up_to
from rosbags.rosbag2 import Reader
from wall import image

from linstereo_ros.faults import Fault
from linstereo_ros.recordings.bag_writer import BagWriter

STORAGES = pytest.mark.parametrize("mcap", [True, False], ids=["mcap", "sqlite3"])
PICTURE = image(np.ones((100, 100), np.uint8), "mono8")


def times(path):
    with Reader(path) as bag:
        found = [(c.topic, time) for c, time, _ in bag.messages()]
        assert len(found) == bag.message_count == sum(c.msgcount for c in bag.connections)
        return found


def frames(count):
    return [(topic, n) for n in range(count) for topic in ("/a", "/b")]


@STORAGES
@pytest.mark.parametrize("name", ["dive #8 depth", "why?mode=ro", "100%25", "a#/b%41"])
def test_an_odd_path_holds_the_bag_and_nothing_goes_elsewhere(tmp_path, mcap, name):
    with BagWriter(tmp_path / name, mcap) as bag:
        bag.write_frame(0, {"/a": PICTURE, "/b": PICTURE})
    assert [file.parent for file in tmp_path.rglob("*") if file.is_file()] == [tmp_path / name] * 2
    assert times((tmp_path / name).rename(tmp_path / "plain")) == frames(1)


@STORAGES
@pytest.mark.parametrize("room", range(200_000, 225_000, 3000))
def test_a_full_disk_leaves_whole_frames_that_open(tmp_path, mcap, room):
    with (
        pytest.raises(Fault, match="closed properly") as caught,
        files_up_to(room),
        BagWriter(tmp_path / "out", mcap) as bag,
    ):
        for n in range(20):
            bag.write_frame(n, {"/a": PICTURE, "/b": PICTURE})
    assert bag.frames >= 6 and f"first {bag.frames} frames" in str(caught.value)
    assert times(tmp_path / "out") == frames(bag.frames)


@STORAGES
def test_a_disk_that_fills_only_on_closing_is_reported(tmp_path, mcap):
    bag = BagWriter(tmp_path / "out", mcap)
    for n in range(5):
        bag.write_frame(n, {"/a": PICTURE, "/b": PICTURE})
    bag.write("/late", 9, PICTURE)
    size = max(file.stat().st_size for file in (tmp_path / "out").iterdir())
    with pytest.raises(Fault, match="closed properly"), files_up_to(size):
        bag.close()
    assert bag.frames >= 4 and times(tmp_path / "out") == frames(bag.frames)
