"""Rectifies raw images from their calibration, for bags that were recorded without image_proc."""

from functools import lru_cache

import cv2
import numpy as np

from linstereo_ros.camera.geometry import Calibration
from linstereo_ros.faults import Fault

COEFFICIENTS = {"plumb_bob": (4, 5, 8), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}


@lru_cache(maxsize=2)
def _maps(camera: Calibration, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    model, d = camera.distortion_model or "plumb_bob", camera.d or (0.0,) * 4
    has_matrices = len(camera.k) == len(camera.r) == 9 and camera.k[0] > 0 and any(camera.r)
    if not has_matrices or len(d) not in COEFFICIENTS.get(model, ()):
        seen = f"Cannot rectify with {len(d)} {model!r} coefficients, K {camera.k}, R {camera.r}"
        cure = f"Give a calibration with K, R and one of the models {', '.join(COEFFICIENTS)}"
        raise Fault("calibration", seen, cure)

    def matrix(values: tuple[float, ...]) -> np.ndarray:
        fx, fy, cx, cy = camera.intrinsics(values)
        made_for = camera.image_size if all(camera.image_size) else size
        x, y = np.divide(size, made_for)
        return np.array(
            [[fx * x, 0, (cx + 0.5) * x - 0.5], [0, fy * y, (cy + 0.5) * y - 0.5], [0, 0, 1]]
        )

    arguments = matrix(camera.k), np.array(d), np.reshape(camera.r, (3, 3)), matrix(camera.p)
    if model == "equidistant":
        return cv2.fisheye.initUndistortRectifyMap(*arguments, size, cv2.CV_16SC2)
    return cv2.initUndistortRectifyMap(*arguments, size, cv2.CV_16SC2)


def rectified(image: np.ndarray, camera: Calibration) -> np.ndarray:
    return cv2.remap(image, *_maps(camera, (image.shape[1], image.shape[0])), cv2.INTER_LINEAR)
