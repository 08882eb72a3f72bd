"""Keeps a checked engine for each shape, and lets torch serve while one is being built."""

import logging
import threading
import time
from contextlib import nullcontext
from dataclasses import dataclass

import torch

from linstereo_ros.backends.builder import HALF_TYPES, Builder, Engine
from linstereo_ros.backends.choice import choose_runtime, fallback_for
from linstereo_ros.backends.memory import prompt_release, release_memory
from linstereo_ros.backends.program import Prediction, Request
from linstereo_ros.backends.runtime import Runtime
from linstereo_ros.backends.stage import Shape
from linstereo_ros.camera.remap import View
from linstereo_ros.faults import Fault, first_line, warning
from linstereo_ros.model import checkpoint
from linstereo_ros.model.architecture import aligned
from linstereo_ros.model.frame.quality import quality_of
from linstereo_ros.settings import MatcherSettings

KEPT_SHAPES = 2
RETRY_SECONDS = 30.0  # after a build fails, as for want of memory; four times more each time
_ONE_AT_A_TIME = threading.Lock()  # torch's exporter has global state
_log = logging.getLogger("linstereo_ros")


@dataclass
class _Slot:
    """One shape's best engine so far, and how the building of the chosen one stands."""

    engine: Engine
    next_try: float = 0.0  # infinite while building, and once built
    failures: int = 0
    refusal: str = ""
    done: bool = False


class Runner:
    def __init__(self, settings: MatcherSettings, background: bool) -> None:
        """Reads only the settings that cannot change while it runs."""
        self.background, self.max_disparity = background, settings.max_disparity
        self._may_fall_back, self._reduced = (
            settings.backend == "auto",
            settings.precision == "auto",
        )
        self.path = checkpoint.locate(settings.model)
        self.runtime = choose_runtime(settings)
        self.device = self.runtime.device
        self.network = checkpoint.load(self.path, settings.backbone_weights)[0].to(self.device)
        self.half = self.runtime.half if self._reduced else None
        if self.device.type == "cuda" and not self._reduced:
            torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        if settings.threads:
            torch.set_num_threads(settings.threads)
        self.serving = self.runtime.name  # what ran the last frame
        self.notices: list[Fault] = []  # why, if that is not the chosen runtime
        self._served_precision = ""
        self._builder = Builder(self.network, self.device)
        self._slots: dict[Shape, _Slot] = {}

    @property
    def precision(self) -> str:
        """Of what ran the last frame."""
        return self._served_precision or self._precision_of(self.runtime)

    def _precision_of(self, runtime: Runtime) -> str:
        """16 bits come first: they speed up every layer, and integers only the costly ones."""
        half = self.half if runtime is self.runtime else runtime.half
        if not self._reduced or half is None:
            return "int8" if self._reduced and runtime.int8 and self.network.ranges else "fp32"
        return next(name for name, kind in HALF_TYPES.items() if kind == half)

    def _fallback(self) -> Runtime | None:
        """None if it would only build the refused engine again."""
        other = fallback_for(self.runtime) if self._may_fall_back else None
        refused = self.runtime.name, self._precision_of(self.runtime)
        return other if other and (other.name, self._precision_of(other)) != refused else None

    def shape_for(self, size: tuple[int, ...], settings: MatcherSettings) -> Shape:
        padded = aligned(size[0]), aligned(size[1])
        return Shape(padded, self.max_disparity, quality_of(settings).scale)

    def __call__(self, left: View, right: View, request: Request) -> Prediction:
        return self._engine(self.shape_for(left.shape, request.settings)).program(
            left, right, request
        )

    def _engine(self, shape: Shape) -> Engine:
        slot = self._slots.get(shape) or _Slot(self._builder.eager(shape))
        others = [(key, kept) for key, kept in self._slots.items() if key != shape]
        self._slots = dict([*others, (shape, slot)][-KEPT_SHAPES:])
        label = f"The {self.runtime.name} engine for {shape.size[1]}x{shape.size[0]}"
        if time.monotonic() >= slot.next_try:
            self._start(shape, slot, label)
        done, engine, before = slot.done, slot.engine, self.notices
        if done:
            self.notices = []
        elif not slot.refusal:
            self.notices = [warning("engine", f"{label} is being built; torch serves meanwhile")]
        else:
            seen = f"{label} was refused ({slot.refusal})"
            cure = "Try precision fp32, a lower scale, or another backend"
            if not self._may_fall_back:
                raise Fault("back end", seen, cure)
            instead = f"{engine.backend} serves instead, in {engine.precision}"
            self.notices = [warning("back end", f"{seen}; {instead}", cure)]
            if not self.background and not before:
                _log.warning("%s", self.notices[0])
        if before and (self.serving, self._served_precision) != engine[1:]:
            release_memory()  # what served before
        self.serving, self._served_precision = engine[1:]
        return engine

    def _start(self, shape: Shape, slot: _Slot, label: str) -> None:
        slot.next_try = float("inf")
        if not any(map(self.runtime.compiles, slot.engine.program.stages)):
            slot.done = True
        elif self.background:
            arguments = shape, slot
            threading.Thread(None, self._build, "engine builder", arguments, daemon=True).start()
        else:
            _log.info("%s is being compiled and checked", label)
            self._build(shape, slot)

    def _build(self, shape: Shape, slot: _Slot) -> None:
        def attempt(runtime: Runtime) -> str:
            """Why it failed, if it did."""
            try:
                with _ONE_AT_A_TIME, prompt_release() if self.background else nullcontext():
                    if self._slots.get(shape) is slot:  # else the shape is no longer in use
                        slot.engine = self._builder.build(
                            shape, runtime, self._precision_of(runtime)
                        )
            except Exception as error:  # each runtime has its own exception types
                return first_line(error)
            return ""

        slot.refusal = attempt(self.runtime)
        slot.done = not slot.refusal
        if slot.refusal:
            if "backbone" not in slot.engine.program.graphs and (fallback := self._fallback()):
                attempt(fallback)
            slot.next_try = time.monotonic() + RETRY_SECONDS * 4**slot.failures
            slot.failures += 1
