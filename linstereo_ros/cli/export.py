"""`linstereo export`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from linstereo_ros.cli.options import add_settings, given_settings, image_size, positive
from linstereo_ros.common.files import require_new, write_atomically
from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.faults import Fault
from linstereo_ros.settings import MatcherSettings

UNUSED = ("backend", "threads", "speckle_size", "speckle_range")


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, help="a new folder")
    add("--size", type=image_size, default=(640, 480), metavar="WxH", help="the working size")
    add("--engines", action="store_true", help="build TensorRT engines too, and cache them")
    add(
        "--focal-baseline",
        type=positive(float),
        metavar="PX_M",
        help="focal length in pixels times baseline in metres: adds the output `depth`",
    )
    add_settings(parser, MatcherSettings, without=UNUSED)


def run(args: Namespace) -> None:
    require_new(args.folder)
    settings = from_mapping(MatcherSettings, given_settings(args, MatcherSettings))

    from linstereo_ros.backends.devices import choose_device
    from linstereo_ros.backends.export import to_onnx, with_examples
    from linstereo_ros.backends.runtime import Job
    from linstereo_ros.backends.stage import Shape
    from linstereo_ros.backends.stages import stages_of
    from linstereo_ros.backends.tensorrt_runtime import TensorRt
    from linstereo_ros.backends.whole import Whole
    from linstereo_ros.model import checkpoint
    from linstereo_ros.model.architecture import aligned
    from linstereo_ros.model.frame.options import Geometry
    from linstereo_ros.model.frame.quality import quality_of

    def write(name: str, content: bytes) -> None:
        write_atomically(args.folder / name, content)
        print(f"Wrote {args.folder / name}")

    device, size = choose_device(settings.device), (aligned(args.size[1]), aligned(args.size[0]))
    try:
        tensorrt = TensorRt(device, 0) if args.engines else None
    except ImportError as error:
        raise Fault(
            "back end", "TensorRT is not installed", "Install it, or leave out --engines"
        ) from error
    network = checkpoint.load(checkpoint.locate(settings.model), settings.backbone_weights)[0].to(
        device
    )
    half = tensorrt.half if tensorrt and settings.precision == "auto" else None
    shape = Shape(size, settings.max_disparity, quality_of(settings).scale)
    stages = stages_of(network, shape, half)
    compact = network.architecture.backbone == "compact"
    weights = checkpoint.identity(network)
    for stage, inputs, outputs in with_examples(stages if compact else stages[:2], device):
        job = Job(stage, inputs, outputs, weights, rebuild=True)
        write(f"{stage.label}.onnx", job.onnx())
        if tensorrt:
            print(f"Building the engine for {stage.label}", flush=True)
            write(f"{stage.label}.engine", tensorrt.engine(job))
        if compact and stage is stages[0]:
            geometry = args.focal_baseline and Geometry(args.focal_baseline)
            whole = Whole(network, shape, args.size[::-1], settings, geometry)
            write("linstereo.onnx", to_onnx(whole, inputs[:2]))
    print(f"The inputs are uint8 RGB, 1x{size[0]}x{size[1]}x3")
