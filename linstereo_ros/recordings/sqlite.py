"""Reads a sqlite3 bag's file with its write-ahead log, whole or not, and changes neither."""

import struct
from array import array
from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import apsw
import numpy as np

from linstereo_ros.recordings.storage import Record, Storage

MAGIC = b"SQLite format 3\0"
WAL_HEADER, FRAME_HEADER = 32, 24  # bytes
NEAR_ROWS = 2000  # after a bad page, so many ids are tried one by one, and then ever fewer


def _page_size(header: bytes) -> int:
    size = int.from_bytes(header[16:18], "big")
    return 65536 if size == 1 else max(size, 512)


class _File(apsw.VFSFile):
    page = 1

    def xFileSize(self) -> int:
        """SQLite would fill a page that is cut off with zeros, and so blacken an image."""
        return super().xFileSize() // self.page * self.page

    def xLock(self, level: int) -> None:
        pass

    def xUnlock(self, level: int) -> None:
        pass


class _ReadOnly(apsw.VFS):
    """Even a read-only connection would leave files beside a log, or delete it."""

    name = "linstereo-read-only"

    def xOpen(self, name: Any, flags: list[int]) -> apsw.VFSFile:
        writing = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE
        flags[0] = flags[0] & ~writing | apsw.SQLITE_OPEN_READONLY
        file = _File("", name, flags)
        if flags[0] & apsw.SQLITE_OPEN_MAIN_DB:
            file.page = _page_size(file.xRead(18, 0))
        return file

    def xDelete(self, filename: str, syncdir: bool) -> None:
        pass


@cache
def _file_system() -> _ReadOnly:
    return _ReadOnly(_ReadOnly.name, "")


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0


class Database(Storage):
    def __init__(self, path: Path) -> None:
        super().__init__()
        path = path.resolve()
        log = Path(f"{path}-wal")
        self._topics: dict[int, tuple[str, str]] = {}
        with path.open("rb") as file:
            header = file.read(100)
        if not header.startswith(MAGIC) or len(header) < 100:
            self.note("it is not a SQLite database")
            return
        if logged := _size(log) > 0:
            self._check_log(log)
        elif _size(path) < _page_size(header) * int.from_bytes(header[28:32], "big"):
            self.note("it is shorter than its header says")
        elif _size(Path(f"{path}-journal")):
            self.note("the recorder did not finish its last write")
        try:
            self._database = apsw.Connection(
                path.as_uri() + ("" if logged else "?immutable=1"),
                apsw.SQLITE_OPEN_READONLY | apsw.SQLITE_OPEN_URI,
                _file_system().name,
            )
            self.callback(self._database.close)
            self._database.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
            # These keep the log's index in memory, and accept a file that is too short.
            self._database.execute("PRAGMA locking_mode=EXCLUSIVE").fetchall()
            self._database.execute("PRAGMA writable_schema=ON").fetchall()
            for number, name, kind in self._database.execute("SELECT id, name, type FROM topics"):
                self._topics[number] = str(name), str(kind)
        except (apsw.Error, UnicodeError) as error:
            self.note(error)

    def _check_log(self, log: Path) -> None:
        """SQLite drops, in silence, whatever follows the last whole transaction."""
        with log.open("rb") as file:
            header, whole = file.read(WAL_HEADER).ljust(WAL_HEADER), True
            page, salt = struct.unpack(">8xI4x8s8x", header)
            for at in range(WAL_HEADER, _size(log), FRAME_HEADER + max(page, 512)):
                file.seek(at)
                commits, its_salt = struct.unpack(">4xI8s", file.read(16).ljust(16))
                if its_salt == salt:  # other frames are left from before the last checkpoint
                    whole = commits > 0 and at + FRAME_HEADER + page <= _size(log)
        if not whole or not header.startswith(b"\x37\x7f\x06"):
            self.note(f"its log {log.name} is cut off")

    def _rows(self) -> Iterator[tuple[int, int, int]]:
        """Each message's id, topic and time. Rows behind a bad page are found by their ids."""
        query = "SELECT id, topic_id, timestamp FROM messages WHERE id >= ? ORDER BY id"
        first = failures = 0
        while self._topics and first < 1 << 40:
            try:
                for row, topic, time in self._database.execute(query, (first,)):
                    if type(row) is type(time) is int and row >= first and topic in self._topics:
                        first, failures = row + 1, 0
                        yield row, topic, time
                    else:
                        self.note("a row is corrupt")
                return
            except (apsw.Error, UnicodeError) as error:
                self.note(error)
                failures += 1
                first += 1 + int(1.1 ** (failures - NEAR_ROWS))

    def counts(self) -> Counter[tuple[str, str]]:
        counts = Counter(dict.fromkeys(self._topics.values(), 0))
        counts.update(self._topics[topic] for _, topic, _ in self._rows())
        return counts

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        found = array("q")
        for entry in self._rows():
            if self._topics[entry[1]][0] in topics:
                found.extend(entry)
        rows = np.frombuffer(found, np.int64).reshape(-1, 3)
        query = "SELECT CAST(data AS BLOB) FROM messages WHERE id = ?"
        for row, topic, time in map(np.ndarray.tolist, rows[np.argsort(rows[:, 2], kind="stable")]):
            try:
                data = self._database.execute(query, (row,)).get
            except apsw.Error as error:
                self.note(error)
                continue
            if isinstance(data, bytes):
                yield Record(self._topics[topic][0], time, data)
            else:
                self.note("a row is corrupt")
