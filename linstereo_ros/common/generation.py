"""Which generation a weights file is of, without loading torch."""

import json
from contextlib import suppress
from pathlib import Path


def is_first_generation(model: str) -> bool:
    """False for the shipped model, and for a file that cannot be read: its loader says why."""
    with suppress(Exception):
        if model and (path := Path(model).expanduser()).is_file():
            from safetensors import safe_open  # the launch file's interpreter may lack it

            with safe_open(path, "np") as file:
                header = json.loads(file.metadata()["linstereo"])
            return header["architecture"].get("generation", 1) == 1
    return False
