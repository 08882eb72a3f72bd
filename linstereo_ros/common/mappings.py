"""Builds a frozen dataclass from values that a user wrote, checking every name and type."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, is_dataclass
from difflib import get_close_matches
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from linstereo_ros.faults import Fault

Kind = TypeVar("Kind")
_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


def from_mapping(kind: type[Kind], values: object) -> Kind:
    if not isinstance(values, Mapping):
        raise Fault("bad setting", f"Expected names with values, not {values!r:.60}")
    hints = {name: hint for name, hint in get_type_hints(kind).items() if hint is not KW_ONLY}
    for name in values:
        if name not in hints:
            similar = get_close_matches(str(name), hints, 1)
            cure = f"Use {similar[0]}" if similar else f"The names are {', '.join(hints)}"
            raise Fault("bad setting", f"There is no setting named {name!r}", cure)
    return kind(**{name: _checked(name, hints[name], value) for name, value in values.items()})


def _checked(name: str, hint: Any, value: Any) -> Any:
    if isinstance(hint, type) and is_dataclass(hint):
        return value if isinstance(value, hint) else from_mapping(hint, value)
    if get_origin(hint) is Literal:
        if any(type(value) is type(choice) and value == choice for choice in get_args(hint)):
            return value
        expected = "one of " + ", ".join(map(str, get_args(hint)))
    elif get_origin(hint) is tuple:
        if isinstance(value, list | tuple):
            return tuple(_checked(name, get_args(hint)[0], item) for item in value)
        expected = "a list"
    elif type(value) is hint or (hint is float and type(value) is int):
        return hint(value)
    else:
        expected = _KINDS[hint]
    raise Fault("bad setting", f"{name} must be {expected}, not {value!r:.60}")
