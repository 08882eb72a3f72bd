"""Released import paths that lead elsewhere. An old path gives the module itself, not a copy."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

PACKAGE = __name__.rpartition(".")[0]
MODULES = {
    "alignment": "camera.alignment",
    "benchmarks": "evaluation.benchmarks",
    "benchmarks.common": "evaluation.benchmarks.common",
    "benchmarks.matchers": "evaluation.benchmarks.matchers",
    "benchmarks.node": "evaluation.benchmarks.node",
    "benchmarks.updaters": "evaluation.benchmarks.updaters",
    "blanks": "matching.blanks",
    "contrast": "matching.contrast",
    "dds": "ros.dds",
    "depth": "camera.depth",
    "fault_board": "streams.fault_board",
    "files": "common.files",
    "filters": "matching.filters",
    "geometry": "camera.geometry",
    "io.bag_reader": "recordings.bag_reader",
    "io.bag_writer": "recordings.bag_writer",
    "io.messages": "streams.messages",
    "io.pairing": "streams.pairing",
    "io.topics": "streams.topics",
    "io.upstream": "streams.upstream",
    "matcher": "matching.matcher",
    "moments": "matching.moments",
    "motorcycle": "datasets.motorcycle",
    "offline": "recordings.bag_processor",
    "pictures": "io.pictures",
    "planes": "matching.planes",
    "records": "common.mappings",
    "rectification": "camera.rectification",
    "tables": "common.tables",
    "training.scenes.stage": "training.scenes.builder",
}
NAMES = {  # by old path: the names that a module had there, and their present ones
    "io.upstream": {"Seams": "Adapters", "installed_seams": "installed_adapters"},
    "records": {"Record": "Kind"},
    "training.scenes.stage": {"Stage": "SceneBuilder"},
}


class MovedModules:
    """A finder and loader for `sys.meta_path`."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        package, _, old = name.partition(".")
        return ModuleSpec(name, self) if package == PACKAGE and old in MODULES else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, placeholder: ModuleType) -> None:
        old = placeholder.__name__.partition(".")[2]
        module = import_module(f"{PACKAGE}.{MODULES[old]}")
        for before, now in NAMES.get(old, {}).items():
            setattr(module, before, getattr(module, now))
        sys.modules[placeholder.__name__] = module
