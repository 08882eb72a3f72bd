"""Numbers, lenses and poses from what a file holds, checked."""

import math
import re
from collections.abc import Iterator, Mapping
from typing import Any

import cv2
import numpy as np

from linstereo_ros.camera.field_of_view import Lens, Pose
from linstereo_ros.camera.geometry import PLAUSIBLE_BASELINE, Calibration
from linstereo_ros.faults import Fault, Level, warning

FISHEYE = "equidistant"
MODELS = {
    "plumb_bob": ("plumbbob", "radtan", "radialtangential", "pinhole", "opencv", "none"),
    "rational_polynomial": ("rationalpolynomial", "rational"),
    FISHEYE: ("equidistant", "equi", "fisheye", "opencvfisheye", "kannalabrandt", "kb4"),
}
LEAST_MILLIMETRES = 20  # a shorter T may as well be in centimetres or chessboard squares
MOST_TURN = 60  # degrees between the cameras


def plain(name: Any) -> str:
    """One spelling for camera_matrix, cameraMatrix and Camera.Matrix."""
    return re.sub(r"[\W_]", "", str(name).lower())


def note(cause: str, seen: str, cure: str = "") -> Fault:
    return Fault(cause, seen, cure, Level.OK)


def required(values: Mapping[str, Any], name: str, owner: str = "it") -> Any:
    if values.get(name.lower()) is None:
        raise ValueError(f"{owner} has no {name}")
    return values[name.lower()]


def section(name: str, value: Any) -> dict[str, Any]:
    """Named fields, with the names in lower case."""
    if not isinstance(value or {}, Mapping):
        raise ValueError(f"{name} must have named fields")
    return {str(key).lower(): item for key, item in (value or {}).items()}


def entries(text: str, separator: str) -> dict[str, str]:
    """From lines of a name, the separator and a value. Other lines are passed over."""
    found: dict[str, str] = {}
    for line in text.splitlines():
        name, separated, value = (part.strip() for part in line.split("#")[0].partition(separator))
        if separated and found.setdefault(name.lower(), value) != value:
            raise ValueError(f"it gives {name[:40]!r} twice, with different values")
    return found


def number(name: str, value: Any) -> float:
    try:
        return float(str(value))
    except ValueError:
        raise ValueError(f"{name} holds {str(value)[:40]!r}, which is not a number") from None


def _flat(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for item in value:
            yield from _flat(item)
    else:
        yield value


def numbers(name: str, value: Any) -> tuple[float, ...]:
    """From a list, rows or a matrix. `rows` and `cols` are ignored: real files swap them."""
    data = section(name, value).get("data") if isinstance(value, Mapping) else value
    if not isinstance(data, list | tuple | None):
        raise ValueError(f"{name} must be a list of numbers")
    return tuple(number(name, item) for item in _flat(data or []))


def finite(name: str, value: Any, *counts: int) -> tuple[float, ...]:
    """Numbers, of one of these counts."""
    found = numbers(name, value)
    if len(found) not in counts:
        raise ValueError(f"{name} has {len(found)} numbers, not {' or '.join(map(str, counts))}")
    for item in found:
        if not abs(item) < 1e9:
            raise ValueError(f"{name} holds {item:g}")
    return found


def count(name: str, value: Any) -> int:
    found = number(name, value)
    if not (0 <= found < 2**32 and found.is_integer()):
        raise ValueError(f"{name} must be a whole number, not {found:g}")
    return int(found)


def image_size(name: str, value: Any) -> tuple[int, int]:
    width, height = (count(name, side) for side in finite(name, value, 2))
    if not 2 <= min(width, height) <= max(width, height) < 2**16:
        raise ValueError(f"{name} is {width}x{height}, which no camera's images are")
    return width, height


def lens_model(name: str, d: tuple[float, ...]) -> tuple[str, tuple[float, ...]]:
    """CameraInfo's name for a model, and its coefficients without a fisheye's padding."""
    model = next((usual for usual, names in MODELS.items() if plain(name) in names), name)
    return model, d[:4] if model == FISHEYE and not any(d[4:]) else d


def unnamed_model(k: tuple[float, ...], d: tuple[float, ...], notices: list[Fault]) -> str:
    """The model of a file that names none. Four coefficients may be of either kind."""
    if len(d) != 4 or not any(d):
        return "rational_polynomial" if len(d) > 5 else "plumb_bob"
    tangential, wide = max(abs(d[2]), abs(d[3])), k[2] > k[0]
    if tangential < 0.02 and d[0] < -1 / 6:  # more barrel than any fisheye projection has
        return "plumb_bob"
    cure = "Add distortion_model to the file: plumb_bob or equidistant"
    if tangential < 0.02 and (wide or tangential > 0.005):
        raise ValueError(f"four coefficients may be a pinhole lens's or a fisheye's. {cure}")
    model, kind = (FISHEYE, "fisheye's") if tangential >= 0.02 else ("plumb_bob", "pinhole lens's")
    seen = f"The calibration names no lens model: its four coefficients are taken for a {kind}"
    notices.append(warning("lens model", seen, cure))
    return model


def pinhole_terms(name: str, k: tuple[float, ...]) -> tuple[float, float, float, float]:
    """fx, fy, cx and cy of a camera matrix."""
    if k[3] or k[6] or k[7] or k[8] != 1:
        raise ValueError(f"{name} is not [fx 0 cx; 0 fy cy; 0 0 1]. MATLAB's must be transposed")
    return k[0], k[4], k[2], k[5]


def lens(owner: str, terms: tuple[float, ...], d: tuple[float, ...], model: str) -> Lens:
    fx, fy, cx, cy = terms
    if min(fx, fy) < 10 or not 0.2 < fx / fy < 5:
        raise ValueError(f"{owner} has focal lengths of {fx:g} and {fy:g}, which are not in pixels")
    model, d = lens_model(model, d or (0.0,) * 4)
    if model not in MODELS:
        known = "radtan (plumb_bob), rational_polynomial or equidistant (fisheye)"
        raise ValueError(f"{owner} has the lens model {model[:40]!r}. Calibrate with {known}")
    if len(d) not in ((4,) if model == FISHEYE else (4, 5, 8, 12, 14)):
        raise ValueError(f"{owner} has {len(d)} coefficients, which do not suit {model}")
    if model != FISHEYE:
        model = "rational_polynomial" if len(d) > 5 else "plumb_bob"
    return Lens(fx, fy, cx, cy, d, model)


def rotation(name: str, value: Any) -> np.ndarray:
    """From a matrix, or a Rodrigues vector."""
    given = np.array(finite(name, value, 9, 3))
    if len(given) == 3:
        return cv2.Rodrigues(given)[0]
    matrix = given.reshape(3, 3)
    if np.abs(matrix @ matrix.T - np.eye(3)).max() > 0.005 or np.linalg.det(matrix) < 0:
        raise ValueError(f"{name} is not a rotation")
    u, _, v = np.linalg.svd(matrix)  # without the rounding of its digits
    return u @ v


def transform(name: str, value: Any) -> np.ndarray:
    """A rigid 4x4 matrix."""
    given = np.reshape(finite(name, value, 16, 12), (-1, 4))
    if len(given) == 4 and np.abs(given[3] - (0, 0, 0, 1)).max() > 1e-6:
        raise ValueError(f"the last row of {name} is not 0 0 0 1")
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([rotation(name, given[:3, :3].tolist()), given[:3, 3]])
    return matrix


def pose(name: str, turn: np.ndarray, shift: Any, notices: list[Fault]) -> Pose:
    """From x_right = turn @ x_left + shift, in metres or millimetres."""
    x, y, z = shift
    length, told = math.hypot(x, y, z), f"{name} is ({x:.4g}, {y:.4g}, {z:.4g})"
    if length < 1e-6:
        raise ValueError(f"it has no baseline: {told}")
    if abs(x) <= max(abs(y), abs(z)):
        raise ValueError(f"the cameras are not side by side: {told}, and x must be the largest")
    if x > 0:
        raise ValueError(
            f"the baseline is negative: {told}, and x must be below 0. "
            "The cameras are swapped, or the pose is the inverse of x_right = R x_left + T"
        )
    if (degrees := math.degrees(np.linalg.norm(cv2.Rodrigues(turn)[0]))) > MOST_TURN:
        raise ValueError(f"the cameras are turned {degrees:.0f} degrees apart, past {MOST_TURN}")
    if length >= LEAST_MILLIMETRES:
        seen = f"{name} is taken to be in millimetres (mm), so the baseline is {length / 1e3:.4g} m"
        notices.append(note("baseline units", seen))
        return Pose(turn, np.array(shift) / 1e3)
    if length > PLAUSIBLE_BASELINE[1]:  # `rig_of` warns for as long as `baseline` is not set
        seen = f"{name} is {length:.4g} long, in units that are ambiguous: m, cm, mm or squares"
        notices.append(note("baseline units", seen, "Set baseline in metres"))
    return Pose(turn, np.array(shift))


def undistorted(size: tuple[int, int] | None, terms: tuple[float, ...], tx: float) -> Calibration:
    """A camera whose images are rectified already, so that rectifying them changes nothing."""
    fx, fy, cx, cy = terms
    k, p = (fx, 0.0, cx, 0.0, fy, cy, 0.0, 0.0, 1.0), np.zeros((3, 4))
    p[:, :3], p[0, 3] = np.reshape(k, (3, 3)), tx
    flat, identity = (tuple(matrix.ravel().tolist()) for matrix in (p, np.eye(3)))
    return Calibration(*(size or (0, 0)), flat, k, (0.0,) * 5, identity)
