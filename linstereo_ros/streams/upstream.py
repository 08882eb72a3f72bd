"""Chooses message_filters, cv_bridge and sensor_msgs_py where they work, and else our own code.

Each adapter does one small thing. All checks and conversions are shared, on the far side of it.
"""

import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

import numpy as np

from linstereo_ros.io.images import ToRows, to_rows
from linstereo_ros.streams.messages import Make, ToCloud, point_field, to_cloud
from linstereo_ros.streams.pairing import Frame, StampQueues, Synchroniser


class MessageFilters:
    def __init__(self, queue_size: int, approximate: bool) -> None:
        filters = import_module("message_filters")
        self._inputs = [filters.SimpleFilter(), filters.SimpleFilter()]
        if approximate:
            self._sync = filters.ApproximateTimeSynchronizer(self._inputs, queue_size, 0.0)
        else:
            self._sync = filters.TimeSynchronizer(self._inputs, queue_size)
        self._duration: Any = type(getattr(self._sync, "slop", None))
        self._matched: list[Any] = []
        found = self._matched  # the callback holds the library's lock, so it must not raise
        self._sync.registerCallback(lambda *pair: found.append(pair))

    def add(self, side: int, frame: Frame, tolerance: int) -> Frame | None:
        if hasattr(self._sync, "slop"):
            self._sync.slop = self._duration(nanoseconds=tolerance + 1)
        self._inputs[side].signalMessage(SimpleNamespace(header=frame.message.header, frame=frame))
        return self._matched.pop()[1 - side].frame if self._matched else None


@cache
def _bridge() -> Any:
    return import_module("cv_bridge").CvBridge()


def bridge_rows(data: Any, height: int, length: int, step: int) -> np.ndarray:
    """As plain bytes: cv_bridge misreads a step that is no multiple of the pixel's size."""
    shape = {"height": height, "width": length, "step": step}
    return _bridge().imgmsg_to_cv2(
        SimpleNamespace(data=data, encoding="8UC1", is_bigendian=0, **shape)
    )


def library_cloud(make: Make, header: Any, words: np.ndarray) -> Any:
    """A field for every word, since Humble's create_cloud cannot pad."""
    fields = [point_field(make, f"word{word}", word) for word in range(words.shape[1])]
    points = words.view([(field.name, "<f4") for field in fields])[:, 0]
    return import_module("sensor_msgs_py.point_cloud2").create_cloud(header, fields, points)


@dataclass(frozen=True)
class Adapters:
    synchroniser: Callable[[int, bool], Synchroniser] = StampQueues
    rows: ToRows = to_rows
    cloud: ToCloud = to_cloud
    libraries: tuple[str, ...] = ()


def _bridge_works() -> bool:
    """Beside NumPy 2 or OpenCV 5 it can raise or crash, so another process tries it first."""
    trial = f"import {__name__} as u; assert u.bridge_rows(b'abcd', 2, 1, 2).tobytes() == b'ac'"
    return subprocess.run([sys.executable, "-c", trial], capture_output=True).returncode == 0


@cache
def installed_adapters() -> Adapters:
    offers: dict[str, dict[str, Any]] = {
        "message_filters": {"synchroniser": MessageFilters},
        "cv_bridge": {"rows": bridge_rows},
        "sensor_msgs_py": {"cloud": library_cloud},
    }
    names = [
        name for name in offers if find_spec(name) and (name != "cv_bridge" or _bridge_works())
    ]
    chosen = {role: code for name in names for role, code in offers[name].items()}
    return Adapters(libraries=tuple(names), **chosen)
