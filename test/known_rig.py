"""A known raw stereo rig, written in each calibration format."""

import io
from dataclasses import dataclass

import cv2
import numpy as np
import yaml

from linstereo_ros.camera.geometry import rig_of

FISHEYE = {"d": (0.03, -0.02, 0.006, -0.001), "model": "equidistant", "f": 330.0}


@dataclass(frozen=True)
class Truth:
    size: tuple = (672, 376)
    f: float = 480.0
    d: tuple = (-0.21, 0.05, 0.001, -0.002)
    model: str = "radtan"
    turn: tuple = (0.01, -0.03, 0.02)
    shift: tuple = (-0.12, 0.002, -0.004)

    @property
    def lenses(self):
        """K and D of each camera, which differ so that a swap shows."""
        f, cx, cy = self.f, self.size[0] / 2, self.size[1] / 2
        return [
            (
                np.array(
                    [[f + 7 * n, 0, cx + 9 * n - 3], [0, f + 5 * n + 2, cy - 6 * n], [0, 0, 1]]
                ),
                np.array(self.d) * (1 + 0.1 * n),
            )
            for n in (0, 1)
        ]

    @property
    def pose(self):
        return rigid(self.turn, self.shift)

    def pixels(self, points):
        project = cv2.fisheye.projectPoints if self.model == "equidistant" else cv2.projectPoints
        poses = np.zeros((2, 3)), np.array([self.turn, self.shift], float)
        return [
            project(points[:, None], *pose, k, d)[0]
            for pose, (k, d) in zip(poses, self.lenses, strict=True)
        ]


def rigid(turn, shift):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([cv2.Rodrigues(np.array(turn, float))[0], shift])
    return matrix


def assert_measures(stereo, truth):
    """Points that the true rig sees land on one row of both views, and at their true range."""
    rays = np.array([(x, y, 1) for x in (-0.4, 0, 0.35) for y in (-0.25, 0, 0.2)])
    points = np.vstack([rays * 0.8, rays * 4])
    cameras = stereo.cameras(truth.size)
    rig, doubts = rig_of(*cameras, truth.size)
    found = []
    for camera, pixels in zip(cameras, truth.pixels(points), strict=True):
        module = cv2.fisheye if camera.distortion_model == "equidistant" else cv2
        k, r, p = (np.reshape(values, (3, -1)) for values in (camera.k, camera.r, camera.p))
        found.append(module.undistortPoints(pixels, k, np.array(camera.d), R=r, P=p).reshape(-1, 2))
    left, right = found
    z = rig.fx * rig.baseline / (left[:, 0] - right[:, 0] - rig.offset)
    ranges = z * np.sqrt(1 + (((left - (rig.cx, rig.cy)) / rig.fx) ** 2).sum(1))
    np.testing.assert_allclose(left[:, 1], right[:, 1], atol=0.1)
    np.testing.assert_allclose(ranges, np.linalg.norm(points, axis=1), rtol=0.003)
    assert not doubts


def words(values):
    return " ".join(f"{value:.9e}" for value in np.ravel(values))


def kalibr_camera(truth, side):
    k, d = truth.lenses[side]
    return {
        "camera_model": "pinhole",
        "intrinsics": k[[0, 1, 0, 1], [0, 1, 2, 2]].tolist(),
        "distortion_model": truth.model,
        "distortion_coeffs": d.tolist(),
        "resolution": list(truth.size),
    }


def bodies(truth):
    """Each camera to a body frame that is neither's."""
    left = rigid((0.1, 1.5, -0.4), (0.3, -0.1, 0.05))
    return left, left @ np.linalg.inv(truth.pose)


def chain(truth, pose="T_cn_cnm1"):
    cameras = {f"cam{side}": kalibr_camera(truth, side) for side in (0, 1)}
    if pose == "T_cn_cnm1":
        cameras["cam1"][pose] = truth.pose.tolist()
    else:
        for camera, body in zip(cameras.values(), bodies(truth), strict=True):
            camera[pose] = (body if pose == "T_imu_cam" else np.linalg.inv(body)).tolist()
    return yaml.dump(cameras, default_flow_style=None).encode()


def sensor(truth, side):
    camera = kalibr_camera(truth, side) | {"sensor_type": "camera"}
    camera["distortion_model"] = truth.model.replace("radtan", "radial-tangential")
    camera["distortion_coefficients"] = camera.pop("distortion_coeffs")
    camera["T_BS"] = {"cols": 4, "rows": 4, "data": bodies(truth)[side].ravel().tolist()}
    return b"%YAML:1.0\n" + yaml.dump(camera, default_flow_style=None).encode()


def arrays(truth, names="K1 D1 K2 D2 R T size", unit=1):
    (k1, d1), (k2, d2) = truth.lenses
    shift, size = truth.pose[:3, 3:] * unit, np.array(truth.size, np.int32)
    values = k1, d1[None], k2, d2[None], truth.pose[:3, :3].copy(), shift, size[None]
    stated = {"distortion_model": truth.model} if truth.model == "equidistant" else {}
    return dict(zip(names.split(), values, strict=False)) | stated


def storage(values, extension=".yml", flags=0):
    file = cv2.FileStorage(extension, cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY | flags)
    for name, value in values.items():
        file.write(name, value)
    return file.releaseAndGetString().encode()


def npz(values):
    np.savez_compressed(file := io.BytesIO(), **values)
    return file.getvalue()


def rectification(truth):
    """R1, R2, P1 and P2."""
    left, right = truth.lenses
    pose = truth.pose[:3, :3].copy(), truth.pose[:3, 3:].copy()
    return cv2.stereoRectify(*left, *right, truth.size, *pose, alpha=0)[:4]


def ini(truth, side):
    (k, d), (r, p) = truth.lenses[side], rectification(truth)[side::2]
    matrices = {"camera matrix": k, "distortion": [[*d, 0]], "rectification": r, "projection": p}
    lines = ["# oST version 5.0 parameters", "[image]", "width", truth.size[0], "height"]
    lines += [truth.size[1], f"[narrow_stereo/{('left', 'right')[side]}]"]
    for name, rows in matrices.items():
        lines += ["", name, *map(words, rows)]
    return "".join(f"{line}\n" for line in lines).encode()


def kitti(truth):
    """Its rectified images are 600x300, with fx 400 and a baseline of 0.5 m."""
    lines = ["calib_time: 09-Jan-2012 13:57:47"]
    from_00 = rigid((0.02, 0.01, -0.03), (0.06, 0.001, 0.003))
    cameras = zip(truth.lenses, (from_00, truth.pose @ from_00), (24, -176), strict=True)
    for n, ((k, d), pose, tx) in enumerate(cameras, 2):
        p = 400, 0, 300, tx, 0, 400, 150, 0.2, 0, 0, 1, 0.003
        given = {"S": truth.size, "K": k, "D": [*d, 0], "R": pose[:3, :3], "T": pose[:3, 3]}
        given |= {"S_rect": (600, 300), "R_rect": np.eye(3), "P_rect": p}
        lines += [f"{name}_0{n}: {words(values)}" for name, values in given.items()]
    return "\n".join([*lines, ""]).encode()


def zed(truth, shared_distortion=False):
    """VGA is the true rig, and HD another."""
    lines = []
    names = ("k1", "k2", "k3", "k4") if truth.model == "equidistant" else ("k1", "k2", "p1", "p2")
    for side, (k, d) in zip(("LEFT", "RIGHT"), truth.lenses, strict=True):
        distortion = [f"{name}={value}" for name, value in zip(names, d, strict=True)]
        for mode, n in (("HD", 2), ("VGA", 1)):
            lines += [f"[{side}_CAM_{mode}]", f"fx={n * k[0, 0]}", f"fy={n * k[1, 1]}"]
            lines += [f"cx={n * k[0, 2]}", f"cy={n * k[1, 2]}"]
            lines += [f"k1={-d[0]}", "k2=0"] if shared_distortion else distortion
        lines += [f"[{side}_DISTO]", *distortion] * shared_distortion
    x, y, z = np.multiply(truth.shift, 1000)
    lines += ["[STEREO]", f"Baseline={-x}", f"TY={y}", f"TZ={z}"]
    for axis, angle in zip(("RX", "CV", "RZ"), truth.turn, strict=True):
        lines += [f"{axis}_HD=0", f"{axis}_VGA={angle}"]
    return "\n".join([*lines, ""]).encode()


def middlebury(f=100, offset=3, millimetres=100):
    cameras = [f"cam{n}=[{f} 0 {80 + n * offset}; 0 {f} 48; 0 0 1]" for n in (0, 1)]
    others = f"doffs={offset}", f"baseline={millimetres}", "width=160", "height=96", ""
    return "\n".join([*cameras, *others]).encode()


RAW = {
    "Kalibr": chain,
    "Kalibr with T_cam_imu": lambda truth: chain(truth, "T_cam_imu"),
    "Kalibr with T_imu_cam": lambda truth: chain(truth, "T_imu_cam"),
    "OpenCV YAML": lambda truth: storage(arrays(truth)),
    "OpenCV XML": lambda truth: storage(arrays(truth), ".xml"),
    "OpenCV JSON": lambda truth: storage(arrays(truth), ".json"),
    "npz": lambda truth: npz(arrays(truth)),
    "ZED": zed,
    "ZED with DISTO": lambda truth: zed(truth, True),
    "KITTI": kitti,
}
BOTH = RAW | {
    "ost.txt": lambda truth: ini(truth, 0) + ini(truth, 1),
    "Middlebury": lambda truth: middlebury(),
}
EACH = {"sensor.yaml": sensor, "ini": ini}
