"""The node's parameter files, read without ROS."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from linstereo_ros.common.files import shipped
from linstereo_ros.faults import Fault
from linstereo_ros.io.text import read_yaml
from linstereo_ros.settings import BLOCK_MATCHER_PARAMETERS, NodeSettings

PROFILES = ("stereo", "underwater", "ground")
NODE = "linstereo"
PARAMETERS = "ros__parameters"


def _sections(tree: object, name: str = "", depth: int = 8) -> Iterator[tuple[str, Any]]:
    """Each node's full name and parameters. A namespace may be written as nested keys."""
    for key, value in tree.items() if isinstance(tree, Mapping) and depth else ():
        if key == PARAMETERS:
            yield name, value or {}
        else:
            yield from _sections(value, f"{name}/{str(key).strip('/')}", depth - 1)


def read_parameters(name: str) -> dict[str, Any]:
    """Our parameters in a file or a profile. The node's own section overrides a wildcard's."""
    path = shipped(f"config/{name}.yaml") if name in PROFILES else Path(name).expanduser()
    sections = [found for tree in read_yaml(path, "bad setting") for found in _sections(tree)]
    general = [(node, values) for node, values in sections if node.endswith(("/*", "/**"))]
    own = [(node, values) for node, values in sections if node.endswith(f"/{NODE}")]
    if not general + own:
        others = ", ".join(node for node, _ in sections)
        seen = f"{path} has no {PARAMETERS} for {NODE}" + (f", only for {others}" if others else "")
        raise Fault("bad setting", seen, f"Put them under /** or {NODE}, and then {PARAMETERS}")
    for group in (general, own):
        if len(placed := {node for node, _ in group if node.strip("/*") not in ("", NODE)}) > 1:
            seen = f"{path} has parameters for several cameras: {', '.join(sorted(placed))}"
            raise Fault("bad setting", seen, "Give a file with one")
    given: dict[Any, Any] = {}
    for node, values in general + own:
        if not isinstance(values, Mapping):
            raise Fault(
                "bad setting", f"{PARAMETERS} of {node} in {path} must be names with values"
            )
        given |= values
    known = [entry.name for entry in fields(NodeSettings)]
    for key in given:
        if key not in (*known, *BLOCK_MATCHER_PARAMETERS):
            for similar in get_close_matches(str(key), known, 1, 0.8):
                text = (
                    f"There is no parameter {key}, which {path} gives. Is it meant to be {similar}?"
                )
                print(f"WARN: {text}", file=sys.stderr)
    return {key: value for key, value in given.items() if key in known}
