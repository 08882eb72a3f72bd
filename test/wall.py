"""The base input: a textured wall 1.25 m away, and ways to send it."""

from functools import cache

import cv2
import numpy as np

from linstereo_ros.backends.parity import textured_pair
from linstereo_ros.camera.geometry import pinhole
from linstereo_ros.pipeline import Pipeline
from linstereo_ros.recordings.bag_writer import make
from linstereo_ros.settings import PipelineSettings
from linstereo_ros.streams import messages

SIZE = (160, 96)
FAST = {"backend": "torch", "device": "cpu", "max_disparity": 64}


def pair(disparity=8, size=SIZE):
    return textured_pair(size[1], size[0], disparity)


def cameras(size=SIZE, tx=-10.0, offset=0.0, f=100.0):
    cx, cy = size[0] / 2, size[1] / 2
    return pinhole(size, f, cx, cy), pinhole(size, f, cx - offset, cy, tx)


@cache
def pipeline(**settings):
    return fresh_pipeline(**settings)


def fresh_pipeline(**settings):
    """One that has seen no pair, for tests of what it remembers."""
    return Pipeline(PipelineSettings(**FAST | settings))


def measure(left, right, rig=None, **settings):
    used = pipeline(**settings)
    return used.measure(used.prepare(left, right, rig or cameras(left.shape[1::-1]), "eye"))[0]


def assert_at(depth, metres=1.25, share=0.7):
    assert np.isfinite(depth).mean() > share
    assert abs(np.median(depth[np.isfinite(depth)]) / metres - 1) < 0.025


def header(stamp=10**9):
    return messages.header_message(make, stamp, "eye")


def outputs(frame, colour=None):
    return messages.Outputs(make, header(), frame, lambda: pair()[0] if colour is None else colour)


def image(array, encoding="rgb8", stamp=10**9):
    return messages.image_message(make, header(stamp), array, encoding)


def packed(rgb, extension):
    return cv2.imencode(extension, rgb[..., ::-1])[1].ravel()


def compressed(data, label="jpeg", stamp=10**9):
    return make(messages.COMPRESSED, header=header(stamp), format=label, data=data)


def floats(message):
    return (
        np.frombuffer(message.data, np.float32).reshape(message.height, message.width, -1).squeeze()
    )


def calibration_yaml(camera):
    p = list(camera.p)
    return (
        f"image_width: {camera.width}\nimage_height: {camera.height}\ncamera_name: eye\n"
        f"camera_matrix:\n  rows: 3\n  cols: 3\n  data: {p[:3] + p[4:7] + p[8:11]}\n"
        "distortion_model: plumb_bob\n"
        "distortion_coefficients:\n  rows: 1\n  cols: 5\n  data: [0, 0, 0, 0, 0]\n"
        "rectification_matrix:\n  rows: 3\n  cols: 3\n  data: [1, 0, 0, 0, 1, 0, 0, 0, 1]\n"
        f"projection_matrix:\n  rows: 3\n  cols: 4\n  data: {p}\n"
    )


def calibration_files(folder):
    paths = {f"{side}_calibration": folder / f"{side}.yaml" for side in ("left", "right")}
    for path, camera in zip(paths.values(), cameras(), strict=True):
        path.write_text(calibration_yaml(camera))
    return {name: str(path) for name, path in paths.items()}
