"""What the verbs share: the settings as flags, and stopping on a signal."""

import re
import signal
import sys
import threading
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from typing import Any, TypeVar, get_args

from linstereo_ros.cli.parameter_file import read_parameters
from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.settings import MatcherSettings, PipelineSettings, check_size

Settings = TypeVar("Settings", bound=MatcherSettings)
CALIBRATIONS = {"calibration", "left_calibration", "right_calibration"}


def add_settings(
    parser: ArgumentParser, kind: type[MatcherSettings], without: Collection[str] = ()
) -> None:
    group = parser.add_argument_group("settings")
    if issubclass(kind, PipelineSettings):
        text = "The node's parameter file, or the profile underwater or ground. Flags override it."
        group.add_argument("--params-file", metavar="FILE", help=text)
    for entry in fields(kind):
        if entry.name in without:
            continue
        how: dict[str, Any] = {"type": type(entry.default), "choices": get_args(entry.type) or None}
        if entry.type is bool:
            how = {"action": BooleanOptionalAction}
        text = entry.metadata["text"] + (f" Default: {entry.default}." if entry.default else "")
        group.add_argument("--" + entry.name.replace("_", "-"), default=SUPPRESS, help=text, **how)


def given_settings(args: Namespace, kind: type[MatcherSettings]) -> dict[str, Any]:
    return {entry.name: getattr(args, entry.name) for entry in fields(kind) if entry.name in args}


def read_settings(
    args: Namespace, kind: type[Settings], defaults: Mapping[str, Any] | None = None
) -> Settings:
    """The verb's own defaults, then `--params-file`, then the flags."""
    flags = given_settings(args, kind)
    stored = read_parameters(args.params_file) if getattr(args, "params_file", None) else {}
    # A copy of config/stereo.yaml restates every default, which chooses nothing.
    chosen = {e.name: stored[e.name] for e in fields(kind) if e.name in stored}
    for entry in fields(kind):
        if entry.name in (defaults or {}) and chosen.get(entry.name) == entry.default:
            del chosen[entry.name]
    if "calibration" in flags or flags.keys() >= CALIBRATIONS - {"calibration"}:
        chosen = {name: value for name, value in chosen.items() if name not in CALIBRATIONS}
    return from_mapping(kind, {**(defaults or {}), **chosen, **flags})


def image_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+) ?[xX\u00d7] ?(\d+)", text.strip())):
        raise ArgumentTypeError(f"{text!r} is not a size such as 640x480")
    check_size(int(match[1]), int(match[2]), "image")
    return int(match[1]), int(match[2])


def positive(kind: type[int] | type[float]) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < float("inf"):
            raise ArgumentTypeError(f"{text} is not a positive number")
        return value

    return number


@contextmanager
def saying(text: str, after: float = 1.5) -> Iterator[None]:
    """Says what is going on, if it lasts long enough for someone to wonder."""
    timer = threading.Timer(after, lambda: print(f"{text}...", file=sys.stderr, flush=True))
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


@contextmanager
def stop_signal() -> Iterator[threading.Event]:
    """Set by SIGINT or SIGTERM, so that work ends between frames and files are closed."""
    stop = threading.Event()
    handlers = {n: signal.signal(n, lambda *_: stop.set()) for n in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
