"""Reads an MCAP file, whole or not. The format is described at https://mcap.dev/spec."""

import struct
import zlib
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from rosbags.rosbag2.storage_mcap import McapReader, read_string

from linstereo_ros.recordings.storage import ChunkedStorage, Record, read_up_to, unpacked

MCAP_MAGIC = b"\x89MCAP0\r\n"
MCAP_FOOTER = struct.pack("<BQ20x", 2, 20) + MCAP_MAGIC  # one that points to no index
MCAP_DATA_END = 15
FOOTER, SCHEMA, CHANNEL, MESSAGE, CHUNK = 2, 3, 4, 5, 6


class Mcap(ChunkedStorage):
    def __init__(self, path: Path) -> None:
        reader = McapReader(path)
        super().__init__(path, reader)
        self._schemas: dict[int, str] = {}
        self._channels = {c.id: (c.topic, c.msgtype) for c in reader.connections}
        starts = {chunk.chunk_start_offset for chunk in reader.chunks}
        self._starts = sorted(s for s in starts if len(MCAP_MAGIC) < s < path.stat().st_size)

    def scan(self) -> Iterator[tuple[str, Record]]:
        with self.path.open("rb") as file:
            if file.read(len(MCAP_MAGIC)) != MCAP_MAGIC:
                self.note("it is not an MCAP file")
                return
            # Where there is an index, damage in one chunk does not hide the next.
            for end in (*self._starts, self.path.stat().st_size):
                yield from self._records(file, end, in_chunk=False)
                file.seek(end)

    def _records(self, file: BinaryIO, end: int, in_chunk: bool) -> Iterator[tuple[str, Record]]:
        while file.tell() + 9 <= end and len(head := file.read(9)) == 9:
            kind, length = struct.unpack("<BQ", head)
            if kind in (0, FOOTER, MCAP_DATA_END):
                return
            content = read_up_to(file, min(length, end - file.tell()))
            try:
                if kind == CHUNK and not in_chunk:
                    yield from self._chunk(BytesIO(content))
                elif len(content) == length:
                    yield from self._record(kind, BytesIO(content))
            except Exception as error:  # of struct, UTF-8, zstd or LZ4
                self.note(error)

    def _chunk(self, body: BinaryIO) -> Iterator[tuple[str, Record]]:
        size, checksum = struct.unpack("<16xQI", body.read(28))
        compression, (length,) = read_string(body), struct.unpack("<Q", body.read(8))
        packed = read_up_to(body, length)
        content = unpacked(packed, compression)
        if len(content) != size:
            self.note("a chunk is cut off")
        if checksum and len(packed) == length and zlib.crc32(content) != checksum:
            raise ValueError("a chunk's checksum is wrong")
        yield from self._records(BytesIO(content), len(content), in_chunk=True)

    def _record(self, kind: int, body: BinaryIO) -> Iterator[tuple[str, Record]]:
        if kind == SCHEMA:
            (number,) = struct.unpack("<H", body.read(2))
            self._schemas[number] = read_string(body)
        elif kind == CHANNEL:
            number, schema = struct.unpack("<HH", body.read(4))
            self._channels.setdefault(number, (read_string(body), self._schemas.get(schema, "")))
        elif kind == MESSAGE:
            number, time = struct.unpack("<H4xQ8x", body.read(22))
            if number not in self._channels:
                raise ValueError("a message has no topic")
            topic, message_type = self._channels[number]
            yield message_type, Record(topic, time, body.read())
