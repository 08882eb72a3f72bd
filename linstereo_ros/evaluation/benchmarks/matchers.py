"""The back ends and SGBM take turns, frame by frame, each in its own process and memory."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import cache
from multiprocessing import get_context
from typing import Any

import numpy as np

from linstereo_ros.evaluation import sgbm
from linstereo_ros.evaluation.benchmarks.common import Row, megabytes, scene, spread
from linstereo_ros.faults import Fault
from linstereo_ros.settings import MatcherSettings

WARM_UP_FRAMES = 2
SETTLE_SECONDS = 0.03  # the last contender's threads spin for a while after its frame
Options = tuple[tuple[str, Any], ...]


def installed_backends(options: Mapping[str, Any]) -> list[str]:
    from linstereo_ros.backends.choice import RUNTIMES, choose_runtime

    found = []
    for name in RUNTIMES:
        try:
            found.append(choose_runtime(MatcherSettings(**{**options, "backend": name})).name)
        except Fault:
            continue
    return found or [choose_runtime(MatcherSettings(**options)).name]


@cache
def _matcher(backend: str, options: Options) -> Any:
    from linstereo_ros.matching.matcher import StereoMatcher

    return StereoMatcher(backend=backend, **dict(options))


def _frame(
    backend: str, iterations: int, options: Options, pair: tuple[np.ndarray, np.ndarray]
) -> tuple[float, dict[str, Any]]:
    """Runs in the contender's process. Gives the time in ms, and the details."""
    if backend == "SGBM":
        started = time.perf_counter()
        sgbm.as_in_ros(*pair, MatcherSettings(**dict(options)).max_disparity)
        return 1e3 * (time.perf_counter() - started), {"peak MB": megabytes("self", "VmHWM")}
    import torch

    matcher = _matcher(backend, options)
    settings = replace(matcher.settings, iterations=iterations)
    started = time.perf_counter()
    details = matcher(*pair, settings).stage_ms
    ms = 1e3 * (time.perf_counter() - started)
    details |= {"peak MB": megabytes("self", "VmHWM"), "precision": matcher.runner.precision}
    if matcher.runner.device.type == "cuda":
        details["torch GPU MB"] = torch.cuda.max_memory_allocated(matcher.runner.device) / 1e6
    return ms, details


def time_matchers(
    size: tuple[int, int],
    backends: Sequence[str],
    iterations: Sequence[int],
    frames: int,
    options: Mapping[str, Any],
) -> Iterator[Row]:
    pair, fixed = scene(size), tuple(options.items())
    turns = [("SGBM", 0), *((backend, t) for backend in backends for t in iterations)]
    results = defaultdict(list)
    with ExitStack() as stack:
        pools = {
            name: stack.enter_context(ProcessPoolExecutor(1, get_context("spawn")))
            for name in ("SGBM", *backends)
        }
        for _ in range(WARM_UP_FRAMES + frames):
            for name, t in turns:
                results[name, t].append(pools[name].submit(_frame, name, t, fixed, pair).result())
                time.sleep(SETTLE_SECONDS)
    times = {turn: [ms for ms, _ in results[turn][WARM_UP_FRAMES:]] for turn in turns}
    for name, t in turns:
        details = [entry for _, entry in results[name, t][WARM_UP_FRAMES:]]
        label = f"{name} {details[-1].pop('precision', '')}".strip()
        row = {
            "size": f"{size[0]}x{size[1]}",
            "matcher": label,
            "T": t or "-",
            **spread(times[name, t]),
        }
        row["/ SGBM"] = float(np.median(times[name, t]) / np.median(times["SGBM", 0]))
        yield row | {key: float(np.median([d[key] for d in details])) for key in details[-1]}
