"""What a camera and its driver do to the light: noise, compression, resizing, margins."""

import cv2
import numpy as np
from numpy.random import Generator

from linstereo_ros.training.scenes.textures import log_uniform


def capture(rng: Generator, views: list[np.ndarray], noise: float, empty: bool) -> list[np.ndarray]:
    """Sensor noise, also by column or row; sharpening, clipping and compression."""
    grey = np.array_equal(views[0][..., 0], views[0][..., 1])
    channels = 1 if grey or rng.random() < 0.3 else 3
    grain, sharpen = rng.random() < 0.4, rng.uniform(0.3, 1.2) * (rng.random() < 0.2)
    quality = int(rng.integers(40, 96)) if rng.random() < (0.5 if empty else 0.2) else 0
    stripes = log_uniform(rng, 0.3, 2.5) * (rng.random() < (0.5 if empty else 0.2))
    lines = (1, views[0].shape[1], 1) if rng.random() < 0.8 else (views[0].shape[0], 1, 1)
    result = []
    for view in views:
        speckle = rng.standard_normal((*view.shape[:2], channels), np.float32) * noise
        if grain:
            speckle = 1.8 * cv2.GaussianBlur(speckle, (0, 0), 0.7).reshape(speckle.shape)
        view = view + speckle
        if stripes:
            view += stripes * rng.standard_normal(lines, np.float32)
        if sharpen:
            view += sharpen * (view - cv2.GaussianBlur(view, (0, 0), 1))
        image = cv2.convertScaleAbs(np.maximum(view, 0))
        if quality:
            packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
            image = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
        result.append(image)
    return result


def _fringed(rng: Generator, view: np.ndarray) -> np.ndarray:
    """Colour that lies beside its brightness, as a lens, a Bayer mosaic or YUV 4:2:0 leaves it."""
    luma = cv2.merge([cv2.cvtColor(view, cv2.COLOR_RGB2GRAY)] * 3)
    shift = np.column_stack([np.eye(2), rng.normal(0, 0.5, 2)])
    chroma = cv2.warpAffine(view - luma, shift, view.shape[1::-1], borderMode=cv2.BORDER_REPLICATE)
    return luma + cv2.GaussianBlur(chroma, (0, 0), rng.uniform(0.3, 1.2))


def capture_resized(
    rng: Generator, views: list[np.ndarray], noise: float, empty: bool
) -> list[np.ndarray]:
    """Some pairs reach the network enlarged or shrunk, noise and all, as `quality` has it."""
    if rng.random() < 0.3:
        views = [_fringed(rng, view) for view in views]
    scale, size = rng.choice([1, 1.5, 2 / 3], p=(0.8, 0.12, 0.08)), views[0].shape[1::-1]
    sensor = [round(length / scale) for length in size]
    method = cv2.INTER_AREA if scale > 1 else cv2.INTER_CUBIC
    taken = [cv2.resize(view, sensor, interpolation=method) for view in views]
    return [cv2.resize(image, size) for image in capture(rng, taken, noise, empty)]


def black_margin(rng: Generator, size: tuple[int, int]) -> np.ndarray:
    """What rectification leaves black: a curved strip along some of the borders."""
    rows, columns = np.indices(size, np.float32)
    black = np.zeros(size, bool)
    across, down = columns / size[1] - 0.5, rows / size[0] - 0.5
    for inward, along in ((rows, across), (columns, down)):
        for distance in (inward, inward.max() - inward):
            if rng.random() < 0.6:
                black |= distance < rng.uniform(0, 18) + rng.uniform(-60, 60) * along**2
    return black
