"""The results of cv2.stereoCalibrate, under the names that people save them by."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from linstereo_ros.camera.field_of_view import Lens, Pose
from linstereo_ros.camera.stereo_calibration import Raw, Size, StereoCalibration
from linstereo_ros.faults import Fault
from linstereo_ros.io.calibration_formats import values as read

# Names are compared in lower case, without punctuation. A side goes before or after its word.
SIDES = (
    ("left", "right"), ("l", "r"), ("1", "2"), ("0", "1"), ("01", "02"),
    ("leftcamera", "rightcamera"), ("cam1", "cam2"), ("cam0", "cam1"), ("camera1", "camera2"),
)  # fmt: skip
MATRIX = "k m cameramatrix mtx cm cammat cammatrix intrinsic intrinsics intrinsicmatrix matrix"
DISTORTION = (
    "d dist distcoeffs distcoeff distcoefs distcoef dc distortion distortioncoefficients "
    "distortioncoeffs distcoefficients kc"
)
ROTATION = "r rot rotation rotationmatrix rotmatrix rmat rvec om rotationvector stereor"
TRANSLATION = "t trans translation translationvector transvector tvec stereot"
SIZE = "size imagesize imgsize framesize resolution dim imageshape imgshape shape"
WIDTHS = ("imagewidth", "width", "imgwidth", "framewidth", "leftwidth", "w")
MODEL = "distortionmodel distmodel lensmodel cameramodel model"
OTHER_MODELS = ("omni", "omnidir", "mei", "ds", "eucm", "fov")
FISHEYE_FLAG = "fisheye fisheyemodel isfisheye usefisheye"

Named = dict[str, tuple[str, Any]]  # by its plain name: a name as written, and its value


def named(documents: Iterable[Mapping[Any, Any]]) -> Named:
    """A name with two values is a fault only if it is needed."""
    found: Named = {}
    for name, value in (leaf for values in documents for leaf in _leaves(values, "")):
        if found.setdefault(read.plain(name), (name, value))[1] != value:
            found[read.plain(name)] = name, ["two different values"]
    return found


def _leaves(values: Mapping[Any, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in values.items():
        if isinstance(value, Mapping) and "data" not in value and not prefix:
            yield from _leaves(value, f"{name}.")
        else:
            yield " ".join(f"{prefix}{name}".split())[:80], value


def _first(values: Named, words: str) -> tuple[str, Any] | None:
    return next((values[word] for word in words.split() if word in values), None)


def _pair(values: Named, words: str, ending: str = "") -> list[tuple[str, Any]]:
    for sides in SIDES:
        for word in words.split():
            for names in ([word + s + ending for s in sides], [s + word + ending for s in sides]):
                if all(name in values for name in names):
                    return [values[name] for name in names]
    return []


def recognises(values: Named) -> bool:
    """Half of a calibration counts too, so that the message can name the other half."""
    return bool(_pair(values, MATRIX) or (_first(values, ROTATION) and _first(values, TRANSLATION)))


def from_named(values: Named) -> StereoCalibration:
    notices: list[Fault] = []
    lenses = _lenses(values, notices)
    pose, size = _pose(values, notices), _size(values, lenses[0])
    if not size:
        seen = "The calibration states no image size, so it is taken to be for these images"
        notices.append(read.note("calibration size", seen))
    return StereoCalibration([Raw(size, lenses, pose)], notices)


def _lenses(values: Named, notices: list[Fault]) -> tuple[Lens, Lens]:
    matrices, fisheyes = _pair(values, MATRIX), _pair(values, DISTORTION, "fe")  # Stereolabs' mark
    distortions = fisheyes or _pair(values, DISTORTION)
    if not matrices:
        raise ValueError("it has no K1 and K2. If they are in another file, join the two")
    if not distortions:
        raise ValueError("it has no D1 and D2. Give zeros if the lenses do not distort")
    stated = read.FISHEYE if fisheyes else _stated_model(values)
    ks = [read.finite(*matrix, 9) for matrix in matrices]
    ds = [read.finite(*distortion, 4, 5, 8, 12, 14) for distortion in distortions]
    terms = [read.pinhole_terms(name, k) for (name, _), k in zip(matrices, ks, strict=True)]
    model = stated or read.unnamed_model(ks[0], ds[0], notices)
    left, right = (read.lens(matrices[i][0], terms[i], ds[i], model) for i in (0, 1))
    return left, right


def _stated_model(values: Named) -> str:
    """`model` may as well name the make of camera, so there an unknown word is no fault."""
    flag = _first(values, FISHEYE_FLAG)
    if flag and str(flag[1]).lower() in ("1", "1.0", "true", "yes"):
        return read.FISHEYE
    for name, value in [values[w] for w in MODEL.split() if w in values] + _pair(values, MODEL):
        known = read.lens_model(str(value), ())[0] in read.MODELS
        if known or read.plain(name) not in ("model", "cameramodel") or value in OTHER_MODELS:
            return str(value)
    return "plumb_bob" if flag else ""


def _pose(values: Named, notices: list[Fault]) -> Pose:
    turn, shift = _first(values, ROTATION), _first(values, TRANSLATION)
    if turn and shift:
        return read.pose(shift[0], read.rotation(*turn), read.finite(*shift, 3), notices)
    rotations, projections = _pair(values, "r rect"), _pair(values, "p proj")
    if not (rotations and projections):
        raise ValueError("it has no R and T. If they are in another file, join the two")
    r1, r2 = (read.rotation(*rotation) for rotation in rotations)  # from cv2.stereoRectify
    p = read.finite(*projections[1], 12)
    along = np.array([p[3], p[7], 0]) / max(p[0], 1)
    return read.pose(f"T (from {projections[1][0]})", r2.T @ r1, r2.T @ along, notices)


def _size(values: Named, lens: Lens) -> Size | None:
    """An array's shape has the height first. The principal point tells which way a size is."""
    for width in WIDTHS:
        height = "h" if width == "w" else width.replace("width", "height")
        if width in values and height in values:
            return read.image_size(values[width][0], [values[width][1], values[height][1]])
    for word in SIZE.split():
        if word + "width" in values and word + "height" in values:
            return read.image_size(word, [values[word + n][1] for n in ("width", "height")])
    if not (given := _first(values, SIZE)):
        return None
    sides = given[1].lower().split("x") if isinstance(given[1], str) else given[1]
    size = read.image_size(given[0], read.finite(given[0], sides, 2, 3)[:2])
    return min(size, size[::-1], key=lambda s: abs(s[0] - 2 * lens.cx) + abs(s[1] - 2 * lens.cy))
