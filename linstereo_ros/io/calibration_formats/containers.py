"""The small values in a cv2.FileStorage file or a NumPy .npz, as lists, numbers and text."""

import io
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from linstereo_ros.faults import first_line

MOST_NUMBERS = 64  # longer lists are corners or remap tables, and are not read
MOST_ARRAYS = 1000
MOST_ARRAY_BYTES = 4096
MOST_NESTING = 2000  # OpenCV's parsers recurse, and overflow the stack far beyond this


def from_file_storage(text: str) -> dict[str, Any]:
    if len(re.findall(r"<[^/]|[\[{:]|-(?![\d.])", text)) > MOST_NESTING:
        raise ValueError(f"it has more than {MOST_NESTING} entries")
    try:
        storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        values = _value(storage.root(), 4)
    except (cv2.error, SystemError) as error:
        reason = str(error.__cause__ or error).split("error: ", 1)[-1]
        raise ValueError(f"OpenCV cannot parse it: {first_line(ValueError(reason))}") from error
    return values if isinstance(values, dict) else {}


def _value(node: Any, depth: int) -> Any:
    if node.isMap() and depth:
        names = node.keys()
        if len(set(names)) < len(names):
            raise ValueError(f"it gives {max(names, key=names.count)[:40]} twice")
        return {name: _value(node.getNode(name), depth - 1) for name in names}
    if node.isSeq() and depth and node.size() <= MOST_NUMBERS:
        return [_value(node.at(i), depth - 1) for i in range(node.size())]
    if node.isString():
        return node.string()
    return node.real() if node.isReal() or node.isInt() else None


def from_npz(path: Path) -> dict[str, Any]:
    """Nothing is unpickled, and no large array is unpacked."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if len(members) > MOST_ARRAYS:
                raise ValueError(f"it has more than {MOST_ARRAYS} arrays")
            return {m.filename.removesuffix(".npy"): _array(archive, m) for m in members}
    except Exception as error:  # zipfile, zlib and NumPy's header parser each have their own
        raise ValueError(f"it is not a sound .npz: {first_line(error)}") from error


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Any:
    stored = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
    if member.file_size > MOST_ARRAY_BYTES or not stored or not member.filename.endswith(".npy"):
        return ["a large array"]
    with archive.open(member) as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        content = io.BytesIO(file.read(MOST_ARRAY_BYTES))
        short = np.lib.format.read_magic(content) == (1, 0)
        header = (
            np.lib.format.read_array_header_1_0 if short else np.lib.format.read_array_header_2_0
        )
        shape, _, dtype = header(content)
        if dtype.hasobject:
            return ["a pickle, which is never loaded"]
        if dtype.names or np.prod([max(n, 1) for n in shape], dtype=float) > MOST_NUMBERS:
            return ["a large array"]
        content.seek(0)
        array = np.load(content, allow_pickle=False)
    return (array.astype(str) if dtype.kind == "S" else array).tolist()
