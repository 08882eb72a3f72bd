"""Writes a bag that `ros2 bag play` accepts, and holds the bag library's message types."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rosbags import interfaces as bag
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

from linstereo_ros.common.files import require_new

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


def make(kind: str, /, **fields: Any) -> Any:
    return TYPES.types[kind](**fields)


class BagWriter(ExitStack):
    """However the block ends, the bag is closed so that it opens."""

    def __init__(self, path: Path, mcap: bool = True) -> None:
        super().__init__()
        require_new(path)
        if path.exists():
            path.rmdir()
        storage = StoragePlugin.MCAP if mcap else StoragePlugin.SQLITE3
        self._writer = Writer(path, version=FORMAT_VERSION, storage_plugin=storage)  # type: ignore[arg-type]
        self._writer.open()
        self.callback(self._writer.close)
        self._connections: dict[str, bag.Connection] = {}

    def write(self, topic: str, time: int, message: Any) -> None:
        kind = message.__msgtype__
        self.write_serialised(topic, kind, time, TYPES.serialize_cdr(message, kind))

    def write_serialised(self, topic: str, kind: str, time: int, data: bytes | memoryview) -> None:
        if topic not in self._connections:
            qos = [LATCHED] if topic.endswith("/tf_static") else []
            self._connections[topic] = self._writer.add_connection(
                topic, kind, typestore=TYPES, offered_qos_profiles=qos
            )
        self._writer.write(self._connections[topic], time, data)
