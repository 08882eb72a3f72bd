"""`linstereo benchmark`"""

from argparse import ArgumentParser, Namespace
from importlib.util import find_spec
from typing import get_args

from tqdm import tqdm

from linstereo_ros.cli.options import add_settings, given_settings, image_size, positive, saying
from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.common.tables import table
from linstereo_ros.evaluation.benchmarks.common import machine
from linstereo_ros.settings import Backend, MatcherSettings

SIZES = [(320, 240), (640, 480), (1280, 720), (2048, 1536)]
PARTS = ("matchers", "node", "soak", "updaters", "rectification", "host")


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--parts",
        nargs="+",
        choices=PARTS,
        help="default: matchers, rectification and, with ROS, node and host",
    )
    add("--sizes", nargs="+", type=image_size, metavar="WxH", help="default: 320x240 to 2048x1536")
    add("--backends", nargs="+", choices=get_args(Backend), help="default: all that are installed")
    add("--iterations", dest="steps", nargs="+", type=positive(int), default=[2, 8], metavar="T")
    add("--frames", type=positive(int), default=20, help="timed frames for each row")
    add("--minutes", type=positive(float), default=10, help="the length of the soak")
    add_settings(parser, MatcherSettings, without=("backend", "iterations"))


def run(args: Namespace) -> None:
    options = given_settings(args, MatcherSettings)
    settings = from_mapping(MatcherSettings, options | {"iterations": max(args.steps)})
    parts = args.parts or [
        "matchers",
        "rectification",
        *["node", "host"] * bool(find_spec("rclpy")),
    ]
    for_node = options | {"iterations": args.steps[0], "backend": (args.backends or ["auto"])[0]}
    with saying("Loading torch"):
        print(machine(), flush=True)
    if "matchers" in parts:
        from linstereo_ros.evaluation.benchmarks.matchers import installed_backends, time_matchers

        backends, sizes = (
            args.backends or installed_backends(options),
            tqdm(args.sizes or SIZES, unit="size"),
        )
        rows = [
            r for s in sizes for r in time_matchers(s, backends, args.steps, args.frames, options)
        ]
        print(f"\nThe matcher, with its stages in ms\n\n{table(rows)}", flush=True)
    if "rectification" in parts:
        from linstereo_ros.evaluation.benchmarks.rectification import time_rectification

        with saying("Timing rectification"):
            rows = [time_rectification(size, args.frames) for size in args.sizes or SIZES[1:2]]
        print(
            f"\nRectification of a colour pair, with every correction\n\n{table(rows)}", flush=True
        )
    if "node" in parts:
        from linstereo_ros.evaluation.benchmarks.node import time_node

        with saying("Starting the node and timing it"):
            rows = [time_node(size, args.frames, for_node) for size in args.sizes or SIZES[1:2]]
        print(
            f"\nThe node, from publishing to receiving disparity, depth and cloud\n\n{table(rows)}"
        )
    if "host" in parts:
        from linstereo_ros.evaluation.benchmarks.node import host_ceiling

        with saying("Running the node around a stand-in for the network"):
            rows = [host_ceiling(size, args.frames / 2) for size in args.sizes or SIZES[1:2]]
        print(f"\nThe host's ceiling, not a GPU's: the network is a wait of 10 ms\n\n{table(rows)}")
    if "soak" in parts:
        from linstereo_ros.evaluation.benchmarks.node import soak

        with saying(f"Soaking the node for {args.minutes:g} minutes"):
            result = soak((args.sizes or SIZES[1:])[0], args.minutes, for_node)
        print(f"\nThe soak\n\n{table([{'figure': k, 'value': v} for k, v in result.items()])}")
    if "updaters" in parts:
        from linstereo_ros.backends.devices import choose_device
        from linstereo_ros.evaluation.benchmarks.updaters import time_updaters

        with saying("Timing the updaters"):
            device = choose_device(settings.device)
            rows = list(time_updaters(args.sizes or SIZES[:3], args.frames, device))
        print(f"\nOne updater at stride 4, 128 channels wide, in torch\n\n{table(rows)}")
