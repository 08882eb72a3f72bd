"""Ray casts a scene from both cameras, with shading, shadows, highlights and reflections."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from linstereo_ros.training.scenes.builder import TEXTURES
from linstereo_ros.training.scenes.layouts import LAYOUTS
from linstereo_ros.training.scenes.solids import Camera, Solid, turn
from linstereo_ros.training.scenes.textures import (
    BLURS,
    TEXTURE_BANK,
    TILE,
    fractal,
    log_uniform,
    texture,
)

SKY = 1e4  # the depth of a ray that hits nothing


class Scene(NamedTuple):
    images: tuple[np.ndarray, np.ndarray]  # uint8 RGB
    disparities: tuple[np.ndarray, np.ndarray]  # float32 for each view; 0 for the sky


class Lighting:
    """A sun or lamp, ambient light, and a pattern cast along the light: shadows or caustics."""

    def __init__(self, rng: Generator, distance: float) -> None:
        self.frame = turn(rng.normal(0, 0.9), rng.uniform(-1.4, 0.2)).astype(np.float32)
        self.ambient = rng.uniform(0.3, 0.75)
        self.power = rng.uniform(0.3, 1.0)
        self.scale = 100 / distance * log_uniform(rng, 0.5, 3)
        noise, kind = fractal(rng, rng.uniform(0.7, 1.6)), rng.random()
        if kind < 0.45:
            self.pattern = 0.55 + 0.45 * np.tanh((noise + 0.3) * log_uniform(rng, 1.5, 20))
        elif kind < 0.55:
            self.pattern = 0.6 + 0.9 * np.exp(-30 * noise**2)
        else:
            self.pattern = 1 + 0.15 * cv2.GaussianBlur(noise, (0, 0), 8)
        self.surroundings = np.tanh(2 * fractal(rng, 1.2)).clip(-0.4)
        self.shininess = log_uniform(rng, 15, 300)
        self.sky = (rng.uniform(0.5, 1.3) * rng.uniform((0.55, 0.8, 1), 1)).astype(np.float32)


def _look_up(image: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return cv2.remap(image, _mirrored(x), _mirrored(y), cv2.INTER_LINEAR)


def _mirrored(texels: np.ndarray) -> np.ndarray:
    turns = texels / (2 * (TILE - 1))
    return np.abs(turns - np.rint(turns)) * (2 * (TILE - 1))


def _cast(solids: list[Solid], camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The depth of each pixel and the index of its solid; the sky's index is len(solids)."""
    u, v = camera.rays()
    depth = np.full((camera.height, camera.width), SKY, np.float32)
    owner = np.full(depth.shape, len(solids), np.int16)
    for index, solid in enumerate(solids):
        if window := solid.window(camera):
            found, hit = solid.depth(camera, u[:, window[1]], v[window[0]])
            hit &= found < depth[window]
            np.copyto(depth[window], found, where=hit)
            np.copyto(owner[window], index, where=hit)
    return depth, owner


def _surfaces(
    solids: list[Solid], camera: Camera, depth: np.ndarray, owner: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Normals [3, H, W] and texel coordinates [2, H, W]."""
    u, v = (np.broadcast_to(ray, depth.shape).ravel() for ray in camera.rays())
    order = np.argsort(owner.ravel(), kind="stable")
    ends = np.cumsum(np.bincount(owner.ravel(), minlength=len(solids)))
    result = np.zeros((5, depth.size), np.float32)
    for solid, pixels in zip(solids, np.split(order, ends), strict=False):
        if pixels.size:
            origin, direction = solid.local_rays(camera, u[pixels], v[pixels])
            points = np.stack(direction) * depth.ravel()[pixels] + np.array(origin, "f4")[:, None]
            normals, metres = solid.surface(points)
            texels = metres * solid.material.density + solid.material.offset[:, None]
            for plane, values in zip(result, (*normals, *texels), strict=True):
                plane[pixels] = values
    planes = result.reshape(5, *depth.shape)
    return planes[:3], planes[3:]


def _shade(
    solids: list[Solid], camera: Camera, atlas: np.ndarray, light: Lighting
) -> tuple[np.ndarray, np.ndarray]:
    depth, owner = _cast(solids, camera)
    normals, (s, t) = _surfaces(solids, camera, depth, owner)
    owner = owner.astype(np.intp)

    def per_pixel(name: str, sky: float | np.ndarray = 0) -> np.ndarray:
        values = [getattr(solid.material, name) for solid in solids]
        return np.array([*values, sky], np.float32).take(owner, 0)

    u, v = camera.rays()
    facing = normals[0] * u + normals[1] * v + normals[2]
    footprint = per_pixel("density", 1) * depth / camera.focal / np.sqrt(np.abs(facing) + 0.01)
    level = np.rint(np.log2(footprint)).clip(0, len(BLURS) - 1)
    x, y = _mirrored(s) + level * TILE, _mirrored(t) + per_pixel("texture") * TILE
    pattern = cv2.remap(atlas, x, y, cv2.INTER_LINEAR).astype(np.float32) / 128 - 1
    contrast = per_pixel("contrast") * np.minimum(12 / footprint, 1)
    albedo = per_pixel("colour", light.sky) * (1 + pattern * cv2.merge([contrast] * 3))

    a, b = (
        light.scale * (depth * (axis[0] * u + (axis[1] * v + axis[2])) + axis[0] * camera.x)
        for axis in light.frame.T[:2].tolist()
    )
    sun = -light.frame[:, 2]
    direct = np.tensordot(sun, normals, 1).clip(0) * _look_up(light.pattern, a, b)
    lit = np.where(depth < SKY, light.ambient * (1 - 0.25 * normals[1]) + light.power * direct, 1)

    length = np.sqrt(u * u + v * v + 1)
    mirror = [(ray - 2 * facing * n) / length for ray, n in zip((u, v, 1), normals, strict=True)]
    aim = sun[0] * mirror[0] + sun[1] * mirror[1] + sun[2] * mirror[2]
    highlight = np.exp(np.maximum(light.shininess * (aim - 1), -20))
    reflection = _look_up(light.surroundings, 110 * mirror[0] + 128, 110 * mirror[1] + 128)
    shine = per_pixel("gloss") * (0.8 * highlight + 0.16 * reflection)

    image = albedo * cv2.merge([lit] * 3) + cv2.merge([shine] * 3)
    return cv2.convertScaleAbs(np.maximum(image, 0), alpha=215), depth


def render(rng: Generator, height: int, width: int, nearest: float) -> Scene:
    """A random scene whose nearest things have a disparity of about `nearest` pixels."""
    focal = width * log_uniform(rng, 0.5, 2.2)
    left = Camera(height, width, focal, *(rng.uniform(0.25, 0.75, 2) * (width, height)).tolist())
    solids = LAYOUTS[rng.integers(len(LAYOUTS))](rng, left).solids
    atlas = np.vstack([texture(int(seed)) for seed in rng.integers(TEXTURE_BANK, size=TEXTURES)])
    with np.errstate(all="ignore"):  # rays that miss or graze a solid give NaN and Inf
        coarse = Camera(height // 8, width // 8, focal / 8, left.cx / 8, left.cy / 8)
        depths = _cast(solids, coarse)[0].clip(max=40)
        light = Lighting(rng, float(np.median(depths)))
        baseline = nearest * float(np.percentile(depths, 2)) / focal
        views = [_shade(solids, eye, atlas, light) for eye in (left, left._replace(x=baseline))]
    first, second = (np.where(z < SKY, focal * baseline / z, 0).astype("f4") for _, z in views)
    return Scene((views[0][0], views[1][0]), (first, second))
