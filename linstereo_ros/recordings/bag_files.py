"""Finds a bag's files, says which are missing, and unpacks the compressed ones."""

import re
from collections import Counter
from itertools import pairwise
from pathlib import Path, PurePosixPath

from linstereo_ros.common.files import natural_order
from linstereo_ros.faults import Fault, first_line
from linstereo_ros.io.text import read_yaml
from linstereo_ros.recordings.storage import zstd

METADATA = "metadata.yaml"
NAME = re.compile(r"(?P<bag>.*?)(_(?P<split>\d+))?\.(?P<kind>mcap|db3|bag)(\.zstd|\.active)?", re.I)


def kind_of(path: Path) -> str:
    """mcap, db3 or bag, or empty for any other file."""
    return match["kind"].lower() if (match := NAME.fullmatch(path.name)) else ""


def is_bag(path: Path) -> bool:
    files = path.iterdir() if path.is_dir() else [path]
    return path.name == METADATA or any(kind_of(file) and file.is_file() for file in files)


def _plain(name: str) -> str:
    return name.removesuffix(".zstd")


def _split(name: str) -> tuple[str, int | None]:
    match = NAME.fullmatch(name)
    if not match:
        return name, None
    return match["bag"], int(match["split"]) if match["split"] else None


class BagFiles:
    """`paths` are in the order of recording. `counts` are the metadata's, if there is any."""

    def __init__(self, path: Path) -> None:
        self.problems: list[str] = []
        self.counts: Counter[str] = Counter()
        self.others: list[str] = []  # the folder's bag files that its metadata disowns
        folder = path.parent if path.name == METADATA else path
        if not folder.is_dir():
            self.paths = [path] if kind_of(path) else []
            return
        # A recorder that is killed while it compresses a split leaves the whole plain one too.
        files = [f for f in folder.iterdir() if kind_of(f) and f.name[0] != "." and f.is_file()]
        present = {_plain(f.name): f for f in sorted(files, reverse=True)}
        if named := self._read_metadata(folder / METADATA):
            # Playing a compressed bag unpacks its splits beside them, perhaps only in part.
            present |= {_plain(file.name): file for file in files if file.name in named}
            missing = [name for name in named if _plain(name) not in present]
            bags = {_split(name)[0] for name in named}
            if len(missing) < len(named):
                self.others = sorted(name for name in present if _split(name)[0] not in bags)
            elif len(present) >= len(named):  # they were renamed
                missing = []
            self.problems += [f"{folder / name} is missing" for name in missing]
        names = sorted(set(present) - set(self.others), key=natural_order)
        self.paths = [present[name] for name in names]
        for earlier, later in () if named else pairwise(names):
            (bag, first), (its_bag, second) = _split(earlier), _split(later)
            if bag == its_bag and first is not None and second and first + 1 < second < 10000:
                gap = f"{bag}_{first + 1}.{kind_of(present[earlier])}"
                self.problems.append(f"{folder / gap} is missing: {later} follows {earlier}")

    def _read_metadata(self, path: Path) -> list[str]:
        """The files that it names. The bag does not need it, so a bad one counts as none."""
        try:
            metadata = read_yaml(path, "bag")[0]["rosbag2_bagfile_information"]
            names = [PurePosixPath(name).name for name in metadata["relative_file_paths"]]
            for entry in metadata["topics_with_message_count"]:
                self.counts[entry["topic_metadata"]["name"]] += int(entry["message_count"])
        except (Fault, LookupError, TypeError, ValueError, OverflowError):
            self.counts.clear()
            return []
        return names


def unpack(path: Path, target: Path) -> str:
    """Decompresses a `.zstd` file as far as it goes, and says what stopped it."""
    try:
        with zstd.open(path) as source, target.open("wb") as file:
            while block := source.read1(1 << 16):
                file.write(block)
    except (EOFError, zstd.ZstdError) as error:
        return first_line(error)
    except OSError as error:
        seen = f"Cannot unpack {path} into {target.parent.parent}: {error.strerror}"
        raise Fault("disk", seen, "Set TMPDIR to a folder with room for one split") from error
    return ""
