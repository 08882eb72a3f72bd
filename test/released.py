"""Prints the interface of the package on the path, as JSON. stored/released.json is 965ab01's."""

import inspect
import json
import pkgutil
from argparse import ArgumentParser
from dataclasses import asdict
from enum import EnumMeta
from importlib import import_module

# Their helpers may change. Their modules and these names may not.
INTERNAL = ("model", "backends", "training", "blanks", "moments")
KEPT = ("Architecture", "Recipe", "Run", "Trainer", "Runner", "build", "load", "locate", "save")


def arguments(function):
    """Each argument's name, with `=` if it is optional. An enumeration's are Python's own."""
    if isinstance(function, EnumMeta):
        return []
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:
        return []
    return [p.name + "=" * (p.default is not p.empty or "VAR" in p.kind.name) for p in found]


def names(module):
    found = {}
    for name, value in vars(module).items():
        defined_here = getattr(value, "__module__", None) == module.__name__
        if name.startswith("_") or not (defined_here or name.isupper()):
            continue
        found[name] = arguments(value) if defined_here and callable(value) else []
        for part, member in vars(value).items() if defined_here and inspect.isclass(value) else ():
            if not part.startswith("_") or part == "__call__":
                found[f"{name}.{part}"] = arguments(member) if inspect.isfunction(member) else []
    return found


def flags(verb):
    parser = ArgumentParser()
    import_module(f"linstereo_ros.cli.{verb}").configure(parser)
    return sorted(flag for action in parser._actions for flag in action.option_strings)


def interface():
    package, modules = import_module("linstereo_ros"), {}
    for entry in pkgutil.walk_packages(package.__path__, "linstereo_ros."):
        if not entry.name.endswith(("__main__", "openvino_graph")):
            found = names(import_module(entry.name))
            if entry.name.split(".")[1] in INTERNAL:
                found = {name: found[name] for name in KEPT if name in found}
            modules[entry.name] = found
    return {
        "modules": modules,
        "flags": {verb: flags(verb) for verb in import_module("linstereo_ros.cli").VERBS},
        "parameters": asdict(import_module("linstereo_ros.settings").NodeSettings()),
        "topics": import_module("linstereo_ros.io.messages").OUTPUTS,
    }


if __name__ == "__main__":
    print(json.dumps(interface()).replace("}, ", "},\n"))
