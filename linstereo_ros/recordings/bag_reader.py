"""Reads an MCAP or sqlite3 bag, and as much as there is of one that was cut off."""

import io
import sqlite3
import struct
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any, NamedTuple

from rosbags.rosbag2 import Reader
from rosbags.rosbag2.storage_mcap import McapReader

from linstereo_ros.faults import Fault, first_line

MCAP_MAGIC = b"\x89MCAP0\r\n"
MCAP_FOOTER = struct.pack("<BQ20x", 2, 20) + MCAP_MAGIC  # one that points to no index
MCAP_DATA_END = 15


class Record(NamedTuple):
    topic: str
    time: int  # ns, when it was recorded
    data: bytes


class _Indexed:
    """A bag, or one of its files, that the rosbags library can open."""

    def __init__(self, reader: Any, stack: ExitStack) -> None:
        reader.open()
        stack.callback(reader.close)
        self._reader = reader
        self.topics = [(c.topic, c.msgtype, c.msgcount) for c in reader.connections]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        if wanted := [c for c in self._reader.connections if c.topic in topics]:
            for connection, time, data in self._reader.messages(wanted):
                yield Record(connection.topic, time, data)


class _MendedMcap(io.RawIOBase):
    """A cut-off MCAP file as if it ended, properly, after its last whole record."""

    def __init__(self, path: Path) -> None:
        self._file, self._at, size = path.open("rb"), 0, path.stat().st_size
        self._end = self._file.seek(len(MCAP_MAGIC))
        while len(head := self._file.read(9)) == 9:
            kind, length = struct.unpack("<BQ", head)
            if kind in (0, MCAP_DATA_END) or self._end + 9 + length > size:
                break
            self._end = self._file.seek(length, io.SEEK_CUR)

    def open(self, mode: str) -> "_MendedMcap":
        return self

    def close(self) -> None:
        self._file.close()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._end + len(MCAP_FOOTER))[whence]
        return self._at

    def read(self, size: int = -1) -> bytes:
        stop = self._end + len(MCAP_FOOTER) if size < 0 else self._at + size
        self._file.seek(self._at)
        content = self._file.read(max(min(stop, self._end) - self._at, 0))
        content += MCAP_FOOTER[max(self._at - self._end, 0) : max(stop - self._end, 0)]
        self._at += len(content)
        return content


class _CutOffDatabase:
    """Rows are fetched one by one: those before the cut can still be reached by their id."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        database = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)
        self._database = stack.enter_context(closing(database))
        database.execute("PRAGMA writable_schema=ON")  # accepts a file shorter than its header says
        rows = database.execute("SELECT id, name, type FROM topics").fetchall()
        self._names = {number: name for number, name, _ in rows}
        counts = Counter(record.topic for record in self.records(self._names.values()))
        self.topics = [(name, kind, counts[name]) for _, name, kind in rows]

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        query, row = "SELECT topic_id, timestamp, data FROM messages WHERE id = ?", 1
        try:
            while found := self._database.execute(query, (row,)).fetchone():
                if self._names.get(found[0]) in topics:
                    yield Record(self._names[found[0]], *found[1:])
                row += 1
        except sqlite3.DatabaseError:
            return  # the cut


class BagReader(ExitStack):
    """`damage` says what was wrong with the bag, if it could not be read to its end."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path, self.damage = path, ""
        if not path.exists():
            raise Fault("bag", f"The bag {path} does not exist")
        if path.name == "metadata.yaml":
            path = path.parent
        files = [*path.glob("*.mcap*"), *path.glob("*.db3*")] if path.is_dir() else [path]
        self.is_mcap = any(".mcap" in file.suffixes for file in files)
        self._parts: list[_Indexed | _CutOffDatabase] = []
        try:
            self._parts.append(_Indexed(Reader(path), self))
        except Exception:  # damage surfaces as errors of SQLite, YAML, zstd or struct
            for file in sorted(files, key=lambda file: (len(file.name), file.name)):
                self._salvage(file)
        if not self._parts:
            seen = f"{path} is not a readable ROS 2 bag. {self.damage}".rstrip(". ")
            raise Fault("bag", seen, "Give a bag's folder, or its .mcap or .db3 file")
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        for topic, kind, count in (entry for part in self._parts for entry in part.topics):
            self.types[topic] = kind
            self.counts[topic] += count

    def _salvage(self, file: Path) -> None:
        if file.suffix not in (".mcap", ".db3"):
            return
        try:
            self._parts.append(_Indexed(Reader(file), self))
            return
        except Exception as error:
            self.damage = f"{file} is truncated or damaged ({first_line(error)})"
        try:
            if file.suffix == ".mcap":
                mended: Any = _MendedMcap(file)
                self._parts.append(_Indexed(McapReader(mended), self))
            else:
                self._parts.append(_CutOffDatabase(file, self))
        except Exception:
            self.damage += ", and nothing in it can be read"

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        for part in self._parts:
            try:
                yield from part.records(topics)
            except Exception as error:
                self.damage = f"{self.path} is truncated or damaged ({first_line(error)})"
