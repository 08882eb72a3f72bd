"""The on-disk cache of what takes long to make. Each file begins with its content's SHA-256."""

import hashlib
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from linstereo_ros.common.files import PACKAGE_FOLDER, write_atomically

MOST_BYTES = 2**30  # past this, the files that were used longest ago are removed
_log = logging.getLogger("linstereo_ros")


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "linstereo_ros"


@cache
def _source_digest() -> str:
    """Another release's graphs may compute something else from the same weights."""
    sources = [p for part in ("model", "backends") for p in (PACKAGE_FOLDER / part).rglob("*.py")]
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()


def _evict(newest: Path) -> None:
    files = {path: path.stat() for path in cache_folder().glob("[0-9a-f]" * 24 + "-*")}
    total = 0
    for path in sorted(files, key=lambda path: -files[path].st_mtime):
        total += files[path].st_size
        if total > MOST_BYTES and path != newest:
            path.unlink(missing_ok=True)


def cached(name: str, key: object, make: Callable[[], bytes], rebuild: bool) -> bytes:
    digest = hashlib.sha256(repr((key, _source_digest())).encode()).hexdigest()
    path = cache_folder() / f"{digest[:24]}-{name}"
    if path.is_file() and not rebuild:
        stored = path.read_bytes()
        if hashlib.sha256(content := stored[32:]).digest() == stored[:32]:
            with suppress(OSError):
                path.touch()
            return content
        _log.warning("Rebuilding %s, which fails its checksum", path)
    content = make()
    with suppress(OSError):  # a read-only robot builds at every start
        write_atomically(path, hashlib.sha256(content).digest() + content)
        _evict(path)
    return content
