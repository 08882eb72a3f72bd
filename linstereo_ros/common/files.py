"""Finding the files that the package ships, and writing files without losing any."""

import os
import re
import site
import sys
import tempfile
from itertools import count
from pathlib import Path

import linstereo_ros
from linstereo_ros.faults import Fault

PACKAGE_FOLDER = Path(linstereo_ros.__file__).resolve().parent


def shipped(relative: str) -> Path:
    """A file of models/ or config/: in a checkout, or in share/ after pip or colcon."""
    prefixes = [*PACKAGE_FOLDER.parents[:5], Path(sys.prefix), Path(site.getuserbase())]
    places = [PACKAGE_FOLDER.parent, *(prefix / "share/linstereo_ros" for prefix in prefixes)]
    for place in places:
        if (place / relative).is_file():
            return place / relative
    raise Fault(
        "installation",
        f"The shipped file {relative} is missing from {places[0]} and share/linstereo_ros",
        "Reinstall the package",
    )


def write_atomically(path: Path, content: bytes) -> None:
    """Readers see the old file or the whole new one, even if the process is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        partial = Path(folder) / path.name
        partial.write_bytes(content)
        os.replace(partial, path)


def fresh(path: Path) -> Path:
    """The path, or else the first of path-2, path-3 and so on that does not exist."""
    names = (path.with_name(f"{path.name}-{n}") if n > 1 else path for n in count(1))
    return next(name for name in names if not name.exists())


def require_new(path: Path) -> None:
    """An empty folder counts as new."""
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise Fault("output exists", f"{path} already exists", "Name another output, or remove it")


def natural_order(name: str) -> list[str | int]:
    """A key that sorts frame2 before frame10."""
    parts = re.split(r"([0-9]+)", name.lower())
    return [int(part) if n % 2 else part for n, part in enumerate(parts)]
