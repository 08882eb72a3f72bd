"""What the geometric corrections add to a frame, beside SGBM. The two take turns."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from linstereo_ros.camera.geometry import pinhole
from linstereo_ros.camera.knock import Knock
from linstereo_ros.camera.remap import Size
from linstereo_ros.evaluation import sgbm
from linstereo_ros.evaluation.benchmarks.common import Row, scene
from linstereo_ros.pipeline import Cameras, Pipeline
from linstereo_ros.settings import PipelineSettings

EVERY_CORRECTION: dict[str, Any] = {
    "rectify": True,
    "refractive_index": 1.34,
    "port_distance": 0.005,
    "port_thickness": 0.01,
}


def _ms(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return 1e3 * (time.perf_counter() - started)


def _cameras(size: Size) -> Cameras:
    f, cx, cy = 0.8 * size[0], size[0] / 2, size[1] / 2
    left, right = (
        replace(pinhole(size, f, cx, cy, tx).with_lens(), d=(-0.25, 0.06, 0.0, 0.0, 0.0))
        for tx in (0, -0.1 * f)
    )
    return left, right


def time_rectification(size: Size, frames: int) -> Row:
    """A colour pair through a lens, a flat port and a knock, as on the node's inference thread."""
    pair, cameras = scene(size), _cameras(size)
    disparity, valid = np.full(size[::-1], 8, np.float32), np.ones(size[::-1], bool)
    plain, corrected = (
        Pipeline(PipelineSettings(backend="torch", **more), background=True)
        for more in ({}, EVERY_CORRECTION)
    )
    first = corrected.prepare(*pair, cameras)
    assert first.optics
    corrected.realigner.add(first.optics[1], Knock(roll=0.01, pitch=0.01, zoom=0.003))

    def frame(pipeline: Pipeline) -> None:
        pipeline.prepare(*pair, cameras).measured(disparity, valid)

    building = _ms(partial(frame, corrected))
    turns: list[Callable[[], object]] = [
        partial(sgbm.as_in_ros, *pair),
        *(partial(frame, p) for p in (plain, corrected)),
    ]
    theirs, without, ours = np.median([list(map(_ms, turns)) for _ in range(frames)], 0).tolist()
    return {
        "size": f"{size[0]}x{size[1]}",
        "added ms": ours - without,
        "SGBM ms": theirs,
        "/ SGBM": (ours - without) / theirs,
        "new map ms": building,
        "feature check ms": _ms(partial(plain.check, plain.prepare(*pair))),
    }
