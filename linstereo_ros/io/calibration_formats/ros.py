"""camera_calibration's YAML, .ini and ost.txt, and dumps of a CameraInfo."""

from typing import Any

from linstereo_ros.camera.geometry import Calibration
from linstereo_ros.faults import Fault
from linstereo_ros.io.calibration_formats.values import (
    FISHEYE,
    count,
    finite,
    lens_model,
    numbers,
    plain,
    required,
    section,
    unnamed_model,
)

# A field's name in camera_calibration's YAML, and in a dump of the message.
NAMES = {
    "width": "image_width",
    "height": "image_height",
    "p": "projection_matrix",
    "k": "camera_matrix",
    "d": "distortion_coefficients",
    "r": "rectification_matrix",
}
_ROI = ("x_offset", "y_offset", "width", "height")
_INI_MATRICES = {
    "projection": (12,),
    "camera matrix": (9,),
    "distortion": (4, 5, 8, 12, 14),
    "rectification": (9,),
}


def from_yaml(values: dict[str, Any]) -> Calibration:
    given = {short: values.get(long, values.get(short)) for short, long in NAMES.items()}
    for name in ("p", "width", "height"):
        if given[name] is None:
            raise ValueError(f"it has no {NAMES[name]} or {name}")
    p, k, d, r = (numbers(NAMES[name], given[name]) for name in "pkdr")
    if len(p) != 12:
        raise ValueError(f"projection_matrix has {len(p)} numbers, not 12")
    roi, header = (section(name, values.get(name)) for name in ("roi", "header"))
    x, y, width, height = (count(f"roi {name}", roi.get(name, 0)) for name in _ROI)
    across, down = (count(name, values.get(name, 1)) for name in ("binning_x", "binning_y"))
    fisheye = lens_model(str(values.get("camera_model")), ())[0] == FISHEYE
    model, d = lens_model(str(values.get("distortion_model") or (FISHEYE if fisheye else "")), d)
    return Calibration(
        count("image_width", given["width"]),
        count("image_height", given["height"]),
        p,
        k,
        d,
        r,
        model,
        (across, down),
        (x, y, width, height),
        str(header.get("frame_id") or ""),
    )


def to_yaml(camera: Calibration, name: str) -> dict[str, Any]:
    """The format has no binning or ROI, so the result is for the images as they arrive."""

    def matrix(values: Any, rows: int) -> dict[str, Any]:
        return {"rows": rows, "cols": len(values) // rows, "data": [float(v) for v in values]}

    fx, fy, cx, cy = camera.intrinsics(camera.p)
    tx, ty = (camera.p[i] / max(n, 1) for i, n in zip((3, 7), camera.binning, strict=True))
    p = fx, 0, cx, tx, 0, fy, cy, ty, 0, 0, 1, 0
    fx, fy, cx, cy = camera.intrinsics(camera.k or camera.p)
    return {
        "image_width": int(camera.image_size[0]),
        "image_height": int(camera.image_size[1]),
        "camera_name": name,
        "camera_matrix": matrix((fx, 0, cx, 0, fy, cy, 0, 0, 1), 3),
        "distortion_model": camera.distortion_model or "plumb_bob",
        "distortion_coefficients": matrix(camera.d or (0,) * 5, 1),
        "rectification_matrix": matrix(camera.r or (1, 0, 0, 0, 1, 0, 0, 0, 1), 3),
        "projection_matrix": matrix(p, 3),
    }


def from_ini(text: str, notices: list[Fault]) -> list[Calibration]:
    """Videre's format, in which numbers follow their name. The left camera comes first."""
    cameras = []
    size: dict[str, Any] = {}
    for title, fields in _ini_sections(text):
        if title == "image":
            size = fields
        elif fields.keys() & _INI_MATRICES:
            owner = f"[{title[:40]}]"
            width, height = (
                count(name, finite(name, required(size, name, "[image]"), 1)[0])
                for name in ("width", "height")
            )
            p, k, d, r = (
                finite(f"{owner} {name}", required(fields, name, owner), *counts)
                for name, counts in _INI_MATRICES.items()
            )
            named = " ".join(fields.get("distortion_model", []))
            model, d = lens_model(named or unnamed_model(k, d, notices), d)
            cameras.append(("right" in title, Calibration(width, height, p, k, d, r, model)))
    if not 1 <= len(cameras) <= 2:
        raise ValueError(f"it holds {len(cameras)} cameras")
    return [camera for _, camera in sorted(cameras, key=lambda entry: entry[0])]


def _ini_sections(text: str) -> list[tuple[str, dict[str, list[str]]]]:
    names = ("width", "height", "distortion_model", *_INI_MATRICES)
    sections: list[tuple[str, dict[str, list[str]]]] = [("", {})]
    words: list[str] = []
    for whole in text.lower().splitlines():
        line = " ".join(whole.split("#")[0].split(";")[0].split())
        if line.startswith("["):
            sections.append((line.strip("[] "), {}))
            words = []
        elif name := next((n for n in names if f"{line} ".startswith(f"{n} ")), None):
            if name in sections[-1][1]:
                raise ValueError(f"it gives {name} twice in one section")
            words = sections[-1][1][name] = line.removeprefix(name).split()
        elif plain(line):
            words += line.split()
    return sections
