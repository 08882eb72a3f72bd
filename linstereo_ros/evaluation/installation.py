"""What `linstereo doctor` checks. Each check gives lines for the report, and faults."""

import os
import platform
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from typing import Any, get_args

from linstereo_ros.faults import Fault, first_line, warning
from linstereo_ros.settings import Backend

PACKAGES = (
    "linstereo_ros", "torch", "numpy", "opencv-python-headless", "opencv-python", "onnx",
    "openvino", "onnxruntime", "tensorrt", "tensorrt-rtx", "rosbags", "av", "open3d", "open3d-cpu",
)  # fmt: skip
JETSON_RELEASE = Path("/etc/nv_tegra_release")
Findings = Iterator[str | Fault]


def _isolated(function: Any, *arguments: Any) -> Any:
    """In a process of its own, since a broken library may crash."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def versions() -> Findings:
    yield f"Python {platform.python_version()} ({sys.executable}) on {platform.platform()}"
    if JETSON_RELEASE.exists():
        yield f"Jetson: {JETSON_RELEASE.read_text().splitlines()[0]}"
    installed = {d.metadata["Name"]: d.version for d in reversed(list(metadata.distributions()))}
    names = {str(name).lower().replace("_", "-"): version for name, version in installed.items()}
    yield ", ".join(f"{p} {names[key]}" for p in PACKAGES if (key := p.replace("_", "-")) in names)


def _device() -> list[str | Fault]:
    import torch

    from linstereo_ros.evaluation.benchmarks.common import machine

    findings: list[str | Fault] = [machine()]
    torch.zeros(1).numpy()  # fails if torch was built for another NumPy
    if torch.cuda.is_available():
        free, total = torch.cuda.mem_get_info()
        findings.append(f"CUDA {torch.version.cuda}, {free / 1e9:.1f} of {total / 1e9:.1f} GB free")
    elif JETSON_RELEASE.exists() or Path("/proc/driver/nvidia/version").exists():
        seen = f"This computer has an NVIDIA GPU, but torch {torch.__version__} cannot use it"
        cure = "Install a CUDA build of torch; on a Jetson, NVIDIA's for your JetPack"
        findings.append(warning("back end", seen, cure))
    return findings


def device() -> Findings:
    try:
        yield from _isolated(_device)
    except Exception as error:
        cure = "Activate the virtual environment; if torch was built for NumPy 1, install 'numpy<2'"
        yield Fault("installation", f"torch or OpenCV does not work ({first_line(error)})", cure)


def _backend(name: str, size: tuple[int, int], options: dict[str, Any]) -> str:
    from linstereo_ros.backends.parity import layered_pair
    from linstereo_ros.matching.matcher import StereoMatcher

    matcher, times = StereoMatcher(backend=name, **options), []
    left, right, _ = layered_pair(size[1], size[0], matcher.settings.max_disparity)
    for _ in range(6):  # the first compiles, and checks the parity
        started = time.perf_counter()
        matcher(left, right)
        times.append(1e3 * (time.perf_counter() - started))
    parity = "the reference" if (name, matcher.device) == ("torch", "cpu") else "agrees with torch"
    label = f"{name} ({matcher.device}, {matcher.runner.precision})"
    return f"{label}: {parity}, {median(times[1:]):.0f} ms"


def backends(size: tuple[int, int], options: Mapping[str, Any]) -> Findings:
    from linstereo_ros.evaluation.benchmarks.matchers import installed_backends

    try:
        installed = _isolated(installed_backends, options)
    except Exception as error:
        yield Fault("back end", f"No back end can be loaded ({first_line(error)})", "See above")
        return
    if absent := [name for name in get_args(Backend)[1:] if name not in installed]:
        yield f"Not installed, or not for this device: {', '.join(absent)}"
    for name in installed:
        try:
            yield _isolated(_backend, name, size, dict(options))
        except Fault as fault:
            yield fault
        except Exception as error:
            cure = f"Reinstall {name}, or set another backend"
            yield Fault("back end", f"{name} failed ({first_line(error)})", cure)


def ros() -> Findings:
    from linstereo_ros.ros import dds

    if find_spec("rclpy") is None:
        cure = "Source a ROS 2 installation; only `node` and `demo` need it"
        yield warning("installation", f"{sys.executable} cannot import rclpy", cure)
    names = ("ROS_DISTRO", "RMW_IMPLEMENTATION", "ROS_DOMAIN_ID", "ROS_LOCALHOST_ONLY")
    yield ", ".join(f"{name}={os.environ.get(name, '')}" for name in names)
    environment = os.environ | dds.large_message_environment()
    profiles = {environment[name] for name in dds.PROFILE_VARIABLES if environment.get(name)}
    yield f"The node's DDS profile: {', '.join(sorted(profiles)) or 'none'}"
    if dds.SHARED_MEMORY.is_dir():
        usage = shutil.disk_usage(dds.SHARED_MEMORY)
        yield f"Shared memory: {usage.free >> 20} of {usage.total >> 20} MB free"
    yield from dds.shared_memory_faults()
