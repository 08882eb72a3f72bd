"""`linstereo evaluate`"""

from argparse import ArgumentParser, Namespace
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import numpy as np
from tqdm import tqdm

from linstereo_ros.cli.options import add_settings, given_settings, positive
from linstereo_ros.common.files import require_new
from linstereo_ros.common.tables import table
from linstereo_ros.datasets.layouts import find_pairs
from linstereo_ros.datasets.pairs import LabelledPair
from linstereo_ros.evaluation import conditions, metrics, sgbm
from linstereo_ros.io.formats import write_png
from linstereo_ros.settings import MatcherSettings

if TYPE_CHECKING:
    from linstereo_ros.matching.matcher import StereoMatcher

Scores = dict[tuple[str, str], dict[str, float]]  # by the table's title and the matcher
ALL, OCCLUDED, KEPT = (
    "All pixels with ground truth",
    "Occluded pixels",
    "Pixels that the mask keeps",
)
OBSTACLES = "All pixels with ground truth, as a mapper gets them"
RANKED = f"Percentage over {metrics.BAD} px off, among the most confident pixels"


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folders", type=Path, nargs="+", metavar="FOLDER", help="a data set, as downloaded")
    add("--pictures", type=Path, metavar="DIR", help="a new folder for pictures of the errors")
    add("--scale", type=positive(float), default=1.0, help="resize images and ground truth first")
    add(
        "--limit",
        type=positive(int),
        metavar="N",
        help="score N pairs of each folder, evenly spread",
    )
    add("--water", action="store_true", help="put each pair under simulated, murky water")
    add(
        "--obstacle", choices=("rope", "net"), help="paint one before each pair, and score it alone"
    )
    add(
        "--without",
        choices=("updater4", "updater8", "updater16", "global"),
        help="switch off one stride's updater, or PALA's global term",
    )
    add_settings(parser, MatcherSettings)


def _matcher(args: Namespace) -> "StereoMatcher":
    """Loads torch, which takes seconds."""
    from linstereo_ros.evaluation.ablations import save_without
    from linstereo_ros.matching.matcher import StereoMatcher
    from linstereo_ros.model.checkpoint import locate

    options = given_settings(args, MatcherSettings)
    options.setdefault("backend", "torch")  # the others compile for each size
    if not args.without:
        return StereoMatcher(**options)
    with TemporaryDirectory() as folder:
        source, options["model"] = locate(options.get("model")), Path(folder, "ablated")
        save_without(args.without, source, options["model"], options.get("backbone_weights", ""))
        return StereoMatcher(**options)


def _score(matcher: "StereoMatcher", pair: LabelledPair, picture: Path | None) -> Scores:
    ours = matcher(pair.left, pair.right)
    found = {"SGBM": sgbm.at_its_best(pair.left, pair.right, matcher.settings.max_disparity)}
    found["LinStereo"] = ours.disparity, ours.valid
    everywhere = np.ones_like(ours.valid)
    occluded = ~(everywhere if pair.unoccluded is None else pair.unoccluded)
    scores: Scores = {}
    for name, (disparity, valid) in found.items():
        scores[ALL, name] = metrics.disparity_scores(pair, disparity, everywhere)
        scores[OCCLUDED, name] = metrics.disparity_scores(pair, disparity, occluded)
        scores[KEPT, name] = metrics.mask_scores(pair, disparity, valid)
        error = ours.error if name == "LinStereo" else None
        scores[OBSTACLES, name] = metrics.obstacle_scores(pair, disparity, valid, error)
    scores[RANKED, "LinStereo"] = metrics.ranking_scores(pair, ours.disparity, ours.confidence)
    if picture:
        write_png(picture, np.vstack([metrics.error_picture(pair, *f) for f in found.values()]))
    return scores


def _mean(values: list[float]) -> float:
    return float(np.nanmean(values)) if np.isfinite(values).any() else float("nan")


def run(args: Namespace) -> None:
    if args.pictures:
        require_new(args.pictures)
    sets = [(folder.resolve().name, find_pairs(folder)) for folder in args.folders]
    matcher = _matcher(args)
    tables: dict[str, list[dict[str, object]]] = defaultdict(list)
    for number, (name, entries) in enumerate(sets, 1):
        entries = [entry for entry in entries if entry.held_out] or entries
        entries = entries[:: max(len(entries) // (args.limit or len(entries)), 1)][: args.limit]
        scored, sizes = [], []
        for index, entry in enumerate(tqdm(entries, name, unit="pair")):
            pair = entry.load().resized(args.scale)
            if args.water:
                pair = conditions.under_water(pair)
            if args.obstacle:
                reach = matcher.settings.max_disparity
                pair = conditions.behind_obstacle(pair, args.obstacle, index, reach)
            picture = args.pictures and args.pictures / f"{number}-{name}" / f"{entry.name}.png"
            scored.append(_score(matcher, pair, picture))
            sizes.append(pair.disparity.shape[::-1])
        least, most = ("{}x{}".format(*pick(sizes, key=np.prod)) for pick in (min, max))
        tables["Data"].append(
            {"set": name, "pairs": len(entries), "smallest": least, "largest": most}
        )
        for (title, who), first in scored[0].items():
            means = {key: _mean([scores[title, who][key] for scores in scored]) for key in first}
            tables[title].append({"set": name, "matcher": who, **means})
    quality: str = matcher.settings.quality
    quality += f", T={matcher.settings.iterations}" * (quality == "balanced")
    quality += f", without {args.without}" * bool(args.without)
    print(f"Means over pairs, {quality}, {matcher.backend} ({matcher.device})")
    for title, rows in tables.items():
        print(f"\n{title}\n\n{table(rows)}")
