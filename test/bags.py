"""Bags as recorders leave them, written by the bag library and by SQLite, not by our writer."""

import resource
import shutil
import sqlite3
from contextlib import closing, contextmanager

import numpy as np
import yaml
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from wall import cameras, header, image, pair

from linstereo_ros.recordings.bag_writer import TYPES, make
from linstereo_ros.recordings.storage import zstd
from linstereo_ros.streams.messages import header_message, info_message

TF = "tf2_msgs/msg/TFMessage"
NAMES = ("/rov/left/image_rect", "/rov/right/image_rect")


def noisy(view, n):
    """So that frames differ, and do not compress to nothing."""
    return view ^ np.random.default_rng(n).integers(0, 2, view.shape, np.uint8)


def stereo(numbers, names=NAMES, views=None, rig=None):
    """(topic, time, message) for the pairs with these numbers, at 10 Hz."""
    for n in numbers:
        stamp = (n + 1) * 10**8
        for name, camera in zip(names, cameras() if rig is None else rig, strict=False):
            info = info_message(make, header(stamp), camera)
            yield name.rsplit("/", 1)[0] + "/camera_info", stamp, info
        for name, view in zip(names, views or pair(), strict=True):
            yield name, stamp + 5, image(noisy(view, n), stamp=stamp)


def transforms(stamp, parent, child, values):
    """From a translation and a quaternion."""
    shift = make("geometry_msgs/msg/Vector3", **dict(zip("xyz", values[:3], strict=True)))
    turn = make("geometry_msgs/msg/Quaternion", **dict(zip("xyzw", values[3:], strict=True)))
    pose = make("geometry_msgs/msg/Transform", translation=shift, rotation=turn)
    names = {"header": header_message(make, stamp, parent), "child_frame_id": child}
    return make(
        TF, transforms=[make("geometry_msgs/msg/TransformStamped", transform=pose, **names)]
    )


def write(path, messages, kind="db3", mode="NONE"):
    storage = rosbag2.StoragePlugin.MCAP if kind == "mcap" else rosbag2.StoragePlugin.SQLITE3
    bag, topics = rosbag2.Writer(path, version=8, storage_plugin=storage), {}
    bag.set_compression(rosbag2.CompressionMode[mode], rosbag2.CompressionFormat.ZSTD)
    with bag:
        for topic, time, message in messages:
            name = message.__msgtype__
            if topic not in topics:
                topics[topic] = bag.add_connection(topic, name, typestore=TYPES)
            bag.write(topics[topic], time, TYPES.serialize_cdr(message, name))
    return next(path.glob(f"*.{kind}*"))


def write_ros1(path, messages, compression=None):
    bag, topics, store = rosbag1.Writer(path), {}, get_typestore(Stores.ROS1_NOETIC)
    store.register({TF: TYPES.fielddefs[TF]})
    if compression:
        bag.set_compression(bag.CompressionFormat[compression])
    bag.chunk_threshold = 200_000
    with bag:
        for topic, time, message in messages:
            name = message.__msgtype__
            if topic not in topics:
                topics[topic] = bag.add_connection(topic, name, typestore=store)
            bag.write(
                topics[topic], time, TYPES.cdr_to_ros1(TYPES.serialize_cdr(message, name), name)
            )
    return path


def write_splits(folder, kind, mode="NONE", metadata=True, splits=3, each=4, **how):
    """dive_0, dive_1 and so on, with `each` pairs."""
    folder.mkdir()
    files = []
    for n in range(splits):
        messages = stereo(range(n * each, (n + 1) * each), **how)
        file = write(folder / f"dive_{n}", messages, kind, mode)
        content = yaml.safe_load((file.parent / "metadata.yaml").read_text())
        files.append(file.rename(folder / file.name))
        shutil.rmtree(file.parent)
    entries = content["rosbag2_bagfile_information"]
    entries["relative_file_paths"] = [file.name for file in files]
    for topic in entries["topics_with_message_count"]:
        topic["message_count"] *= splits
    if metadata:
        (folder / "metadata.yaml").write_text(yaml.safe_dump(content))
    return files


def write_logged(folder, **how):
    """What a killed recorder leaves of 12 pairs: 4 in the database and 8 in its log."""
    live = write(folder.with_name("live"), stereo(range(4), **how))
    with closing(sqlite3.connect(live)) as database:
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=0")
        ids = dict(database.execute("SELECT name, id FROM topics"))
        for topic, time, message in stereo(range(4, 12), **how):
            row = ids[topic], time, TYPES.serialize_cdr(message, message.__msgtype__)
            database.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?)", row)
            database.commit()
        shutil.copytree(live.parent, folder, ignore=shutil.ignore_patterns("*.yaml"))
    shutil.rmtree(live.parent)
    return folder / live.name


def compress(file):
    file.with_name(file.name + ".zstd").write_bytes(zstd.compress(file.read_bytes()))
    file.unlink()


def cut(file, share):
    file.write_bytes(file.read_bytes()[: int(file.stat().st_size * share)])


def contents(folder):
    return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in folder.iterdir()}


@contextmanager
def files_up_to(size):
    """A full disk, as a process sees it."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
