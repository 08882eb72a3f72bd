"""`linstereo bag`"""

import shutil
from argparse import ArgumentParser, Namespace
from pathlib import Path

from linstereo_ros.cli.options import add_settings, read_settings, stop_signal
from linstereo_ros.cli.recorded import add_topics, log, progress, say
from linstereo_ros.common.files import require_new
from linstereo_ros.faults import Fault, Level
from linstereo_ros.settings import PipelineSettings
from linstereo_ros.streams.fault_board import FaultBoard
from linstereo_ros.streams.messages import OUTPUTS

QUEUE_SIZE = 100  # a recorder may write one camera seconds after the other


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="IN", help="a bag's folder, or its .mcap, .db3 or .bag file")
    add("target", type=Path, metavar="OUT", help="a new folder")
    add(
        "--outputs",
        nargs="+",
        choices=OUTPUTS,
        default=list(OUTPUTS)[:4],
        help="default: the first four",
    )
    add_topics(parser)
    add_settings(parser, PipelineSettings)


def run(args: Namespace) -> None:
    from linstereo_ros.recordings.bag_pairs import topics_in
    from linstereo_ros.recordings.bag_reader import BagReader
    from linstereo_ros.recordings.bag_writer import BagWriter

    require_new(args.target)
    settings = read_settings(args, PipelineSettings, {"queue_size": QUEUE_SIZE})
    with BagReader(args.source) as source:
        named = (args.left, args.right), (args.left_info, args.right_info)
        files = bool(settings.calibration or settings.left_calibration)
        topics = topics_in(source, settings, *named, need_infos=not files)
        images = list(filter(None, topics.images))
        print(f"Reading {' and '.join(images)}", flush=True)

        from linstereo_ros.pipeline import Pipeline  # loads torch, which takes seconds
        from linstereo_ros.recordings.bag_processor import BagProcessor

        outputs, board = list(dict.fromkeys(args.outputs)), FaultBoard(log)
        processor = BagProcessor(source, topics, Pipeline(settings), outputs, False, board)
        total = min(source.counts[topic] for topic in images)
        with (
            stop_signal() as stop,
            BagWriter(args.target, source.is_mcap) as target,
            progress(total) as bar,
        ):
            for record in source.records(processor.wanted):
                if stop.is_set():
                    break
                processor.add(record, target)
                bar.update(processor.pairs.pairs - bar.n)
    advice = processor.advice()
    print(*processor.stream.notices, f"{processor.summary()} to {args.target}", sep="\n")
    say(advice)
    if stop.is_set():
        raise KeyboardInterrupt
    if not processor.written:
        shutil.rmtree(args.target)  # it holds nothing new, and would block the next try
    if source.damage:
        kept = "The output holds every pair that could be read" if processor.written else ""
        raise Fault("bag", source.damage, kept)
    if 2 * processor.written < total:
        seen = f"Only {processor.written} of {total} pairs gave depth"
        why = next((fault for fault in advice if fault.level == Level.ERROR), None)
        raise Fault(why.cause, f"{seen}. {why.seen}", why.cure) if why else Fault("bag", seen)
