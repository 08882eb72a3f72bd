"""What the readers of a bag's files share: records, and falling back on a scan of the file."""

import bz2
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from lz4.frame import LZ4FrameDecompressor

from linstereo_ros.faults import first_line

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BYTES = 1 << 30  # of a chunk or a message
UNPACKERS = {"zstd": zstd.ZstdDecompressor, "lz4": LZ4FrameDecompressor, "bz2": bz2.BZ2Decompressor}


class Record(NamedTuple):
    topic: str
    time: int  # ns, when it was recorded
    data: bytes


def read_up_to(file: BinaryIO, size: int) -> bytes:
    """Takes no more memory than the file has bytes left, whatever a damaged length claims."""
    at = file.tell()
    left = file.seek(0, 2) - at
    file.seek(at)
    return file.read(max(min(size, left, MAX_BYTES), 0))


def unpacked(data: bytes, compression: str) -> bytes:
    """Of data that are cut off, the blocks before the cut."""
    return UNPACKERS[compression]().decompress(data, MAX_BYTES) if compression else data


class Storage(ExitStack):
    """One file of a bag. `damage` says why some of it could not be read."""

    damage = ""

    def counts(self) -> Counter[tuple[str, str]]:
        """The number of messages for each topic and type."""
        raise NotImplementedError

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        raise NotImplementedError

    def note(self, damage: str | Exception) -> None:
        self.damage = self.damage or (damage if isinstance(damage, str) else first_line(damage))


class ChunkedStorage(Storage):
    """Read in time order by the library's `reader`, or, without a sound index, front to back.

    Damage surfaces in the library as almost any exception.
    """

    def __init__(self, path: Path, reader: Any) -> None:
        super().__init__()
        self.path, self.index = path, None
        try:
            reader.open()
            self.callback(reader.close)
            self.index = reader
        except Exception as error:
            self.note(error)

    def scan(self) -> Iterator[tuple[str, Record]]:
        """Each message that can be read, with its type."""
        raise NotImplementedError

    def counts(self) -> Counter[tuple[str, str]]:
        counts: Counter[tuple[str, str]] = Counter()
        for connection in self.index.connections if self.index else ():
            counts[connection.topic, connection.msgtype] += connection.msgcount
        if not counts.total():
            self.index = None
            counts.update((record.topic, kind) for kind, record in self.scan())
        return counts

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        connections = self.index.connections if self.index else ()
        wanted = [connection for connection in connections if connection.topic in topics]
        owed, latest = sum(connection.msgcount for connection in wanted), -1
        given: Counter[str] = Counter()  # at the latest time
        if self.index and any(connection.msgcount for connection in connections):
            try:
                for connection, time, data in self.index.messages(wanted) if wanted else ():
                    if time != latest:
                        given.clear()
                    owed, latest = owed - 1, time
                    given[connection.topic] += 1
                    yield Record(connection.topic, time, data)
            except Exception as error:
                self.note(error)
            if owed <= 0:
                return
        for _, record in self.scan():
            if record.topic not in topics or record.time < latest:
                continue
            if record.time == latest and given[record.topic]:
                given[record.topic] -= 1
            else:
                owed -= 1
                yield record
        if owed > 0:
            self.note(f"{owed} of the messages in its index cannot be found")
