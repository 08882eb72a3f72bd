"""The real node over DDS: a frame's latency, and a long run with faults mixed in."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from tqdm import tqdm

from linstereo_ros.camera.geometry import Calibration, pinhole
from linstereo_ros.evaluation import sgbm
from linstereo_ros.evaluation.benchmarks.common import Row, megabytes, scene, spread
from linstereo_ros.faults import Fault
from linstereo_ros.ros.probe import TIMING, running_node, values_of

TOPICS = ("disparity", "depth/image_rect", "points2", TIMING)
STAGES = ("backbone", "volumes", "prior", "refine", "upsample", "mask")
HOST_PARTS = ("decoding", "mask", "postprocessing", "publishing")
SOAK_RATE, CAMERA_RATE = 30, 60
FAULT_EVERY = 150  # frames
FAULT_FRAMES = 12


def _cameras(size: tuple[int, int]) -> list[Calibration]:
    return [pinhole(size, size[0], size[0] / 2, size[1] / 2, tx) for tx in (0, -0.1 * size[0])]


def _matcher_ms(timing: Mapping[str, str]) -> float:
    return sum(float(timing.get(f"{stage}_ms", 0)) for stage in STAGES)


def time_node(size: tuple[int, int], frames: int, options: Mapping[str, Any]) -> Row:
    pair, cameras, trips, timings, theirs = scene(size), _cameras(size), [], [], []
    with running_node(options, TOPICS) as probe:
        probe.warm_up(lambda: probe.inputs(*pair, cameras))
        for _ in range(frames):
            inputs, started = probe.inputs(*pair, cameras), time.perf_counter()
            if outputs := probe.exchange(inputs, 30):
                trips.append(1e3 * (time.perf_counter() - started))
                timings.append(values_of(outputs[TIMING].status[0]))
            probe.wait(0.05)
            started = time.perf_counter()
            sgbm.as_in_ros(*pair)
            theirs.append(1e3 * (time.perf_counter() - started))
        assert probe.child
        peak = megabytes(probe.child.pid, "VmHWM")
    if not timings:
        raise Fault("node", "The node stopped answering", "See its log above")
    host = np.array([[float(timing[f"{part}_ms"]) for part in HOST_PARTS] for timing in timings])
    return {
        "size": f"{size[0]}x{size[1]}",
        "back end": timings[-1]["backend"],
        **spread(trips),
        "matcher ms": float(np.median([_matcher_ms(t) for t in timings])),
        "node adds ms": float(np.median([float(t["total_ms"]) - _matcher_ms(t) for t in timings])),
        **dict(zip(HOST_PARTS, np.median(host, 0).tolist(), strict=True)),
        "SGBM ms": float(np.median(theirs)),
        "host / SGBM": float(np.median(host.sum(1)) / np.median(theirs)),
        "lost": frames - len(trips),
        "peak MB": peak,
    }


def host_ceiling(size: tuple[int, int], seconds: float) -> Row:
    """A 60 Hz camera, and a listener to depth and a decimated cloud, around the stand-in."""
    pair, cameras, ages, clouds = scene(size), _cameras(size), [], []
    options = {"backend": "torch", "device": "cpu", "cloud_decimation": 2}

    def note(topic: str, message: Any) -> None:
        if topic == TIMING:
            ages.append(float(values_of(message.status[0])["age_ms"]))
        elif topic == "points2":
            clouds.append(time.monotonic())

    with running_node(options, TOPICS[1:], f"{__package__}.stand_in") as probe:
        probe.warm_up(lambda: probe.inputs(*pair, cameras))
        inputs, count = probe.inputs(*pair, cameras), max(round(seconds * CAMERA_RATE), 2)
        probe.listener, started = note, time.monotonic()
        for frame in range(count):
            stamp = probe.get_clock().now().to_msg()
            for message in inputs.values():
                message.header.stamp = stamp
            probe.send(inputs)
            probe.wait(max(started + (frame + 1) / CAMERA_RATE - time.monotonic(), 0.001))
        elapsed = time.monotonic() - started
        probe.wait(0.5)
    if not ages:
        raise Fault("node", "The node stopped answering", "See its log above")
    return {
        "size": f"{size[0]}x{size[1]}",
        "sent Hz": count / elapsed,
        "clouds received Hz": len(clouds) / elapsed,
        "median age ms": float(np.median(ages)),
        "p95 age ms": float(np.percentile(ages, 95)),
    }


def _spoil(inputs: dict[str, Any], kind: int) -> None:
    left, right = inputs["left/image_rect"], inputs["right/image_rect"]
    if kind == 0:
        del left.data[100:]
    elif kind == 1:
        right.encoding = "unheard_of"
    elif kind == 2:
        inputs["right/camera_info"].p[3] = 0.0
    elif kind == 3:
        right.data = left.data
    elif kind == 4:
        left.data, right.data = right.data, left.data
    elif kind == 5:
        del inputs["right/image_rect"]
    else:  # a bag that loops
        left.header.stamp.sec -= 1000
        right.header.stamp.sec -= 1000


def soak(size: tuple[int, int], minutes: float, options: Mapping[str, Any]) -> Row:
    pair, cameras, sent = scene(size), _cameras(size), 0
    timings: list[tuple[float, dict[str, str]]] = []
    memory: list[float] = []

    def note(topic: str, message: Any) -> None:
        if topic == TIMING:
            timings.append((time.monotonic(), values_of(message.status[0])))

    with running_node(options, TOPICS) as probe:

        def counts() -> np.ndarray:
            probe.wait(3)
            figures = values_of(probe.status["input"]) | values_of(probe.status["depth"])
            return np.array([int(figures[key]) for key in ("pairs", "processed", "dropped")])

        assert probe.child
        probe.warm_up(lambda: probe.inputs(*pair, cameras))
        before, probe.listener, started = counts(), note, time.monotonic()
        for frame in tqdm(range(max(round(minutes * 60 * SOAK_RATE), 2 * SOAK_RATE)), unit="frame"):
            inputs = probe.inputs(*pair, cameras)
            if frame % FAULT_EVERY >= FAULT_EVERY - FAULT_FRAMES:
                _spoil(inputs, frame // FAULT_EVERY % 7)
            probe.send(inputs)
            sent += "right/image_rect" in inputs
            if frame % SOAK_RATE == 0:
                memory.append(megabytes(probe.child.pid, "VmRSS"))
            probe.wait(max(started + (frame + 1) / SOAK_RATE - time.monotonic(), 0.002))
        ended = time.monotonic()
        paired, processed, dropped = (counts() - before).tolist()
    model = float(np.median([_matcher_ms(timing) for _, timing in timings]))
    age = float(np.percentile([float(timing["age_ms"]) for _, timing in timings], 95))
    return {
        "input Hz": (frame + 1) / (ended - started),
        "pairs sent": sent,
        "received": paired,
        "processed": processed,
        "dropped": dropped,
        "longest gap s": float(np.diff([started, *(at for at, _ in timings), ended]).max()),
        "first minute MB": float(np.median(memory[:60])),
        "last minute MB": float(np.median(memory[-60:])),
        "matcher ms": model,
        "p95 age ms": age,
        "age / matcher": age / model,
    }
