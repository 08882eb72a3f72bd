"""`linstereo demo`"""

import sys
import time
from argparse import ArgumentParser, Namespace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from linstereo_ros.cli.options import add_settings, given_settings
from linstereo_ros.common.files import fresh, require_new
from linstereo_ros.datasets.motorcycle import Motorcycle, motorcycle
from linstereo_ros.evaluation import sgbm
from linstereo_ros.faults import Fault
from linstereo_ros.io import pictures
from linstereo_ros.io.formats import write_png
from linstereo_ros.ros.dds import shared_memory_faults
from linstereo_ros.settings import MatcherSettings
from linstereo_ros.streams.pairing import stamp_of

FRAMES = 15
TOPICS = ("disparity", "depth/image_rect", "depth/camera_info", "points2")


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar="DIR", help="a new folder (default: demo_output)"
    )
    add_settings(parser, MatcherSettings)


def run(args: Namespace) -> None:
    from linstereo_ros.ros.probe import TIMING, running_node, values_of

    folder = args.output or fresh(Path("demo_output"))
    require_new(folder)
    scene, timings, theirs = motorcycle(), [], []
    for fault in shared_memory_faults():
        print(f"{fault.level.name}: {fault}", file=sys.stderr)
    print("Starting the node. The first run compiles the network.", flush=True)
    with running_node(given_settings(args, MatcherSettings), (*TOPICS, TIMING)) as probe:
        probe.warm_up(lambda: probe.inputs(scene.left, scene.right, scene.cameras))
        for _ in range(FRAMES):
            inputs = probe.inputs(scene.left, scene.right, scene.cameras)
            if outputs := probe.exchange(inputs, 20):
                timings.append(values_of(outputs.pop(TIMING).status[0]))
                last = inputs | outputs
            probe.wait(0.1)  # so that the node is idle while SGBM is timed
            started = time.perf_counter()
            sgbm.as_in_ros(scene.left, scene.right)
            theirs.append(1e3 * (time.perf_counter() - started))
        model = values_of(probe.status["model"])
    if not timings:
        raise Fault("node", "The node stopped answering", "See its log above")
    ms = {key: median(float(t[key]) for t in timings) for key in timings[0] if key.endswith("_ms")}
    print(f"\nMiddlebury's Motorcycle, 741x500, {len(timings)} frames over DDS")
    print(f"Back end: {timings[-1]['backend']} ({model['device']}, {model['precision']})")
    ratio = ms["total_ms"] / median(theirs)
    print(f"Time a frame: {ms['total_ms']:.0f} ms; SGBM {median(theirs):.0f} ms; ratio {ratio:.2f}")
    print("  " + ", ".join(f"{key[:-3]} {value:.1f}" for key, value in ms.items()))
    _report(scene, last, folder)
    _record(last, folder / "bag")
    print(f"Pictures and a bag are in {folder}")


def _report(scene: Motorcycle, messages: dict[str, Any], folder: Path) -> None:
    """From the messages as they were received."""

    def floats(message: Any) -> np.ndarray:
        return np.frombuffer(message.data, np.float32).reshape(message.height, message.width, -1)

    disparity, depth = (
        floats(messages["disparity"].image)[..., 0],
        floats(messages["depth/image_rect"])[..., 0],
    )
    error = np.abs(depth / scene.metres - 1)
    print(f"Median depth error: {np.nanmedian(error):.2%}; valid: {np.isfinite(depth).mean():.0%}")
    write_png(folder / "input.png", np.hstack([scene.left, scene.right]))
    write_png(
        folder / "disparity.png",
        pictures.disparity_picture(np.where(disparity < 0, np.nan, disparity)),
    )
    write_png(folder / "depth.png", pictures.depth_picture(depth))
    write_png(
        folder / "cloud.png",
        pictures.cloud_picture(floats(messages["points2"])[..., :3], scene.left),
    )


def _record(messages: dict[str, Any], path: Path) -> None:
    from linstereo_ros.recordings.bag_writer import BagWriter
    from linstereo_ros.ros.factory import serialised

    with BagWriter(path, mcap=False) as bag:  # Humble installs no MCAP plugin
        for topic, message in messages.items():
            kind, data = serialised(message)
            bag.write_serialised(f"/{topic}", kind, stamp_of(message), data)
