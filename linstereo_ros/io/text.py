"""Reading text and YAML that a user saved or typed."""

import re
from pathlib import Path
from typing import Any

import yaml

from linstereo_ros.faults import Fault

MAX_BYTES = 1 << 20
MAX_ALIASED = 100_000  # characters and entries that aliases may add to a file


class _Loader(yaml.SafeLoader):
    """Reads 2e-4 as a number, takes OpenCV's matrix tag, and refuses a name given twice.

    Nested aliases can stand for astronomically much, which merging or printing would spell out.
    """

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._spelt_out = self._aliased = 0
        self._sizes: dict[yaml.Node, int] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        is_alias, before = self.check_event(yaml.AliasEvent), self._spelt_out
        node: Any = super().compose_node(parent, index)
        if is_alias:
            size = self._sizes.get(node, MAX_ALIASED + 1)  # an unfinished node holds itself
            self._spelt_out += size
            self._aliased += size
            if self._aliased > MAX_ALIASED:
                raise ValueError(f"its aliases expand past the limit of {MAX_ALIASED} characters")
        else:
            self._spelt_out += 1 + (len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
            self._sizes[node] = self._spelt_out - before
        return node

    def construct_yaml_int(self, node: yaml.ScalarNode) -> int:
        if len(node.value) > 100:  # long ones take quadratic time, and cannot be printed
            raise ValueError(f"line {node.start_mark.line + 1} has a number of over 100 digits")
        return super().construct_yaml_int(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise ValueError(f"line {key.start_mark.line + 1} gives {key.value} again")
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), "-+.0123456789"
)
yaml.add_constructor("tag:yaml.org,2002:int", _Loader.construct_yaml_int, _Loader)
for _tag in ("opencv-matrix", "opencv-nd-matrix"):
    yaml.add_constructor(f"tag:yaml.org,2002:{_tag}", _Loader.construct_yaml_map, _Loader)
# PyYAML lets Python's own errors out for a value that does not suit its tag, such as !!bool 3.
_ERRORS = (
    yaml.YAMLError, ValueError, RecursionError,
    LookupError, AttributeError, TypeError, OverflowError,
)  # fmt: skip


def _read(path: Path, cause: str) -> bytes:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Fault(cause, f"Cannot read {path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise Fault(cause, f"{path} is larger than the limit of 1 MB")
    return content


def read_text(path: Path, cause: str) -> str:
    return _read(path, cause).decode("utf-8-sig", "replace")


def read_yaml(path: Path, cause: str) -> list[Any]:
    """The file's documents, without the empty ones."""
    content = _read(path, cause).replace(b"%YAML:1.0", b"#")  # OpenCV's invalid directive
    try:
        return [document for document in yaml.load_all(content, _Loader) if document is not None]
    except _ERRORS as error:
        reason = " ".join(str(error).replace('in "<byte string>", ', "at ").split())[:300]
        raise Fault(cause, f"{path} is not valid YAML: {reason}") from error
