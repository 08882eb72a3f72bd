"""`linstereo train`"""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from linstereo_ros.cli.options import positive
from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.io.text import read_yaml


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, help="receives model.safetensors; a run found here is resumed")
    add("--config", type=Path, help="a recipe in YAML, such as config/second.yaml")
    add("--data", type=Path, nargs="+", default=[], help="data sets (default: generated scenes)")
    add("--start-from", metavar="MODEL", help="weights to go on from, or `shipped`")
    add("--backbone-weights", default="", metavar="DIR", help="DA3's weights, for offline use")
    add("--steps", type=int, help="overrides the recipe")
    add("--seed", type=int, help="overrides the recipe")
    add("--stop-at", type=int, metavar="STEP", help="end this stage early; run again to go on")
    add("--device", help="cpu or cuda (default: cuda if there is one)")
    add("--accumulate", type=int, default=1, metavar="N", help="split each batch into N passes")
    add(
        "--workers", type=int, help="processes that prepare batches (default: with a GPU, 1 a core)"
    )
    add("--validate-every", type=positive(int), default=250, metavar="N", help="steps; default 250")
    add("--mixed-precision", action="store_true", help="compute in bf16")


def _inherited(folder: Path, start: Path) -> dict[str, object]:
    """What `start` says of its network and loss. `shipped` may have changed since a run began."""
    from linstereo_ros.model.checkpoint import read_tensors
    from linstereo_ros.training.run_folder import RunFolder, is_position

    if RunFolder(folder).state.exists():
        known = RunFolder(folder).read_state()[1]["recipe"]
    else:
        header = read_tensors(start)[1]
        known = (header["run"]["recipe"] if is_position(header.get("run")) else {}) | header
    return {name: known[name] for name in ("architecture", "loss_weights") if name in known}


def run(args: Namespace) -> None:
    from linstereo_ros.backends.devices import choose_device
    from linstereo_ros.model.checkpoint import locate
    from linstereo_ros.training.batches import default_workers
    from linstereo_ros.training.loop import Run, Trainer
    from linstereo_ros.training.recipe import Recipe

    documents = read_yaml(args.config, "bad setting") if args.config else []
    stated = documents[0] if documents else {}
    recipe = from_mapping(Recipe, stated)
    overrides = {n: getattr(args, n) for n in ("steps", "seed") if getattr(args, n) is not None}
    start = args.start_from and locate(None if args.start_from == "shipped" else args.start_from)
    if start:
        recipe = from_mapping(Recipe, _inherited(args.folder, start) | stated)
    device = choose_device(args.device)
    where = Run(
        args.folder,
        start,
        tuple(args.data),
        str(device),
        max(args.accumulate, 1),
        default_workers(device) if args.workers is None else max(args.workers, 0),
        args.mixed_precision,
        args.stop_at,
        args.backbone_weights,
        args.validate_every,
    )
    Trainer(replace(recipe, **overrides), where).train()
