"""Reads a ROS 1 bag, whole or still `.active`. Its messages stay in ROS 1's serialisation."""

from collections.abc import Iterator
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from rosbags.rosbag1.reader import Header, Reader, RecordType, normalize, read_uint32
from rosbags.typesys.msg import normalize_msgtype

from linstereo_ros.recordings.storage import (
    MAX_BYTES,
    ChunkedStorage,
    Record,
    read_up_to,
    unpacked,
)

MAGIC = b"#ROSBAG V2.0\n"


class Ros1Bag(ChunkedStorage):
    def __init__(self, path: Path) -> None:
        super().__init__(path, Reader(path))
        self._connections: dict[int, tuple[str, str]] = {}

    def _chunk_starts(self, file: BinaryIO) -> list[int]:
        """From the list at the file's end, which outlasts damage to the chunks."""
        reader, starts = Reader(self.path), []
        reader.bio = file
        with suppress(Exception):
            header = Header.read(file)
            file.seek(header.get_uint64("index_pos"))
            for _ in range(header.get_uint32("conn_count")):
                connection = reader.read_connection()
                self._connections[connection.id] = connection.topic, connection.msgtype
            for _ in range(header.get_uint32("chunk_count")):
                starts.append(reader.read_chunk_info().pos)
        file.seek(len(MAGIC))
        return sorted(start for start in starts if len(MAGIC) < start < self.path.stat().st_size)

    def scan(self) -> Iterator[tuple[str, Record]]:
        with self.path.open("rb") as file:
            if file.read(len(MAGIC)) != MAGIC:
                self.note("it is not a ROS 1 bag of version 2.0")
                return
            for end in (*self._chunk_starts(file), self.path.stat().st_size):
                yield from self._records(file, end, in_chunk=False)
                file.seek(end)

    def _records(self, file: BinaryIO, end: int, in_chunk: bool) -> Iterator[tuple[str, Record]]:
        try:
            while file.tell() < end:
                header = Header.read(file)
                kind, length = header.get_uint8("op"), read_uint32(file)
                if kind == RecordType.CHUNK and not in_chunk:
                    # The recorder fills in a chunk's length only when it has written the chunk.
                    if (compression := header.get_string("compression")) != "none":
                        content = unpacked(read_up_to(file, length or MAX_BYTES), compression)
                        yield from self._records(BytesIO(content), len(content), in_chunk=True)
                elif len(content := read_up_to(file, length)) < length:
                    raise ValueError("a record is cut off")
                elif kind == RecordType.CONNECTION:
                    fields = Header.read(BytesIO(length.to_bytes(4, "little") + content))
                    name = normalize_msgtype(fields.get_string("type"))
                    topic = normalize(header.get_string("topic"))
                    self._connections.setdefault(header.get_uint32("conn"), (topic, name))
                elif kind == RecordType.MSGDATA:
                    topic, name = self._connections[header.get_uint32("conn")]
                    yield name, Record(topic, header.get_time("time"), content)
        except Exception as error:  # of the library, bzip2 or LZ4
            self.note(error)
