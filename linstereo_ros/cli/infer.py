"""`linstereo infer`"""

import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

import numpy as np

from linstereo_ros.camera.alignment import misalignment
from linstereo_ros.camera.depth import DepthFrame
from linstereo_ros.camera.geometry import pinhole
from linstereo_ros.cli.options import add_settings, given_settings
from linstereo_ros.common.files import fresh, require_new
from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.faults import Fault
from linstereo_ros.io import formats, pictures
from linstereo_ros.io.calibration import read_middlebury
from linstereo_ros.io.images import read_image
from linstereo_ros.settings import PipelineSettings

FOR_STREAMS = (
    "approximate_sync", "approximate_sync_tolerance_seconds", "queue_size", "frame_id",
    "depth_encoding", "use_color", "avoid_point_cloud_padding",
)  # fmt: skip
METRIC = ("baseline", "min_range", "max_range")


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("left", type=Path)
    add("right", type=Path)
    add("-o", "--output", type=Path, metavar="DIR", help="a new folder (default: infer_output)")
    add("--calibration", type=Path, help="a Middlebury calib.txt; for YAML see --left-calibration")
    add("--rectify", action="store_true", help="the images are raw: rectify them first")
    add_settings(parser, PipelineSettings, without=FOR_STREAMS)


def run(args: Namespace) -> None:
    folder = args.output or fresh(Path("infer_output"))
    require_new(folder)
    settings = from_mapping(PipelineSettings, given_settings(args, PipelineSettings))
    left, right = read_image(args.left), read_image(args.right)
    if args.calibration and settings.left_calibration:
        raise Fault(
            "bad setting", "--calibration and --left-calibration are both given", "Give one"
        )
    cameras = read_middlebury(args.calibration) if args.calibration else None
    calibrated = bool(cameras or settings.left_calibration)
    if not calibrated and (args.rectify or any(asdict(settings)[name] for name in METRIC)):
        seen = "--rectify, --baseline and the range limits need a calibration"
        raise Fault("bad setting", seen, "Give --calibration, or the two calibration files")

    from linstereo_ros.pipeline import Pipeline  # loads torch, which takes seconds

    pipeline, size = Pipeline(settings), (left.shape[1], left.shape[0])
    nominal = pinhole(size, 1, 0, 0), pinhole(size, 1, 0, 0, -1)  # good for disparity alone
    cameras = cameras or pipeline.calibration_files or nominal
    views = pipeline.prepare(left, right, cameras, "left", args.rectify)
    frame, result = pipeline.measure(views)
    for fault in views.faults + misalignment(views.left, views.right, views.rig.offset):
        print(f"{fault.level.name}: {fault}", file=sys.stderr)
    disparity = views.unshifted(result.disparity) - np.float32(views.rig.shift)
    known = np.where(np.isfinite(frame.measured), disparity, np.nan)
    formats.write_pfm(folder / "disparity.pfm", disparity)
    formats.write_png(folder / "disparity16.png", formats.fixed_point(known))
    formats.write_png(folder / "disparity.png", pictures.disparity_picture(known))
    formats.write_png(folder / "confidence.png", np.rint(255 * frame.confidence).astype(np.uint8))
    if calibrated:
        _write_metric(folder, frame, pictures.as_rgb(views.left))
        metres = frame.metres[np.isfinite(frame.metres)]
        print(f"Median depth {np.median(metres):.2f} m" if metres.size else "No depth was found")
    print(f"{frame.valid_share:.0%} of pixels are valid. Wrote {folder}")


def _write_metric(folder: Path, frame: DepthFrame, left: np.ndarray) -> None:
    step = frame.settings.cloud_decimation
    points, colours = frame.points(None)[..., :3], left[::step, ::step]
    formats.write_pfm(folder / "depth.pfm", frame.metres)
    formats.write_png(folder / "depth16.png", frame.millimetres)
    formats.write_png(folder / "depth.png", pictures.depth_picture(frame.metres))
    formats.write_png(folder / "cloud.png", pictures.cloud_picture(points, colours))
    formats.write_ply(folder / "cloud.ply", points, colours)
