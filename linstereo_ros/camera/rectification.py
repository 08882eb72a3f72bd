"""Composes the lens, the flat port, a knock and the working scale into one remap for each view."""

from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np

from linstereo_ros.camera.features import searched_size
from linstereo_ros.camera.geometry import Calibration, Rig, rig_alone
from linstereo_ros.camera.knock import Knock
from linstereo_ros.camera.refraction import Axis, Port
from linstereo_ros.camera.remap import NOWHERE, Maps, Remap, Size, chained, grid, rescaled, size_of
from linstereo_ros.faults import Fault

COEFFICIENTS = {"plumb_bob": (4, 5, 8), "rational_polynomial": (8, 12, 14), "equidistant": (4,)}


@dataclass(frozen=True)
class Optics:
    """All that decides one view's remap."""

    camera: Calibration
    size: Size  # of the images as they come
    working: Size
    raw: bool = False
    port: Port | None = None
    knock: Knock = Knock()

    @property
    def air(self) -> Rig:
        """The rectified view at the working scale, without a port."""
        return rig_alone(self.camera, self.size).resized(*self.working)

    @property
    def view(self) -> Rig:
        """The pinhole that the remap's result is an image of."""
        return self.port.virtual(self.air) if self.port else self.air

    @property
    def axis(self) -> Axis:
        return (0, 0, 1) if self.port and self.port.shared else self.camera.with_lens().r[2::3]

    @property
    def searched(self) -> Rig:
        """The view in the pixels that features are judged in. Enlarging it adds no detail."""
        return self.view.resized(*searched_size(min(self.size, self.working)))


@lru_cache(maxsize=4)
def remap_of(optics: Optics) -> Remap:
    """Follows each pixel of the result back through the corrections, to the camera's image."""
    if not (optics.raw or optics.port or any(optics.knock)):
        return Remap(optics.working)
    # Bilinear reading passes over pixels below a scale of a half, so those are averaged first.
    shrink = optics.size[0] / optics.working[0]
    width, height = (max(side // int(shrink), 1) if shrink > 2 else side for side in optics.size)
    maps = grid(optics.working)
    if any(optics.knock):
        x, y = cv2.split(optics.knock.moved(np.dstack(maps), optics.view))
        maps = x, y
    if optics.port:
        maps = optics.port.to_air(maps, optics.air, optics.axis)
    if not optics.raw:
        maps = rescaled(maps, optics.working, (width, height))
    else:
        lens = _lens_maps(optics, (width, height))
        maps = chained(maps, lens) if optics.port or any(optics.knock) else lens
    return Remap.within(maps, (width, height))


def _lens(camera: Calibration, size: Size) -> tuple[bool, np.ndarray, np.ndarray, np.ndarray]:
    """Whether it is a fisheye; K for images of this size, D and R."""
    model, d = camera.distortion_model or "plumb_bob", camera.d or (0.0,) * 4
    if model in ("equidistant", "fisheye"):
        model, d = "equidistant", d if any(d[4:]) else d[:4]
    if not (camera.has_lens and len(d) in COEFFICIENTS.get(model, ()) and np.isfinite(d).all()):
        seen = f"Cannot rectify with {len(d)} {model!r} coefficients, K {camera.k}, R {camera.r}"
        cure = f"Give a calibration with K, R and one of the models {', '.join(COEFFICIENTS)}"
        raise Fault("calibration", seen, cure)
    k = rig_alone(camera, size, camera.k).matrix
    return model == "equidistant", k, np.array(d), np.reshape(camera.r, (3, 3))


def _lens_maps(optics: Optics, source: Size) -> Maps:
    fisheye, k, d, r = _lens(optics.camera, optics.size)
    build = cv2.fisheye.initUndistortRectifyMap if fisheye else cv2.initUndistortRectifyMap
    maps = build(k, d, r, optics.air.matrix, optics.working, cv2.CV_32FC1)
    x, y = (np.nan_to_num(m, nan=NOWHERE, posinf=NOWHERE, neginf=NOWHERE) for m in maps)
    return rescaled((x, y), optics.size, source)


def rectified_points(points: np.ndarray, camera: Calibration, size: Size) -> np.ndarray:
    """Pixels [N, 2] of a raw image of this size, in the rectified one."""
    fisheye, k, d, r = _lens(camera, size)
    undo = cv2.fisheye.undistortPoints if fisheye else cv2.undistortPoints
    return undo(points.reshape(-1, 1, 2), k, d, R=r, P=rig_alone(camera, size).matrix).reshape(
        -1, 2
    )


def rectified(image: np.ndarray, camera: Calibration) -> np.ndarray:
    return remap_of(Optics(camera, size_of(image), size_of(image), raw=True)).apply(image)
