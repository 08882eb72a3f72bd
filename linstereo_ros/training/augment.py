"""From a scene to a training sample: a crop, water, and what real cameras do to each view."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from linstereo_ros.matching.contrast import stretched
from linstereo_ros.training.ambiguous import add_ambiguous, any_kind
from linstereo_ros.training.foreground import add_thin_things
from linstereo_ros.training.glare import add_glare, add_lamp
from linstereo_ros.training.scenes.render import Scene
from linstereo_ros.training.scenes.textures import log_uniform, smooth_noise
from linstereo_ros.training.sensor import black_margin, capture, capture_resized
from linstereo_ros.training.too_near import face_a_wall, intrude, pass_close
from linstereo_ros.training.water import submerge

STRETCHED_SHARE = 0.9  # the matcher stretches the contrast, unless that is switched off


class Sample(NamedTuple):
    left: np.ndarray  # uint8 [H, W, 3]
    right: np.ndarray
    disparity: np.ndarray  # float32 [H, W]
    known: np.ndarray  # where the disparity is supervised
    visible: np.ndarray  # where both cameras see evidence for it: the most a mask should keep
    judged: np.ndarray  # how much the confidence counts, from 0


def seen_from_right(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Which left pixels are neither occluded nor out of frame, given both views' disparities."""
    rows, columns = np.meshgrid(*(np.arange(n, dtype="f4") for n in left.shape), indexing="ij")
    there = cv2.remap(right, columns - left, rows, cv2.INTER_NEAREST)
    return (columns - left >= 0) & (there < left + 1.5)


def misrectification(rng: Generator, width: int) -> np.ndarray:
    """The affine map from the right view's pixels to where a perfect rig would have them."""
    knock = np.eye(3)
    if rng.random() < 0.5:
        tilt = rng.normal(0, 0.0012)
        knock[1] += (tilt, 0, rng.normal(0, 0.3) - tilt * width / 2)
    return knock


def _crop(
    rng: Generator, scene: Scene, size: tuple[int, int]
) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
    """Both views shrunk to `size`, their disparities, and the right one's misrectification."""
    images, disparities = list(scene.images), list(scene.disparities)
    mirrored, upside_down = rng.random() < 0.5, rng.random() < 0.1
    if mirrored:
        images, disparities = images[::-1], disparities[::-1]
    whole = np.array(disparities[0].shape)
    scale = (whole - 4) / size * log_uniform(rng, 0.55, 1) * rng.uniform(0.92, 1, 2)
    signs = np.array([-1 if upside_down else 1, -1 if mirrored else 1])
    centre = (whole - 1) / 2 + rng.uniform(-0.5, 0.5, 2) * (whole - 2 - scale * size)
    y0, x0 = centre - signs * scale * (np.array(size) - 1) / 2
    warp = np.array([[signs[1] * scale[1], 0, x0], [0, signs[0] * scale[0], y0]])
    knock = misrectification(rng, size[1])

    def resample(array: np.ndarray, matrix: np.ndarray, method: int) -> np.ndarray:
        flags = method | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(array, matrix, size[::-1], None, flags, cv2.BORDER_REPLICATE)

    blur = float(scale.mean()) * rng.uniform(0.28, 0.45)
    views = [
        resample(cv2.GaussianBlur(image, (5, 5), blur), matrix, cv2.INTER_LINEAR).astype("f4")
        for image, matrix in zip(images, (warp, warp @ knock), strict=True)
    ]
    disparities = [resample(d, warp, cv2.INTER_NEAREST) / float(scale[1]) for d in disparities]
    return views, disparities, knock


def expose(rng: Generator, views: list[np.ndarray]) -> list[np.ndarray]:
    """Colour, gain and gamma: mostly shared, and sometimes quite different in the two views."""
    size = views[0].shape[:2]
    level = float(views[0].mean()) + 10
    gain = log_uniform(rng, 22, 210) if rng.random() < 0.3 else rng.uniform(75, 150)
    if rng.random() < 0.12:  # exposed for the shade, so that pale things clip
        gain = 270 * level / (float(np.percentile(views[0][::8, ::8], rng.uniform(65, 95))) + 5)
    gamma, saturation = log_uniform(rng, 0.7, 1.6), rng.uniform(0.5, 1.4) * (rng.random() > 0.22)
    mixing = saturation * np.eye(3) + (1 - saturation) / 3
    mismatch = rng.choice([0.015, 0.06, 0.4], p=(0.5, 0.38, 0.12))
    blur = rng.uniform(0.5, 1.2) if rng.random() < 0.3 else 0
    relit = rng.random() < 0.12
    result = []
    for view in views:
        balance = np.exp(rng.normal(0, min(mismatch / 2, 0.05), (3, 1)) * (saturation > 0))
        view = cv2.transform(view, mixing * balance / level)
        view = cv2.pow(np.maximum(view, 1e-3), gamma * np.exp(rng.normal(0, mismatch / 4)))
        shading = smooth_noise(rng, (4, 6) if relit else (2, 3), size) * (0.3 if relit else 0.025)
        view *= cv2.merge([np.exp(shading + rng.normal(0, mismatch)) * gain] * 3)
        if blur or rng.random() < 0.1:
            view = cv2.GaussianBlur(view, (0, 0), max(blur, 0.5) * rng.uniform(0.85, 1.15))
        result.append(view if saturation else cv2.merge([view[..., 0]] * 3))
    return result


def _has_signal(view: np.ndarray, noise: float) -> np.ndarray:
    """Where anything within about 50 pixels stands out from the sensor's noise.

    With a shorter reach, the inside of a diver's dark suit is unknown.
    """
    grey = cv2.cvtColor(np.minimum(view, 255), cv2.COLOR_RGB2GRAY)
    band = np.abs(cv2.blur(grey, (3, 3)) - cv2.blur(grey, (9, 9)))
    textured = cv2.blur(band, (41, 41)) > 0.06 + 0.06 * noise
    return cv2.dilate(textured.view(np.uint8), np.ones((61, 61), np.uint8)) > 0


def augment(
    rng: Generator,
    scene: Scene,
    size: tuple[int, int],
    max_disparity: int = 192,
    hard: bool = False,
) -> Sample:
    """`hard` adds things that fit several depths, and more of the faults of real cameras."""
    kind = any_kind(rng) if hard else ""
    views, disparities, knock = _crop(rng, scene, size)
    empty = not kind and rng.random() < (0.055 if hard else 0.04)
    if empty or (kind.endswith("net") and rng.random() < 0.5):
        disparities = [np.zeros_like(disparity) for disparity in disparities]
        if kind:  # the water comes first, or its haze would hide the net's strands
            views = submerge(rng, views, disparities)[0]
    elif rng.random() < 0.42:
        add_thin_things(rng, views, disparities, max_disparity, knock)
    ambiguous = np.zeros(size, bool)
    if kind:
        ambiguous = add_ambiguous(kind, rng, views, disparities, max_disparity, knock)
    disparity = disparities[0]
    covered = dazzled = [np.zeros(size, bool)] * 2
    if (chance := rng.random()) < 0.08:
        covered = intrude(rng, views)
    elif hard and chance < 0.28:
        if chance < 0.2 and not (kind or empty):
            face_a_wall(rng, views, disparities)
        covered = pass_close(rng, views, max_disparity)
    known = (disparity > 0) & ~covered[0]
    if empty or rng.random() < 0.4:
        views, passed = submerge(rng, views, disparities)
        known &= passed > 0.015
        noise = rng.uniform(0.5, 4.5)
    else:
        noise = log_uniform(rng, 0.3, 4)
    views = expose(rng, views)
    visible = known & seen_from_right(*disparities) & _has_signal(views[0], noise)
    if rng.random() < 0.12:
        dazzled = add_glare(rng, views)
    elif hard and rng.random() < (0.5 if covered[0].any() else 0.04):
        dazzled = add_lamp(rng, views)
    left, right = (capture_resized if hard else capture)(rng, views, noise, empty)

    blind = [mask | hidden for mask, hidden in zip(dazzled, covered, strict=True)]
    if rng.random() < 0.05:
        for image, mask in zip((left, right), blind, strict=True):
            margin = black_margin(rng, size)
            image[margin] = 0
            mask |= margin
        known &= left.any(2)
    if rng.random() < STRETCHED_SHARE:
        left, right = stretched(left, right)
    rows, columns = np.indices(size)
    landing = np.rint(columns - disparity).astype(int).clip(0)
    visible &= ~blind[0] & ~blind[1][rows, landing]
    if kind == "endless net":
        visible &= ~ambiguous
    # A far depth on a thing too near to match is the most dangerous mistake.
    judged = (1 + 4 * covered[0] + 2 * (ambiguous | hard & dazzled[0])).astype(np.float32)
    return Sample(left, right, disparity, known, visible, judged)
