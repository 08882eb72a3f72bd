"""`linstereo bag`"""

import shutil
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from linstereo_ros.cli.options import add_settings, given_settings, stop_signal
from linstereo_ros.common.files import require_new
from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.faults import Fault
from linstereo_ros.settings import PipelineSettings
from linstereo_ros.streams.fault_board import FaultBoard
from linstereo_ros.streams.messages import OUTPUTS
from linstereo_ros.streams.topics import find_topics

QUEUE_SIZE = 100  # a recorder may write one camera seconds after the other


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="IN", help="a bag's folder, or its .mcap or .db3 file")
    add("target", type=Path, metavar="OUT", help="a new folder")
    for side in ("left", "right"):
        add(f"--{side}", default="", metavar="TOPIC", help=f"the {side} images (default: found)")
        add(f"--{side}-info", default="", metavar="TOPIC", help="default: beside the images")
    add("--rectify", action="store_true", help="the images are raw: rectify them first")
    add(
        "--outputs",
        nargs="+",
        choices=OUTPUTS,
        default=list(OUTPUTS)[:4],
        help="default: the first four",
    )
    add_settings(parser, PipelineSettings)


def run(args: Namespace) -> None:
    from tqdm import tqdm

    from linstereo_ros.recordings.bag_reader import BagReader
    from linstereo_ros.recordings.bag_writer import BagWriter

    require_new(args.target)
    given = {"queue_size": QUEUE_SIZE} | given_settings(args, PipelineSettings)
    settings = from_mapping(PipelineSettings, given)
    with BagReader(args.source) as source:
        types = {topic: kind for topic, kind in source.types.items() if source.counts[topic]}
        if source.damage and not types:
            raise Fault("bag", f"{source.damage}, before its first message")
        named = (args.left, args.right), (args.left_info, args.right_info)
        topics = find_topics(types, *named, args.rectify, not settings.left_calibration)
        print(f"Reading {' and '.join(topics.images)}")

        from linstereo_ros.pipeline import Pipeline
        from linstereo_ros.recordings.bag_processor import (
            BagProcessor,  # loads torch, which takes seconds
        )

        board = FaultBoard(lambda level, text: tqdm.write(f"{level.name}: {text}", sys.stderr))
        outputs = list(dict.fromkeys(args.outputs))
        processor = BagProcessor(source, topics, Pipeline(settings), outputs, args.rectify, board)
        total = sum(source.counts[topic] for topic in processor.wanted)
        with stop_signal() as stop, BagWriter(args.target, source.is_mcap) as target:
            for record in tqdm(source.records(processor.wanted), total=total, unit="msg"):
                if stop.is_set():
                    break
                processor.add(record, target)
    print(f"{processor.summary()} to {args.target}")
    if stop.is_set():
        raise KeyboardInterrupt
    if source.damage:
        raise Fault("bag", source.damage, "The output holds every pair that could be read")
    if not processor.written:
        shutil.rmtree(args.target)  # it holds nothing new, and would block the next try
        raise next(iter(processor.pairer.faults()), Fault("bag", "No pair gave any depth"))
