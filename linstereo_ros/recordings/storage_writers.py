"""The bag library's two file writers, made able to go back to what they last committed."""

import re
import sqlite3
from collections import defaultdict
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import NamedTuple

from rosbags.rosbag2 import CompressionMode
from rosbags.rosbag2.storage_mcap import McapWriter, PendingChunk
from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer


class McapState(NamedTuple):
    size: int
    schemas: int
    chunks: int
    counts: dict[int, int]  # by channel
    times: tuple[int, int]


class McapFile(McapWriter):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder.resolve(), CompressionMode.NONE)

    def commit(self) -> McapState:
        if self.chunk.bio.tell():
            self.close_chunk()
        self.bio.flush()
        sizes = self.bio.tell(), len(self.schemas), len(self.chunks)
        times = self.message_start_time, self.message_end_time
        return McapState(*sizes, dict(self.channel_stats), times)

    def rewind(self, state: McapState) -> None:
        with suppress(OSError):  # it tries again to write what did not fit
            self.bio.close()
        self.bio = self.path.open("r+b")  # type: ignore[assignment]
        self.bio.truncate(self.bio.seek(state.size))
        del self.schemas[state.schemas :], self.channels[len(state.counts) :]
        del self.chunks[state.chunks :]
        self.channel_stats = state.counts
        self.message_start_time, self.message_end_time = state.times
        self.chunk = PendingChunk(2**63 - 1, 0, BytesIO(), defaultdict(list))


class SqliteFile(Sqlite3Writer):
    TABLES = ("messages", "topics", "message_definitions", "metadata")

    def __init__(self, folder: Path) -> None:
        # Some readers take the path for a URI, and a file's name outlasts its folder's.
        self.path = folder / (re.sub("[#?%]", "_", folder.resolve().name) + ".db3")
        self._connect()
        self.conn.executescript(self.SQLITE_SCHEMA)

    def _connect(self) -> None:
        self.conn = sqlite3.connect(self.path.resolve())
        # As in rosbag2. A journal on the disk would need room just when there is none.
        self.conn.executescript("PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF")
        self.cursor = self.conn.cursor()

    def commit(self) -> list[int]:
        """Each table's last id."""
        self.conn.commit()
        last = (self.conn.execute(f"SELECT max(id) FROM {table}") for table in self.TABLES)
        return [found.fetchone()[0] or 0 for found in last]

    def rewind(self, state: list[int]) -> None:
        self.conn.close()
        self._connect()
        for table, last in zip(self.TABLES, state, strict=True):
            self.conn.execute(f"DELETE FROM {table} WHERE id > ?", (last,))
        self.conn.commit()
