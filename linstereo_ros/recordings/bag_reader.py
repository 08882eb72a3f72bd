"""Reads a ROS 2 or ROS 1 bag file by file, and as much as there is of one that was cut off."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from linstereo_ros.faults import Fault, warning
from linstereo_ros.recordings.bag_files import BagFiles, kind_of, unpack
from linstereo_ros.recordings.bag_writer import TYPES
from linstereo_ros.recordings.mcap import MCAP_DATA_END, MCAP_FOOTER, MCAP_MAGIC, Mcap
from linstereo_ros.recordings.ros1 import Ros1Bag
from linstereo_ros.recordings.sqlite import Database
from linstereo_ros.recordings.storage import MAX_BYTES, Record, Storage, zstd

__all__ = ["MCAP_DATA_END", "MCAP_FOOTER", "MCAP_MAGIC", "TF", "BagReader", "Record"]

TF = "tf2_msgs/msg/TFMessage"
STORAGES: dict[str, Callable[[Path], Storage]] = {"mcap": Mcap, "db3": Database, "bag": Ros1Bag}
RENAMED = {"tf/msg/tfMessage": TF}  # ROS 1's older name
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # no CDR message begins so


class BagReader(ExitStack):
    """Records are in ROS 2's serialisation, whatever the bag's."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self.path = path
        if not path.exists():
            raise Fault("bag", f"The bag {path} does not exist")
        files = BagFiles(path)
        self.doubts = [
            warning("bag", f"{name} is not read, since the bag's metadata does not name it")
            for name in files.others
        ]
        self.is_mcap = any(kind_of(file) == "mcap" for file in files.paths)
        self.is_ros1 = any(kind_of(file) == "bag" for file in files.paths)
        self.types: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self._problems = {problem: problem for problem in files.problems}
        self._topics: dict[Path, set[str]] = {file: set() for file in files.paths}
        self._unpacked: tuple[Path, Path] | None = None
        with ExitStack() as failing:
            failing.push(self)
            self._count(files.counts)
            failing.pop_all()

    @property
    def damage(self) -> str:
        """What was wrong with the bag, if it could not be read to its end."""
        problems = list(self._problems.values())
        more = [f"and so are {len(problems) - 5} more"] if len(problems) > 5 else []
        return "; ".join(problems[:5] + more)

    def _count(self, stated: Counter[str]) -> None:
        # Backwards, so that the first file is the one left unpacked.
        for file in reversed(self._topics):
            with self._open(file) as storage:
                for (topic, kind), count in storage.counts().items():
                    self.types[topic] = RENAMED.get(kind, kind)
                    self.counts[topic] += count
                    self._topics[file].update([topic] if count else [])
        if not self.types:
            seen = f"{self.path} is not a readable ROS 2 bag or ROS 1 bag. {self.damage}"
            cure = "Give a bag's folder, or its .mcap, .db3 or .bag file"
            raise Fault("bag", seen.rstrip(". "), cure)
        if (lost := stated.total() - self.counts.total()) > 0 and not self._problems:
            self._note(self.path, f"it lacks {lost} of the messages that its metadata counts")

    def _note(self, file: Path, damage: str) -> None:
        if damage:
            self._problems.setdefault(str(file), f"{file} is truncated or damaged ({damage})")

    @contextmanager
    def _open(self, file: Path) -> Iterator[Storage]:
        with STORAGES[kind_of(file)](self._plain(file)) as storage:
            try:
                yield storage
            finally:
                self._note(file, storage.damage)

    def _plain(self, file: Path) -> Path:
        """One split at a time is unpacked, so a long bag needs little temporary room."""
        if file.suffix != ".zstd":
            return file
        if self._unpacked and self._unpacked[0] == file:
            return self._unpacked[1]
        if self._unpacked:
            self._unpacked[1].unlink()
            target = self._unpacked[1]
        else:
            target = Path(self.enter_context(TemporaryDirectory(prefix="linstereo-")), "split")
        self._note(file, unpack(file, target))
        self._unpacked = file, target
        return target

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        for file, held in self._topics.items():
            if held.isdisjoint(topics):
                continue
            with self._open(file) as storage:
                for record in storage.records(topics):
                    try:
                        record = self._as_cdr(record, kind_of(file) == "bag")
                    except Exception as error:  # of zstd, or of the library's converter
                        storage.note(error)
                    else:
                        yield record

    def _as_cdr(self, record: Record, ros1: bool) -> Record:
        if not 0 <= record.time < 2**63 - 1:
            raise ValueError(f"a message was recorded at {record.time} ns")
        if ros1 and self.types[record.topic] in TYPES.types:
            data = bytes(TYPES.ros1_to_cdr(record.data, self.types[record.topic]))
        elif record.data.startswith(ZSTD_MAGIC):
            unpacker = zstd.ZstdDecompressor()
            data = unpacker.decompress(record.data, MAX_BYTES)
            if not unpacker.eof:
                raise ValueError("a compressed message is cut off")
        else:
            return record
        return record._replace(data=data)
