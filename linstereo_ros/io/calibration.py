"""Calibrations from CameraInfo messages and from files, each known by its content."""

import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from linstereo_ros.camera.geometry import Calibration
from linstereo_ros.camera.stereo_calibration import Projected, StereoCalibration
from linstereo_ros.common.files import write_atomically
from linstereo_ros.faults import Fault
from linstereo_ros.io.calibration_formats import (
    containers,
    kalibr,
    kitti,
    middlebury,
    opencv,
    ros,
    zed,
)
from linstereo_ros.io.calibration_formats.values import lens_model, section
from linstereo_ros.io.text import read_text, read_yaml

CAUSE = "calibration file"
FORMATS = (
    "calibration takes a Kalibr chain, OpenCV's K1, D1, K2, D2, R and T (YAML, XML or .npz), "
    "ost.txt, KITTI's calib_cam_to_cam.txt, a ZED .conf or Middlebury's calib.txt. "
    "left_calibration and right_calibration take camera_calibration's YAML or .ini, "
    "EuRoC's sensor.yaml, or the output of `ros2 topic echo --once` on a camera_info"
)
_INI = r"(?im)^[ \t]*\[ ?image ?\]"
_TEXT_FORMATS = {
    r"(?im)^[ \t]*\[ ?(left|right)_cam_": ("a ZED .conf", zed.from_text),
    r"(?im)^[ \t]*cam[01][ \t]*=": ("Middlebury's calib.txt", middlebury.from_text),
    r"(?im)^[ \t]*(P_rect_0\d|S_0\d|P[03])[ \t]*:[ \t]*[-+\d]": ("KITTI's", kitti.from_text),
}


def from_message(info: Any) -> Calibration:
    p, k, d, r = (tuple(map(float, values)) for values in (info.p, info.k, info.d, info.r))
    roi = info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height
    binning, (model, d) = (info.binning_x, info.binning_y), lens_model(info.distortion_model, d)
    return Calibration(
        info.width, info.height, p, k, d, r, model, binning, roi, info.header.frame_id
    )


def read_stereo(path: Path) -> StereoCalibration:
    """One file that holds both cameras."""
    found = _read(path, [])
    if not isinstance(found, StereoCalibration):
        cure = "Give it and the other camera's file as left_calibration and right_calibration"
        raise Fault(CAUSE, f"{path} holds only one camera", cure)
    return found


def read_pair(left: Path, right: Path) -> StereoCalibration:
    """A file for each camera."""
    notices: list[Fault] = []
    first, second = _read_one(left, notices), _read_one(right, notices)
    if isinstance(first, Calibration) and isinstance(second, Calibration):
        return _projected(first, second, notices)
    if isinstance(first, Calibration) or isinstance(second, Calibration):
        seen = f"Only one of {left} and {right} is a sensor.yaml, so the pose between is unknown"
        raise Fault(CAUSE, seen, "Give two files of one kind")
    with _reading(f"{left} with {right}", "EuRoC's sensor.yaml"):
        return kalibr.from_cameras(first, second, "T_BS", notices)


def read_calibration(path: Path) -> Calibration:
    """One camera's file that has its P."""
    camera = _read_one(path, [])
    if not isinstance(camera, Calibration):
        seen = f"{path} has no projection_matrix: a sensor.yaml needs the other camera's too"
        raise Fault(CAUSE, seen, "Read the two with read_pair")
    return camera


def read_middlebury(path: Path) -> tuple[Calibration, Calibration]:
    """The calib.txt of Middlebury and ETH3D, as each camera's size and P."""
    with _reading(path, "Middlebury's calib.txt"):
        cameras = middlebury.from_text(read_text(path, CAUSE)).cameras((0, 0))
    left, right = (Calibration(camera.width, camera.height, camera.p) for camera in cameras)
    return left, right


def write_calibration(path: Path, camera: Calibration, name: str) -> None:
    """As camera_calibration's YAML."""
    text = yaml.safe_dump(ros.to_yaml(camera, name), default_flow_style=None, sort_keys=False)
    write_atomically(path, text.encode())


@contextmanager
def _reading(source: Path | str, kind: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        reason = " ".join(str(error).split())
        raise Fault(CAUSE, f"Cannot use {source}, read as {kind}: {reason}") from error


def _projected(left: Calibration, right: Calibration, notices: list[Fault]) -> StereoCalibration:
    return StereoCalibration([Projected(left.image_size, (left, right))], notices)


def _read_one(path: Path, notices: list[Fault]) -> Calibration | kalibr.Camera:
    found = _read(path, notices)
    if isinstance(found, StereoCalibration):
        cure = "Give it as calibration, without left_calibration and right_calibration"
        raise Fault(CAUSE, f"{path} holds both cameras", cure)
    return found


def _read(path: Path, notices: list[Fault]) -> StereoCalibration | Calibration | kalibr.Camera:
    if path.is_file() and (path.suffix == ".npz" or zipfile.is_zipfile(path)):
        with _reading(path, "NumPy's"):
            return _from_opencv(path, containers.from_npz(path))
    text = "\n".join(read_text(path, CAUSE).splitlines())
    if re.search(_INI, text):
        with _reading(path, "camera_calibration's text"):
            left, *others = ros.from_ini(text, notices)
            return _projected(left, others[0], notices) if others else left
    for mark, (kind, reader) in _TEXT_FORMATS.items():
        if re.search(mark, text):
            with _reading(path, kind):
                return reader(text)
    if re.search(r'data: !!binary|<data type_id="binary"|"\$base64\$', text):
        cure = "Save it again without cv2.FILE_STORAGE_BASE64"
        raise Fault(CAUSE, f"{path} holds its matrices in base64, which is not read", cure)
    if "<opencv_storage" in text:
        with _reading(path, "OpenCV's"):
            return _from_opencv(path, containers.from_xml(text))
    return _from_yaml(path)


def _from_yaml(path: Path) -> StereoCalibration | Calibration | kalibr.Camera:
    try:
        documents = [d for d in read_yaml(path, CAUSE) if isinstance(d, Mapping)]
    except Fault as fault:
        raise Fault(CAUSE, fault.seen, fault.cure or FORMATS) from fault
    # A dump may hold many messages, and its last may be cut off: the first counts.
    first = section("it", documents[0] if documents else {})
    if kalibr.is_chain(first):
        with _reading(path, "a Kalibr chain"):
            return kalibr.from_chain(first)
    if "t_bs" in first or ("intrinsics" in first and "sensor_type" in first):
        with _reading(path, "EuRoC's sensor.yaml"):
            return kalibr.from_sensor(first)
    if first.keys() & {"projection_matrix", "p", "camera_matrix", "k"}:
        with _reading(path, "one camera's YAML"):
            return ros.from_yaml(first)
    with _reading(path, "OpenCV's"):  # its sample writes two files, which people join
        return _from_opencv(path, *documents)


def _from_opencv(path: Path, *documents: Mapping[Any, Any]) -> StereoCalibration:
    values = opencv.named(documents)
    if not opencv.recognises(values):
        seen = f"{path} is not a calibration: it has no projection_matrix, cam0, or K1 and K2"
        raise Fault(CAUSE, seen, FORMATS)
    return opencv.from_named(values)
