"""`linstereo survey`"""

import math
from argparse import ArgumentParser, Namespace
from collections import Counter
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

from linstereo_ros.camera.depth import DepthFrame
from linstereo_ros.cli.bag import QUEUE_SIZE
from linstereo_ros.cli.options import add_settings, positive, read_settings, saying, stop_signal
from linstereo_ros.cli.recorded import add_topics, log, progress, say
from linstereo_ros.common.files import fresh, require_new
from linstereo_ros.faults import Fault, Level
from linstereo_ros.recordings.bag_files import is_bag
from linstereo_ros.recordings.bag_source import Bag
from linstereo_ros.recordings.depth_video import ColourScale
from linstereo_ros.recordings.folders import Folders, sides_in
from linstereo_ros.recordings.fusion import import_open3d
from linstereo_ros.recordings.model_builder import ModelBuilder, TfPoses, voxel_size_for
from linstereo_ros.recordings.source import Part, Source
from linstereo_ros.recordings.stream import Stream, with_flags
from linstereo_ros.recordings.survey import SurveyFolder, shown
from linstereo_ros.recordings.videos import Videos
from linstereo_ros.settings import PipelineSettings
from linstereo_ros.streams.fault_board import FaultBoard

FOR_TOPICS = ("depth_encoding", "use_color", "avoid_point_cloud_padding", "cloud_decimation")
METRIC = ("fuse", "rectify", "baseline", "min_range", "max_range")
FOR_BAGS = ("left", "right", "left_info", "right_info", "fixed_frame")
SAMPLES = 5  # pairs that choose the colour scale and the voxel size


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="SOURCE", help="a video, a folder of frames, or a bag")
    add("second", type=Path, metavar="RIGHT", nargs="?", help="the right video or folder")
    add("-o", "--output", type=Path, metavar="DIR", help="a new folder (default: survey_output)")
    add("--start", type=float, default=0.0, help="seconds from the beginning; for folders, frames")
    add("--end", type=float, default=math.inf, help="where to stop, likewise; it is left out")
    add("--every", type=positive(int), default=1, metavar="N", help="take every Nth pair")
    add("--offset", type=int, metavar="FRAMES", help="left frame n goes with right frame n + this")
    text = "the ends of the video's scale, in metres or pixels (default: fitted)"
    add("--color-range", type=positive(float), nargs=2, metavar=("LOW", "HIGH"), help=text)
    add("--fuse", action="store_true", help="also write fused.ply and trajectory.txt")
    text = "the model's detail (default: fitted)"
    add("--voxel-size", type=positive(float), metavar="METRES", help=text)
    text = "take the poses from the bag's TF, in this frame, such as odom (default: track)"
    add("--fixed-frame", default="", metavar="FRAME", help=text)
    add_topics(parser)
    add_settings(parser, PipelineSettings, without=FOR_TOPICS)


def run(args: Namespace) -> None:
    folder = args.output or fresh(Path("survey_output"))
    require_new(folder)
    if not args.fuse:
        _refuse(args, ("voxel_size", "fixed_frame"), "needs --fuse")
    if args.color_range and not args.color_range[0] < args.color_range[1]:
        raise Fault("bad setting", "--color-range must be a lower value and then a higher one")
    source, settings = _open(
        args, read_settings(args, PipelineSettings, {"queue_size": QUEUE_SIZE})
    )
    with source:
        metric = bool(source.has_cameras or settings.calibration or settings.left_calibration)
        if not metric:
            _refuse(args, METRIC, "needs a calibration", "Give --calibration, or the two files")
            settings = replace(settings, min_range=0.0, max_range=0.0)  # a profile's
        if args.fuse:
            import_open3d()
        layout = "" if settings.layout == "separate" else f", with both views {settings.layout}"
        print(f"Reading {source.name}{layout.replace('_', ' ')}", flush=True)
        if not metric:
            print("There is no calibration, so depth.mp4 shows disparity, and nothing is in metres")
        with saying("Loading the model"):
            from linstereo_ros.pipeline import Pipeline

            stream = Stream(Pipeline(settings), FaultBoard(log), topic=source.topic)
        _survey(args, source, stream, folder, metric)


def _refuse(args: Namespace, names: tuple[str, ...], why: str, cure: str = "") -> None:
    for name in names:
        if getattr(args, name, None):
            raise Fault("bad setting", f"--{name.replace('_', '-')} {why}", cure)


def _open(args: Namespace, settings: PipelineSettings) -> tuple[Source, PipelineSettings]:
    first, second, part = args.source, args.second, Part(args.start, args.end, args.every)
    for path in filter(None, (first, second)):
        if not path.exists():
            raise Fault("source", f"{path} does not exist")
    if second and (first.is_dir() != second.is_dir() or is_bag(first) or is_bag(second)):
        seen = f"{first} and {second} are not two videos, or two folders of frames"
        raise Fault("source", seen, "Give those, or one bag")
    if is_bag(first):
        _refuse(
            args, ("offset",), "is not for bags", "For stamps that differ, add --approximate-sync"
        )
        topics = (args.left, args.right), (args.left_info, args.right_info)
        return Bag(first, part, settings, *topics, bool(args.fixed_frame)), settings
    _refuse(args, FOR_BAGS, "is only for bags")
    one = settings.layout != "separate"
    if second and one:
        seen = f"The layout {settings.layout} takes one source with both views, but there are two"
        raise Fault("layout", seen, "Give one, or --layout separate")
    if not (second or one or (first.is_dir() and sides_in(first))):
        if "layout" in args:
            raise Fault("layout", "--layout separate needs a RIGHT video or folder too")
        one, settings = True, replace(settings, layout="side_by_side")
    if one and args.offset is not None:
        raise Fault("bad setting", "--offset needs two videos or folders")
    if first.is_dir():
        return Folders(first, second, part, args.offset, one), settings
    return Videos(first, second, part, args.offset or 0), settings


def _samples(source: Source, stream: Stream) -> list[DepthFrame]:
    """If none gives depth, and not for a bad image, the rest will not either."""
    frames, faults = [], []
    for shot in source.samples(SAMPLES):
        try:
            frames.append(stream.sample(shot)[1])
        except Fault as fault:
            if fault.cause != "bad image":
                faults.append(fault)
    if faults and not frames:
        raise with_flags(faults[0])
    return frames


def _survey(args: Namespace, source: Source, stream: Stream, path: Path, metric: bool) -> None:
    with saying("Matching a few pairs, to choose the scale"):
        samples = _samples(source, stream)
    scale = ColourScale.fitting([shown(frame, metric) for frame in samples], metric)
    if args.color_range:
        scale = replace(scale, low=args.color_range[0], high=args.color_range[1])
    folder, model = SurveyFolder(path, scale, source.rate / args.every), None
    tf = TfPoses(source.transforms, args.fixed_frame) if args.fixed_frame else None
    if args.fuse:
        model = ModelBuilder(path, voxel_size_for(samples, args.voxel_size), tf, log)
    del samples
    say(source.faults)
    said, shots = len(source.faults), source.shots()
    first = list(islice(shots, 1))  # finding it may take long, so Ctrl-C is not held back yet
    with stop_signal() as stop, model or ExitStack(), folder, progress(source.total) as bar:
        for shot in chain(first, shots):
            try:
                views, frame = stream.measure(shot)
            except Fault as fault:
                stream.lose(fault, shot.name)
            else:
                if tf and not folder.written:  # a wrong frame is refused before anything is made
                    source.transforms.pose(views.frame_id, args.fixed_frame, 0)
                folder.add(shot, views.left, frame)
                if model:
                    model.add(shot, views, frame)
            bar.update()
            if stop.is_set():
                break
    faults = [*map(with_flags, source.faults[said:]), *stream.faults.values(), *folder.faults()]
    faults += model.faults() if model and folder.written else []
    tally = stream.summary(Counter(), sound=not (faults or source.faults))
    notices = stream.notices if metric else ()
    print(*notices, f"{folder.written} pairs written to {path}{tally}", sep="\n")
    if model and model.triangles:
        print(model.summary())
    errors = [fault for fault in faults if fault.level == Level.ERROR]
    say(fault for fault in faults if stop.is_set() or fault not in errors[:1])
    if stop.is_set():
        raise KeyboardInterrupt
    if errors:
        raise errors[0]
    if not folder.written:
        length = source.length and f", which has {source.length}"
        raise Fault("source", f"No pair lies in the chosen part of {source.name}{length}")
