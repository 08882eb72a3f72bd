"""The `linstereo` command. Each verb is a module with `configure(parser)` and `run(args)`."""

import argparse
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from linstereo_ros.faults import Fault

VERBS = {
    "node": "run the ROS 2 node",
    "demo": "play a real pair through the node, and save pictures and a bag",
    "infer": "match one pair of image files",
    "bag": "turn a recorded bag into depth, without ROS",
    "survey": "turn a video, frames or a bag into depth images, a depth video and a 3-D model",
    "evaluate": "score a model beside SGBM on data sets with ground truth",
    "benchmark": "time each back end beside SGBM",
    "doctor": "check the installation, and print a report to paste",
    "export": "write ONNX files and build TensorRT engines",
    "train": "train a model",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="linstereo", description="Learned stereo depth for ROS 2."
    )
    verbs = parser.add_subparsers(dest="verb", required=True, metavar="VERB")
    parsers = {v: verbs.add_parser(v, help=text, description=text) for v, text in VERBS.items()}
    verb = parser.parse_args(words[:1]).verb
    logging.basicConfig(format="%(message)s")
    logging.getLogger("linstereo_ros").setLevel(logging.INFO)  # such as what is being compiled
    try:
        module = import_module(f"{__name__}.{verb}")
        module.configure(parsers[verb])
        # ROS reads the node's arguments itself, and they may hold several --ros-args sections.
        ours = words[1:2] if "--ros-args" in words[1:2] and verb == "node" else words[1:]
        module.run(parsers[verb].parse_args(ours, argparse.Namespace(words=words[1:])))
    except ModuleNotFoundError as error:
        print(f"linstereo: {missing_module(error)}", file=sys.stderr)
        return 1
    except (Fault, OSError) as error:
        print(f"linstereo: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def missing_module(error: ModuleNotFoundError) -> Fault:
    name = (error.name or "").split(".")[0]
    if name == "rclpy" or name.endswith(("_msgs", "_interfaces")):
        cure = "Source a ROS 2 installation, or run `make demo` to install the ROS wheels"
    else:
        cure = "Activate the virtual environment that has it, or install it for this interpreter"
    return Fault("installation", f"{sys.executable} cannot import {name}", cure)
