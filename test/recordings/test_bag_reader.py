import struct
import zlib

import bags
import pytest
from bags import NAMES, contents, cut, stereo, write, write_logged, write_ros1, write_splits
from rosbags.rosbag2 import Reader
from wall import pair

from linstereo_ros.faults import Fault
from linstereo_ros.recordings.bag_reader import BagReader
from linstereo_ros.recordings.bag_writer import TYPES
from linstereo_ros.streams.messages import IMAGE
from linstereo_ros.streams.pairing import stamp_of

KINDS = pytest.mark.parametrize("kind", ["mcap", "db3"])
RIGHT = pair()[1]


def read(path):
    """The numbers of the right images, each of which must be whole, and the damage."""
    with BagReader(path) as bag:
        images = [TYPES.deserialize_cdr(r.data, IMAGE) for r in bag.records(NAMES[1:])]
        numbers = [stamp_of(image) // 10**8 - 1 for image in images]
        for n, image in zip(numbers, images, strict=True):
            assert image.data.tobytes() == bags.noisy(RIGHT, n).tobytes()
        return numbers, bag.damage


def whole(count=12):
    return list(range(count)), ""


@KINDS
@pytest.mark.parametrize("mode", ["NONE", "FILE", "MESSAGE"])
@pytest.mark.parametrize("metadata", [True, False])
def test_splits_are_read_however_they_are_compressed(tmp_path, kind, mode, metadata):
    files = write_splits(tmp_path / "in", kind, mode, metadata)
    assert read(tmp_path / "in") == whole() and read(files[0]) == whole(4)


@KINDS
def test_a_recorder_killed_while_compressing_loses_nothing(tmp_path, kind):
    files = write_splits(tmp_path / "in", kind, metadata=False, splits=12, each=1)
    plain = files[10].read_bytes()
    for file in files[:11]:
        bags.compress(file)
    cut(tmp_path / f"in/dive_10.{kind}.zstd", 0.5)
    files[10].write_bytes(plain)
    (tmp_path / "in/metadata.yaml").write_bytes(bytes(100))
    before = contents(tmp_path / "in")
    assert read(tmp_path / "in") == whole() and contents(tmp_path / "in") == before


def test_what_a_player_half_unpacked_is_passed_over(tmp_path):
    files = write_splits(tmp_path / "in", "db3", "FILE")
    files[0].with_suffix("").write_bytes(b"SQLite")
    assert read(tmp_path / "in") == whole()


@pytest.mark.parametrize("shared_memory", [True, False])
def test_a_log_is_read_and_left_as_it_was(tmp_path, shared_memory):
    folder = tmp_path / "dive #8?mode=rw 100%25"
    file = write_logged(folder)
    if not shared_memory:
        file.with_suffix(".db3-shm").unlink()
    before = contents(folder)
    assert read(folder) == read(file) == whole() and contents(folder) == before
    assert list(tmp_path.iterdir()) == [folder]
    cut(file.with_suffix(".db3-wal"), 0.55)
    numbers, damage = read(folder)
    assert numbers == list(range(8)) and "live.db3-wal is cut off" in damage


@KINDS
@pytest.mark.parametrize("metadata", [True, False])
def test_a_missing_split_is_named(tmp_path, kind, metadata):
    write_splits(tmp_path / "in", kind, metadata=metadata)[1].unlink()
    numbers, damage = read(tmp_path / "in")
    assert numbers == [0, 1, 2, 3, 8, 9, 10, 11] and f"dive_1.{kind} is missing" in damage


def test_messages_that_only_the_metadata_knows_are_missed(tmp_path):
    files = write_splits(tmp_path / "in", "db3")
    write(tmp_path / "short", stereo([8])).replace(files[2])
    numbers, damage = read(tmp_path / "in")
    assert numbers == list(range(9)) and "lacks 12 of the messages" in damage


@KINDS
@pytest.mark.parametrize("mode", ["NONE", "FILE", "MESSAGE"])
def test_a_cut_split_gives_the_pairs_before_the_cut_and_the_next_split(tmp_path, kind, mode):
    files = write_splits(tmp_path / "in", kind, mode, splits=2, each=20)
    cut(files[0], 0.85)
    numbers, damage = read(tmp_path / "in")
    kept = len(numbers) - 20
    assert numbers == [*range(kept), *range(20, 40)] and files[0].name in damage
    assert 15 <= kept < 20


def test_an_image_whose_last_page_is_cut_is_dropped_not_blackened(tmp_path):
    file = write(tmp_path / "in", stereo(range(3)))
    content, end = file.read_bytes(), bags.noisy(RIGHT, 1).tobytes()[-200:]
    file.write_bytes(content[: content.index(end)])
    numbers, damage = read(file)
    assert numbers == [0] and "shorter" in damage


def test_no_cut_inside_a_page_changes_a_message(tmp_path):
    file = write(tmp_path / "in", stereo(range(12), views=[RIGHT[:20, :20]] * 2))
    with BagReader(file) as bag:
        sound, content = set(bag.records(bag.types)), file.read_bytes()
    for size in range(len(content) - 100, len(content) - 20000, -1300):
        file.write_bytes(content[:size])
        with BagReader(file) as bag:
            found = set(bag.records(bag.types))
            assert set() < found <= sound and bag.damage
    assert found < sound  # the very last page may hold only an index


def test_a_chunk_that_fails_its_checksum_gives_no_image(tmp_path):
    file = write(tmp_path / "in", stereo(range(14)), "mcap")
    with Reader(file) as bag:
        first = bag.storage.chunks[0]
    content, at = bytearray(file.read_bytes()), first.chunk_start_offset
    checksum = zlib.crc32(content[at + 49 : at + first.chunk_length])
    struct.pack_into("<I", content, at + 33, checksum)
    file.write_bytes(content)
    assert read(file) == whole(14)
    content[content.index(bags.noisy(RIGHT, 1).tobytes())] ^= 1
    file.write_bytes(content)
    numbers, damage = read(file)
    assert numbers == [11, 12, 13] and "checksum" in damage


@pytest.mark.parametrize("kind", ["mcap", "db3", "bag"])
def test_damage_in_the_middle_hides_nothing_after_it(tmp_path, kind):
    messages = stereo(range(40))
    ros1 = kind == "bag"
    file = (
        write_ros1(tmp_path / "in.bag", messages)
        if ros1
        else write(tmp_path / "in", messages, kind)
    )
    content = bytearray(file.read_bytes())
    middle = len(content) * 4 // 10
    content[middle : middle + 150_000] = bytes(150_000)
    file.write_bytes(content)
    with BagReader(file) as bag:
        times = [record.time for record in bag.records(NAMES[1:])]
        assert file.name in bag.damage
    assert times == sorted(set(times)) and times[-1] == 40 * 10**8 + 5 and 28 <= len(times) < 40


def test_an_mcap_without_its_index_may_be_out_of_order(tmp_path):
    file = write(tmp_path / "in", stereo([0, 2, 1, 3]), "mcap")
    file.write_bytes(file.read_bytes()[:-20])
    assert read(file)[0] == [0, 2, 1, 3]


@pytest.mark.parametrize("kind", ["mcap", "db3"])
def test_a_bag_written_out_of_order_is_read_in_order(tmp_path, kind):
    assert read(write(tmp_path / "in", stereo([3, 0, 2, 1]), kind)) == whole(4)


@pytest.mark.parametrize("compression", [None, "LZ4", "BZ2"])
def test_a_ros1_bag_whole_and_still_active(tmp_path, compression):
    file = write_ros1(tmp_path / "dive.bag", stereo(range(12)), compression)
    assert read(file) == read(tmp_path) == whole()
    content = file.read_bytes()
    at = content.index(b"index_pos=") + 10
    (index,) = struct.unpack_from("<Q", content, at)
    active = file.rename(tmp_path / "dive.bag.active")
    active.write_bytes(content[:at] + bytes(8) + content[at + 8 : index * 8 // 10])
    numbers, damage = read(active)
    assert numbers == list(range(len(numbers))) and len(numbers) >= 7 and active.name in damage


@pytest.mark.parametrize("compression", [None, "LZ4"])
def test_a_ros1_chunk_whose_length_was_never_filled_in_is_read(tmp_path, compression):
    content = write_ros1(tmp_path / "a.bag", stereo(range(2)), compression).read_bytes()
    at = content.index(b"size=") + 5
    (length,) = struct.unpack_from("<I", content, at + 4)
    (tmp_path / "a.bag").write_bytes(content[:at] + bytes(8) + content[at + 8 :][:length])
    assert read(tmp_path / "a.bag")[0] == [0, 1]


@pytest.mark.parametrize("name", ["a.mcap", "a.db3", "a.bag", "a.db3.zstd", "a.txt"])
@pytest.mark.parametrize("content", [b"", b"hello" * 100])
def test_what_is_no_bag_is_a_fault(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(Fault, match="not a readable"):
        BagReader(tmp_path / name)
