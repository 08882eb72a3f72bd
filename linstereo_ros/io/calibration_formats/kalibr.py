"""Kalibr's camera chains, and EuRoC's sensor.yaml, which names a lens in the same way."""

from typing import Any

import numpy as np

from linstereo_ros.camera.field_of_view import Lens
from linstereo_ros.camera.stereo_calibration import Raw, StereoCalibration
from linstereo_ros.faults import Fault
from linstereo_ros.io.calibration_formats import values as read

Camera = tuple[Lens, tuple[int, int], np.ndarray]  # with its size, and camera to body


def is_chain(values: dict[str, Any]) -> bool:
    cameras = [
        read.section(n, values[n]) for n in ("cam0", "cam1") if isinstance(values.get(n), dict)
    ]
    return any(camera.keys() & {"intrinsics", "t_cn_cnm1"} for camera in cameras)


def from_chain(values: dict[str, Any]) -> StereoCalibration:
    left, right = (read.section(name, read.required(values, name)) for name in ("cam0", "cam1"))
    first, second = _lens(left, "cam0"), _lens(right, "cam1")
    notices = []
    if "cam2" in values:
        notices.append(read.note("calibration", "Of the chain's cameras, cam0 and cam1 are used"))

    def both(name: str) -> list[np.ndarray]:
        return [read.transform(name, camera[name.lower()]) for camera in (left, right)]

    shared = left.keys() & right.keys()
    if "t_cn_cnm1" not in right and "t_cam_imu" in shared:
        name, bodies = "T_cam_imu", list(np.linalg.inv(both("T_cam_imu")))
    elif "t_cn_cnm1" not in right and "t_imu_cam" in shared:  # as OpenVINS keeps it
        name, bodies = "T_imu_cam", both("T_imu_cam")
    else:
        name = "T_cn_cnm1"
        bodies = [read.transform(name, read.required(right, name, "cam1")), np.eye(4)]
    return from_cameras((*first, bodies[0]), (*second, bodies[1]), name, notices)


def from_sensor(values: dict[str, Any]) -> Camera:
    return *_lens(values, "it"), read.transform("T_BS", read.required(values, "T_BS"))


def from_cameras(left: Camera, right: Camera, name: str, notices: list[Fault]) -> StereoCalibration:
    if left[1] != right[1]:
        raise ValueError("the resolutions differ: {}x{} and {}x{}".format(*left[1], *right[1]))
    between = np.linalg.inv(right[2]) @ left[2]
    pose = read.pose(f"T (from {name})", between[:3, :3], between[:3, 3], notices)
    return StereoCalibration([Raw(left[1], (left[0], right[0]), pose)], notices)


def _lens(values: dict[str, Any], owner: str) -> tuple[Lens, tuple[int, int]]:
    projection = str(values.get("camera_model") or "pinhole")
    implied = read.lens_model(projection, ())[0]
    if implied not in ("plumb_bob", read.FISHEYE):
        raise ValueError(
            f"{owner} has the camera model {projection[:40]!r}, which cannot be rectified here. "
            "Calibrate with pinhole-radtan or pinhole-equi"
        )
    if implied == read.FISHEYE:
        model = str(values.get("distortion_model") or implied)
    else:
        model = str(read.required(values, "distortion_model", owner))
    d: tuple[float, ...] = ()
    if read.plain(model) != "none":
        name = "distortion_" + ("coefficients" if "distortion_coefficients" in values else "coeffs")
        d = read.finite(name, read.required(values, name, owner), *range(1, 15))
    terms = read.finite("intrinsics", read.required(values, "intrinsics", owner), 4)
    size = read.image_size("resolution", read.required(values, "resolution", owner))
    return read.lens(owner, terms, d, implied if not d else model), size
