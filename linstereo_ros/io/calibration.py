"""Calibrations from CameraInfo messages and from files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from linstereo_ros.camera.geometry import Calibration, pinhole
from linstereo_ros.faults import Fault
from linstereo_ros.io.text import read_text, read_yaml

# A field's name in camera_calibration's YAML, and in a dump of the message.
_NAMES = {
    "width": "image_width",
    "height": "image_height",
    "p": "projection_matrix",
    "k": "camera_matrix",
    "d": "distortion_coefficients",
    "r": "rectification_matrix",
}
_ROI = ("x_offset", "y_offset", "width", "height")
_CURE = "Give camera_calibration's YAML, or the output of `ros2 topic echo --once` on a camera_info"


def from_message(info: Any) -> Calibration:
    p, k, d, r = (tuple(map(float, values)) for values in (info.p, info.k, info.d, info.r))
    roi = info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height
    binning, model = (info.binning_x, info.binning_y), info.distortion_model
    return Calibration(
        info.width, info.height, p, k, d, r, model, binning, roi, info.header.frame_id
    )


def read_calibration(path: Path) -> Calibration:
    """A dump may hold many messages, and its last may be cut off: the first counts."""
    documents = read_yaml(path, "calibration file")
    first = next((document for document in documents if isinstance(document, Mapping)), {})
    try:
        return _from_mapping({str(name).lower(): value for name, value in first.items()})
    except ValueError as error:
        raise Fault("calibration file", f"{path} is not a calibration: {error}", _CURE) from error


def _from_mapping(values: dict[str, Any]) -> Calibration:
    given = {short: values.get(long, values.get(short)) for short, long in _NAMES.items()}
    for name in ("p", "width", "height"):
        if given[name] is None:
            raise ValueError(f"it has no {_NAMES[name]} or {name}")
    p, k, d, r = (_numbers(_NAMES[name], given[name]) for name in "pkdr")
    if len(p) != 12:
        raise ValueError(f"projection_matrix has {len(p)} numbers, not 12")
    roi, header = (_section(values, name) for name in ("roi", "header"))
    x, y, width, height = (_count(f"roi {name}", roi.get(name, 0)) for name in _ROI)
    across, down = (_count(name, values.get(name, 1)) for name in ("binning_x", "binning_y"))
    return Calibration(
        _count("image_width", given["width"]),
        _count("image_height", given["height"]),
        p,
        k,
        d,
        r,
        str(values.get("distortion_model") or ""),
        (across, down),
        (x, y, width, height),
        _scalar(header.get("frame_id") or ""),
    )


def _section(values: dict[str, Any], name: str) -> Mapping[str, Any]:
    section = values.get(name) or {}
    if not isinstance(section, Mapping):
        raise ValueError(f"{name} must have named fields")
    return section


def _scalar(value: Any) -> str:
    """Lists are not spelt out: YAML's aliases can make them astronomically long."""
    return "a list" if isinstance(value, list | Mapping) else str(value)


def _number(name: str, value: Any) -> float:
    try:
        return float(_scalar(value))
    except ValueError:
        raise ValueError(f"{name} holds {_scalar(value)[:40]!r}, which is not a number") from None


def _numbers(name: str, value: Any) -> tuple[float, ...]:
    """`rows` and `cols` are ignored, since real files have them swapped."""
    data = value.get("data") if isinstance(value, Mapping) else value
    if not isinstance(data, list | None):
        raise ValueError(f"{name} must be a list of numbers")
    rows = [row[:16] if isinstance(row, list) else [row] for row in (data or [])[:64]]
    return tuple(_number(name, item) for row in rows for item in row)


def _count(name: str, value: Any) -> int:
    number = _number(name, value)
    if not (0 <= number < 2**32 and number.is_integer()):
        raise ValueError(f"{name} must be a whole number, not {number:g}")
    return int(number)


def read_middlebury(path: Path) -> tuple[Calibration, Calibration]:
    """The calib.txt of Middlebury and ETH3D, whose baseline is in millimetres."""
    entries = dict(re.findall(r"(\w+)\s*=\s*(.*)", read_text(path, "calibration file")))
    try:
        size = int(entries["width"]), int(entries["height"])
        left, right = (
            [float(n) for n in re.findall(r"[^\[\];\s]+", entries[f"cam{i}"])] for i in (0, 1)
        )
        tx = -right[0] * float(entries["baseline"]) / 1000
        return pinhole(size, left[0], left[2], left[5]), pinhole(
            size, right[0], right[2], right[5], tx
        )
    except (KeyError, ValueError, IndexError) as error:
        seen = f"{path} is not a Middlebury calib.txt ({type(error).__name__}: {error})"
        raise Fault(
            "calibration file", seen, "It needs cam0, cam1, baseline, width and height"
        ) from error
