"""The node, with a wait in place of all that a GPU would do. It measures the host alone.

The first frame is really matched, and each later one gets a copy of that result.
"""

import signal
import sys
import threading
import time
from dataclasses import replace
from typing import Any

from linstereo_ros.backends.frame_input import FrameInput
from linstereo_ros.backends.program import Prediction, Request
from linstereo_ros.backends.runner import Runner
from linstereo_ros.camera.remap import View
from linstereo_ros.matching import matcher
from linstereo_ros.ros.main import spin

WAIT_SECONDS = 0.010


class StandIn(Runner):
    _first: tuple[Any, Prediction, FrameInput] | None = None

    def __call__(self, left: View, right: View, request: Request) -> Prediction:
        if self._first is None or self._first[0] != request:
            size = self.shape_for(left.shape, request.settings).size
            self._first = (
                request,
                super().__call__(left, right, request),
                FrameInput(size, self.device),
            )
        (_, found, upload), started = self._first, time.perf_counter()
        upload(left, right)
        time.sleep(WAIT_SECONDS)
        extras = {name: array.copy() for name, array in found.extras.items()}
        found = replace(
            found, disparity=found.disparity.copy(), levels=found.levels.copy(), extras=extras
        )
        return replace(found, stage_ms={"backbone": 1e3 * (time.perf_counter() - started)})


if __name__ == "__main__":
    matcher.Runner = StandIn  # type: ignore[misc]
    stop = threading.Event()
    signal.signal(signal.SIGINT, lambda *_: stop.set())
    spin(sys.argv[2:], stop)  # what follows the verb `node`
