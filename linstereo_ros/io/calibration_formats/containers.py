"""The values in OpenCV's XML or a NumPy .npz, as lists, numbers and text."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from linstereo_ros.faults import first_line

MOST_NUMBERS = 64  # larger arrays are corners or remap tables, and are not read
MOST_ARRAYS = 1000
MOST_ARRAY_BYTES = 4096


def from_xml(text: str) -> dict[str, Any]:
    """Not by cv2.FileStorage, which a damaged file can send into an endless loop."""
    if "<!DOCTYPE" in text:
        raise ValueError("it has a DOCTYPE, which OpenCV never writes")
    try:
        values = _value(ElementTree.fromstring(text.lstrip()), 4)
    except ElementTree.ParseError as error:
        raise ValueError(f"it is not valid XML: {error}") from error
    return values if isinstance(values, dict) else {}


def _value(element: ElementTree.Element, depth: int) -> Any:
    if not len(element):
        words = [word.strip('"') for word in (element.text or "").split()]
        return words[0] if len(words) == 1 else words
    if not depth:
        return None
    if element[0].tag == "_":  # the items of a list
        return [_value(child, depth - 1) for child in element]
    values: dict[str, Any] = {}
    for child in element:
        if child.tag in values:
            raise ValueError(f"it gives {child.tag[:40]} twice")
        values[child.tag] = _value(child, depth - 1)
    return values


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
