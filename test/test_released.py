"""Programs written against the released interface keep working, and imports run one way."""

import ast
import json
from dataclasses import asdict
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest
from released import arguments, flags

from linstereo_ros import moved
from linstereo_ros.settings import NodeSettings
from linstereo_ros.streams.messages import OUTPUTS

RELEASED = json.loads(Path("test/stored/released.json").read_text())
LAYERS = (
    "moved", "faults", "common", "settings", "camera", "io", "model", "backends", "matching",
    "pipeline", "streams", "recordings", "ros", "datasets", "training", "evaluation", "cli",
)  # fmt: skip


@pytest.mark.parametrize("path", RELEASED["modules"])
def test_a_released_module_keeps_its_names_and_arguments(path):
    module = import_module(path)
    for name, before in RELEASED["modules"][path].items():
        value = attrgetter(name)(module)
        if before:
            now = arguments(value)
            assert len(now) >= len(before), name
            assert all(new in (old, f"{old}=") for old, new in zip(before, now, strict=False)), name
            assert all(added.endswith("=") for added in now[len(before) :]), name


@pytest.mark.parametrize(("old", "new"), moved.MODULES.items())
def test_an_old_path_is_the_module_itself(old, new):
    module = import_module(f"linstereo_ros.{old}")
    assert module is import_module(f"linstereo_ros.{new}")
    assert module.__spec__.name == f"linstereo_ros.{new}"


def test_flags_parameters_and_topics_stay(first_model):
    for verb, before in RELEASED["flags"].items():
        assert set(before) <= set(flags(verb)), verb
    with_its_weights = asdict(NodeSettings(model=str(first_model))) | {"model": ""}
    assert RELEASED["parameters"].items() <= with_its_weights.items()
    assert list(RELEASED["topics"].items()) == list(OUTPUTS.items())[: len(RELEASED["topics"])]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_run_one_way_and_by_the_present_paths():
    for path in Path("linstereo_ros").rglob("*.py"):
        layer = path.parts[1].removesuffix(".py")
        for name in imports_of(path) if layer[0] != "_" else ():
            package, *parts = name.split(".")
            assert package != "rclpy" or layer == "ros", path
            if package == "linstereo_ros" and parts:
                assert not {parts[0], ".".join(parts[:2])} & set(moved.MODULES), (path, name)
                assert LAYERS.index(parts[0]) <= LAYERS.index(layer), (path, name)
