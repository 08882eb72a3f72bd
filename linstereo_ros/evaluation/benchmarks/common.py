"""What the benchmarks share."""

import platform
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

Row = dict[str, object]


def scene(size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """A generated pair with edges and occlusions, since SGBM's time depends a little on them."""
    from linstereo_ros.training.scenes.render import render

    return render(np.random.default_rng(3), size[1], size[0], min(size[0] / 10, 150)).images


def spread(ms: Sequence[float]) -> Row:
    return {"median ms": float(np.median(ms)), "p95 ms": float(np.percentile(ms, 95))}


def megabytes(process: int | str, field: str) -> float:
    """VmRSS, or its peak VmHWM."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(rf"{field}:\s+(\d+)", status)[0]) * 1024 / 1e6


def machine() -> str:
    import cv2
    import torch

    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    parts = [names[0] if names else platform.machine(), f"{torch.get_num_threads()} threads"]
    parts.append(torch.backends.cpu.get_cpu_capability())
    parts += [torch.cuda.get_device_name()] if torch.cuda.is_available() else []
    return ", ".join([*parts, f"torch {torch.__version__}", f"OpenCV {cv2.__version__}"])
