"""Cameras that are traced ray by ray, with none of the package's own geometry."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
import yaml
from wall import pair

from linstereo_ros.camera.geometry import Calibration

SIZE = (320, 240)
BASELINE = 0.12


@dataclass(frozen=True)
class Camera:
    f: float = 220.0
    centre: tuple = (163.0, 117.0)
    d: tuple = (0.0, 0.0, 0.0, 0.0)
    fisheye: bool = False
    x: float = 0.0  # metres to the right of the left camera
    turn: tuple = (0.0, 0.0, 0.0)  # the rotation from the left camera's frame to its own

    @property
    def k(self):
        return np.array([[self.f, 0, self.centre[0]], [0, self.f, self.centre[1]], [0, 0, 1]])

    @property
    def rotation(self):
        return cv2.Rodrigues(np.array(self.turn))[0]

    @property
    def translation(self):
        return self.rotation @ (-self.x, 0, 0)

    def hits(self, pixels, metres, water=None, shared=False):
        """Where the rays of pixels [N, 2] meet the wall. `water` is index, distance, thickness."""
        points, d = np.reshape(pixels, (-1, 1, 2)).astype(float), np.array(self.d)
        if self.fisheye:
            flat = cv2.fisheye.undistortPoints(points, self.k, d)[:, 0]
        else:
            flat = aim = (points[:, 0] - self.centre) / self.f
            for _ in range(30):  # k1 and k2 alone
                r2 = (flat**2).sum(1, keepdims=True)
                flat = aim / (1 + d[0] * r2 + d[1] * r2**2)
        rays = np.column_stack([flat, np.ones(len(flat))]) @ self.rotation
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        places = np.zeros_like(rays) + np.array([self.x, 0, 0])
        if water:
            normal = np.array([0, 0, 1.0]) if shared else self.rotation[2]
            for length, ratio in ((water[1], 1 / 1.49), (water[2], 1.49 / water[0])):
                cosine = (rays @ normal)[:, None]
                places = places + rays * length / cosine
                bent = np.sqrt(1 - ratio**2 * (1 - cosine**2))
                rays = ratio * rays + (bent - ratio * cosine) * normal  # Snell's law
        return places + rays * ((metres - places[:, 2]) / rays[:, 2])[:, None]


def rig(d=(0.0,) * 4, turn=(0.0,) * 3, **more):
    return Camera(d=d, **more), Camera(d=d, x=BASELINE, turn=turn, centre=(158.0, 121.0), **more)


def rectified_rig(**more):
    return Camera(**more), Camera(x=BASELINE, **more)


BARREL = rig((-0.25, 0.06, 0.0, 0.0), (0.01, -0.008, 0.006))
FISHEYE = rig((0.02, -0.01, 0.0, 0.0), (0.01, -0.008, 0.006), fisheye=True, f=190.0)


@cache
def photographs(cameras, metres=2.0, water=None):
    texture, pixels = pair(size=(900, 700))[0], np.indices(SIZE[::-1])[::-1].reshape(2, -1).T
    images = []
    for camera in cameras:
        places = camera.hits(pixels, metres, water)[:, :2] * 220 / metres + (450, 350)
        maps = places.reshape(*SIZE[::-1], 2).astype(np.float32)
        images.append(cv2.remap(texture, maps, None, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT))
    return tuple(images)


def calibrations(cameras):
    """As camera_calibration would give them."""
    left, right = cameras
    lenses = left.k, np.array(left.d), right.k, np.array(right.d)
    pose = right.rotation, right.translation.reshape(3, 1)
    r1, r2, p1, p2 = cv2.stereoRectify(*lenses, SIZE, *pose, alpha=0)[:4]
    if not any(left.d + right.turn) or left.fisheye:
        p1 = np.column_stack([left.k, np.zeros(3)])
        p2 = np.column_stack([left.k, (-left.f * BASELINE, 0, 0)])
    model = "equidistant" if left.fisheye else "plumb_bob"
    return tuple(
        Calibration(*SIZE, *(tuple(np.ravel(m).tolist()) for m in (p, c.k, c.d, r)), model)
        for c, p, r in ((left, p1, r1), (right, p2, r2))
    )


def kalibr_file(path, cameras):
    chain = {
        f"cam{n}": {
            "camera_model": "pinhole",
            "intrinsics": [camera.f, camera.f, *camera.centre],
            "distortion_model": "equidistant" if camera.fisheye else "radtan",
            "distortion_coeffs": list(camera.d),
            "resolution": list(SIZE),
        }
        for n, camera in enumerate(cameras)
    }
    pose = np.column_stack([cameras[1].rotation, cameras[1].translation])
    chain["cam1"]["T_cn_cnm1"] = [*pose.tolist(), [0.0, 0.0, 0.0, 1.0]]
    path.write_text(yaml.safe_dump(chain))
    return str(path)


def knocked(image, degrees=0.3, low=2.0, zoom=1.0):
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), -degrees, zoom)
    matrix[1, 2] += low
    return cv2.warpAffine(image, matrix, (width, height))


def assert_flat(depth, metres=2.0, share=0.55):
    """Each part of the image that has depth reads it within 2 %."""
    assert np.isfinite(depth).mean() > share
    parts = [part for band in np.array_split(depth, 4) for part in np.array_split(band, 5, 1)]
    medians = [np.nanmedian(part) for part in parts if np.isfinite(part).mean() > 0.3]
    assert len(medians) >= 12
    np.testing.assert_allclose(medians, metres, rtol=0.02)
