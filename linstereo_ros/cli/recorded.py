"""What `bag` and `survey` share: flags for topics, progress, and the closing words."""

import sys
from argparse import ArgumentParser
from collections.abc import Iterable
from typing import Any

from linstereo_ros.faults import Fault, Level


def add_topics(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("a bag's topics").add_argument
    for side in ("left", "right"):
        add(f"--{side}", default="", metavar="TOPIC", help=f"the {side} images (default: found)")
        add(f"--{side}-info", default="", metavar="TOPIC", help="default: beside the images")


def log(level: Level, text: str) -> None:
    from tqdm import tqdm

    tqdm.write(f"{level.name}: {text}", sys.stderr)


def progress(total: int | None) -> Any:
    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else 10  # seconds
    return tqdm(total=total, unit="pair", smoothing=0.1, mininterval=interval)


def say(faults: Iterable[Fault]) -> None:
    for fault in faults:
        print(f"{fault.level.name}: {fault}", flush=True)
