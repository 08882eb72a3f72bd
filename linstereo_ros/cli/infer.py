"""`linstereo infer`"""

import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import replace
from pathlib import Path

import numpy as np

from linstereo_ros.camera.depth import DepthFrame
from linstereo_ros.camera.lengths import Length, Pixel, length_between
from linstereo_ros.camera.views import Views
from linstereo_ros.cli.options import add_settings, read_settings, saying
from linstereo_ros.common.files import fresh, require_new
from linstereo_ros.faults import Fault
from linstereo_ros.io import formats, pictures
from linstereo_ros.io.calibration import write_calibration
from linstereo_ros.io.images import read_image, read_pair_images
from linstereo_ros.settings import PipelineSettings

FOR_STREAMS = (
    "approximate_sync", "approximate_sync_tolerance_seconds", "queue_size", "frame_id",
    "depth_encoding", "use_color", "avoid_point_cloud_padding",
)  # fmt: skip
METRIC = ("baseline", "min_range", "max_range")


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("left", type=Path, help="the left image, or with --layout the frame with both views")
    add("right", type=Path, nargs="?")
    add("-o", "--output", type=Path, metavar="DIR", help="a new folder (default: infer_output)")
    text = "the distance between two pixels of the rectified left image; may be repeated"
    add("--measure", nargs=2, type=_pixel, action="append", metavar=("X1,Y1", "X2,Y2"), help=text)
    add_settings(parser, PipelineSettings, without=FOR_STREAMS)


def _pixel(text: str) -> Pixel:
    if not (match := re.fullmatch(r"\(? *(\d+\.?\d*) *, *(\d+\.?\d*) *\)?", text.strip())):
        raise ArgumentTypeError(f"{text!r} is not a pixel such as 320,240")
    return float(match[1]), float(match[2])


def run(args: Namespace) -> None:
    folder = args.output or fresh(Path("infer_output"))
    require_new(folder)
    settings = _settings(args)
    images = (
        read_pair_images(args.left, args.right) if args.right else (read_image(args.left), None)
    )
    with saying("Loading the model"):
        from linstereo_ros.pipeline import Pipeline

        pipeline = Pipeline(settings)
    compiling = "" if settings.backend == "torch" else "Compiling the network for this size. "
    with saying(f"{compiling}Matching the pair"):
        views = pipeline.prepare(images[0], images[1], frame_id="left")
        frame, result = pipeline.measure(views)
        faults = views.faults + pipeline.check(views)
    if pipeline.has_calibration:
        print(*views.notices, sep="\n")
    for fault in faults:
        print(f"{fault.level.name}: {fault}", file=sys.stderr)
    with saying("Writing the files"):
        disparity = views.unshifted(result.disparity) - np.float32(views.rig.shift)
        _write_disparity(folder, frame, disparity, views.unshifted(result.error))
        formats.write_png(folder / "left.png", views.left)
        if pipeline.has_calibration:
            _write_metric(folder, frame, views)
    if pipeline.has_calibration:
        metres = frame.metres[np.isfinite(frame.metres)]
        print(f"Median depth {np.median(metres):.2f} m" if metres.size else "No depth was found")
    print(f"{frame.valid_share:.0%} of pixels are valid. Wrote {folder}")
    if args.measure:
        _measure(folder, frame, views, args.measure)


def _settings(args: Namespace) -> PipelineSettings:
    # Compiling takes longer than it saves on one pair.
    settings = read_settings(args, PipelineSettings, {"backend": "torch"})
    if settings.calibration or settings.left_calibration:
        return settings
    if args.measure or settings.rectify or any(getattr(args, name, 0) for name in METRIC):
        seen = "--rectify, --measure, --baseline and the range limits need a calibration"
        raise Fault("bad setting", seen, "Give --calibration, or the two calibration files")
    return replace(settings, min_range=0.0, max_range=0.0)  # a profile's


def _write_disparity(folder: Path, frame: DepthFrame, dense: np.ndarray, error: np.ndarray) -> None:
    known = np.where(np.isfinite(frame.measured), dense, np.nan)
    formats.write_pfm(folder / "disparity.pfm", dense)
    formats.write_pfm(folder / "disparity_error.pfm", error)
    formats.write_png(folder / "disparity16.png", formats.fixed_point(known))
    formats.write_png(folder / "disparity.png", pictures.disparity_picture(known))
    formats.write_png(folder / "confidence.png", np.rint(255 * frame.confidence).astype(np.uint8))


def _write_metric(folder: Path, frame: DepthFrame, views: Views) -> None:
    step = frame.settings.cloud_decimation
    points, colours = frame.points(None)[..., :3], pictures.as_rgb(views.left)[::step, ::step]
    formats.write_pfm(folder / "depth.pfm", frame.metres)
    formats.write_pfm(folder / "depth_error.pfm", frame.error_metres)
    formats.write_png(folder / "depth16.png", frame.millimetres)
    formats.write_png(folder / "depth.png", pictures.depth_picture(frame.metres))
    formats.write_png(folder / "cloud.png", pictures.cloud_picture(points, colours))
    formats.write_ply(folder / "cloud.ply", points, colours)
    write_calibration(folder / "camera_info.yaml", frame.rig.camera, "depth")
    for side, camera in zip(("left", "right"), views.corrected_cameras(), strict=True):
        write_calibration(folder / f"{side}.yaml", camera, side)


def _measure(folder: Path, frame: DepthFrame, views: Views, wanted: list[list[Pixel]]) -> None:
    lengths: list[Length] = []
    refusals = []
    for first, second in wanted:
        try:
            lengths.append(length_between(frame, first, second))
            ends = (f"{x:g},{y:g}" for x, y in (first, second))
            print(f"Length from {' to '.join(ends)}: {lengths[-1]}")
        except Fault as fault:
            refusals.append(fault)
    if lengths:
        formats.write_png(folder / "measure.png", pictures.length_picture(views.left, lengths))
        print(f"The bar leaves out the calibration's own error. Drawn in {folder / 'measure.png'}")
    for refusal in refusals[:-1]:
        print(f"linstereo: {refusal}", file=sys.stderr)
    if refusals:
        raise refusals[-1]
