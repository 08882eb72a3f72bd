"""Disparity maps, pictures and clouds as files."""

import re
from pathlib import Path

import cv2
import numpy as np

from linstereo_ros.common.files import write_atomically
from linstereo_ros.faults import Fault


def read_pfm(path: Path) -> np.ndarray:
    """The scale's sign is the byte order. Its size is ignored, as Middlebury's own tools do."""
    content = path.read_bytes()
    header = re.match(rb"(P[fF])\s+(\d{1,9})\s+(\d{1,9})\s+(-?)\S+[ \r]*\n", content)
    if header is None or not int(header[2]) * int(header[3]):
        raise Fault("bad data", f"{path} is not a PFM file")
    shape = int(header[3]), int(header[2]), 3 if header[1] == b"PF" else 1
    count = shape[0] * shape[1] * shape[2]
    if len(content) < header.end() + 4 * count:
        raise Fault("bad data", f"{path} is cut off: it cannot hold {shape[1]}x{shape[0]} values")
    values = np.frombuffer(content, "<f4" if header[4] else ">f4", count, header.end())
    return values.reshape(shape)[::-1, :, 0].astype(np.float32)


def write_pfm(path: Path, values: np.ndarray) -> None:
    header = f"Pf\n{values.shape[1]} {values.shape[0]}\n-1.0\n"
    write_atomically(path, header.encode() + values[::-1].astype("<f4").tobytes())


def write_png(path: Path, image: np.ndarray) -> None:
    """Grey of 8 or 16 bits, or RGB."""
    stored = image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
    write_atomically(path, cv2.imencode(".png", stored)[1].tobytes())


def fixed_point(disparity: np.ndarray) -> np.ndarray:
    """KITTI's uint16: disparity x 256, and 0 where it is unknown or does not fit."""
    scaled = np.rint(disparity * 256)
    return np.where((scaled > 0) & (scaled <= 65535), scaled, 0).astype(np.uint16)


def read_fixed_point(path: Path) -> np.ndarray:
    stored = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
    if stored is None or stored.dtype != np.uint16 or stored.ndim != 2:
        raise Fault("bad data", f"{path} is not a 16-bit grey PNG of disparity x 256")
    return stored / np.float32(256)


def write_ply(path: Path, points: np.ndarray, colours: np.ndarray) -> None:
    """The finite ones of [H, W, 3] points, with their RGB colours."""
    known = np.isfinite(points[..., 2])
    vertices = np.empty(known.sum(), [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    vertices["xyz"], vertices["rgb"] = points[known], colours[known]
    lines = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    lines += [f"property float {axis}" for axis in "xyz"]
    lines += [f"property uchar {channel}" for channel in ("red", "green", "blue")]
    write_atomically(path, "\n".join([*lines, "end_header\n"]).encode() + vertices.tobytes())
