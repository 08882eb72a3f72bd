"""Writes a bag that `ros2 bag play` accepts, and holds the bag library's message types."""

import sqlite3
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any, NamedTuple

from rosbags import interfaces as bag
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from linstereo_ros.common.files import require_new
from linstereo_ros.faults import Fault
from linstereo_ros.recordings.storage_writers import McapFile, SqliteFile

TYPES = get_typestore(Stores.ROS2_HUMBLE)  # these messages are the same in every distribution
FORMAT_VERSION = 8  # the newest whose QoS Humble reads
LATCHED = bag.Qos(
    bag.QosHistory.KEEP_LAST,
    100,
    bag.QosReliability.RELIABLE,
    bag.QosDurability.TRANSIENT_LOCAL,
    bag.QosTime(0, 0),
    bag.QosTime(0, 0),
    bag.QosLiveliness.AUTOMATIC,
    bag.QosTime(0, 0),
    False,
)
RESERVE_BYTES = 1 << 16  # held back, to close the bag on a full disk
PENDING_BYTES = 1 << 20
CHECKPOINTS = 32


def make(kind: str, /, **fields: Any) -> Any:
    return TYPES.types[kind](**fields)


class _Checkpoint(NamedTuple):
    storage: Any
    counts: dict[int, int]  # by connection
    times: tuple[int, int]
    frames: int


class BagWriter(ExitStack):
    """However the block ends, the bag is closed so that it opens.

    If the disk fills, the bag goes back to its last whole frame, and a Fault is raised.
    """

    def __init__(self, path: Path, mcap: bool = True) -> None:
        super().__init__()
        require_new(path)
        self.path, self.frames, self._pending = path, 0, 0
        storage = StoragePlugin.MCAP if mcap else StoragePlugin.SQLITE3
        # The library would refuse an empty folder, and take a SQLite file's path for a URI.
        self._writer = Writer(path / "new", version=FORMAT_VERSION, storage_plugin=storage)  # type: ignore[arg-type]
        self._writer.metapath = path / "metadata.yaml"
        self._connections: dict[str, bag.Connection] = {}
        self._checkpoints: deque[_Checkpoint] = deque(maxlen=CHECKPOINTS)
        with self._guarded():
            path.mkdir(parents=True, exist_ok=True)
            self._reserve = self.enter_context(TemporaryFile(dir=path, buffering=0))  # noqa: SIM115
            self._writer.storage = self._storage = (McapFile if mcap else SqliteFile)(path)
            self._commit()
            self._reserve.write(bytes(RESERVE_BYTES))
        self.callback(self._close)

    def write(self, topic: str, time: int, message: Any) -> None:
        kind = message.__msgtype__
        self.write_serialised(topic, kind, time, TYPES.serialize_cdr(message, kind))

    def write_serialised(self, topic: str, kind: str, time: int, data: bytes | memoryview) -> None:
        with self._guarded():
            self._add(topic, kind, time, data)
            if self._pending > PENDING_BYTES:
                self._commit()

    def write_frame(self, time: int, messages: Mapping[str, Any]) -> None:
        """The bag will hold all of these, which are given by topic, or none."""
        with self._guarded():
            for topic, message in messages.items():
                kind = message.__msgtype__
                self._add(topic, kind, time, TYPES.serialize_cdr(message, kind))
            self.frames += 1
            self._commit()

    def _add(self, topic: str, kind: str, time: int, data: bytes | memoryview) -> None:
        if topic not in self._connections:
            qos = [LATCHED] if topic.split("/")[-1] == "tf_static" else []
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=TYPES, offered_qos_profiles=qos
            )
        self._writer.write(self._connections[topic], time, data)
        self._pending += len(data)

    def _commit(self) -> None:
        writer, self._pending = self._writer, 0
        times = writer.min_timestamp, writer.max_timestamp
        state = self._storage.commit()
        self._checkpoints.append(_Checkpoint(state, dict(writer.counts), times, self.frames))

    def _close(self) -> None:
        if self._writer.storage:
            with self._guarded():
                self._commit()
                self._reserve.close()
                self._writer.close()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            seen = f"Cannot write to {self.path}: {getattr(error, 'strerror', None) or error}"
            if self._close_early():
                seen += f". It is closed properly, and holds the first {self.frames} frames"
            self._writer.storage = None
            cure = "If the disk is full, free some space, or write less with --outputs or --scale"
            raise Fault("disk", seen, cure) from error

    def _close_early(self) -> bool:
        """Goes back until there is room for the index and the metadata."""
        writer = self._writer
        for checkpoint in reversed(self._checkpoints):
            with suppress(OSError, sqlite3.Error):
                self._reserve.close()
                self.frames, writer.counts = checkpoint.frames, checkpoint.counts
                writer.min_timestamp, writer.max_timestamp = checkpoint.times
                del writer.connections[len(checkpoint.counts) :]
                self._storage.rewind(checkpoint.storage)
                writer.storage = self._storage
                writer.close()
                return True
        return False
