"""A run's files: the trainer's whole state, the averaged weights, and the validation log."""

import json
import shutil
from pathlib import Path
from typing import Any

from torch import Tensor

from linstereo_ros.common.files import require_new
from linstereo_ros.faults import Fault
from linstereo_ros.model import checkpoint

STATE, MODEL, LOG = "state.safetensors", "model.safetensors", "validation.jsonl"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.state, self.model = path, path / STATE, path / MODEL

    def claim(self) -> None:
        """Removes what a kill during a save left. Without a state, nothing else may be here."""
        for entry in self.path.glob("tmp????????"):
            if entry.is_dir() and {file.name for file in entry.iterdir()} <= {STATE, MODEL}:
                shutil.rmtree(entry)
        if not self.state.exists():
            require_new(self.path)

    def write_state(self, tensors: dict[str, Tensor], header: dict[str, object]) -> None:
        checkpoint.write_tensors(self.state, tensors, header | {"sha256": _digest(tensors, header)})

    def read_state(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        cure = f"Go on in a new folder, with --start-from {self.model}"
        try:
            tensors, header = checkpoint.read_tensors(self.state)
        except Fault as fault:
            raise Fault(fault.cause, fault.seen, cure) from fault
        if header["format_version"] >= 3:
            intact = header.get("sha256") == _digest(tensors, header)
        else:  # it has no checksum, but a disk's damage comes in blocks of zeros
            intact = not any(
                bytes(1024) in tensor.numpy().tobytes()
                for name, tensor in tensors.items()
                if not name.startswith(("momentum.", "variance."))
            )
        if not intact or not is_position(header, "earlier_steps", "first_step"):
            raise Fault("weights", f"The run's state {self.state} is damaged", cure)
        return tensors, header

    def holds_model(self, steps: int, with_ranges: bool) -> bool:
        """Whether the weights file is whole and as new as this."""
        try:
            header = checkpoint.read_tensors(self.model)[1]
        except Fault:
            return False
        return header.get("steps") == steps and ("ranges" in header or not with_ranges)

    def log(self, entry: dict[str, object]) -> None:
        with (self.path / LOG).open("a") as file:
            print(json.dumps(entry), file=file)


def is_position(entry: Any, *counts: str) -> bool:
    """Whether it gives a run's step and recipe. The other counts are 0 if they are left out."""
    if not (isinstance(entry, dict) and isinstance(entry.get("recipe"), dict)):
        return False
    numbers = [entry.get("step"), *(entry.get(name, 0) for name in counts)]
    return "data" in entry["recipe"] and all(type(n) is int and n >= 0 for n in numbers)


def _digest(tensors: dict[str, Tensor], header: dict[str, Any]) -> str:
    return f"{checkpoint.digest(tensors)} at step {header.get('step')}"
