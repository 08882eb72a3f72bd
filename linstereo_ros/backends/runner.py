"""Keeps a checked program for each image size, and lets torch serve while one is being built."""

import copy
import logging
import threading
from concurrent.futures import Future
from contextlib import nullcontext

import numpy as np
import torch

from linstereo_ros.backends.choice import choose_runtime
from linstereo_ros.backends.export import with_examples
from linstereo_ros.backends.memory import prompt_release, release_memory
from linstereo_ros.backends.parity import check_parity, trial
from linstereo_ros.backends.program import Prediction, Program
from linstereo_ros.backends.runtime import Job
from linstereo_ros.backends.stages import stages_of
from linstereo_ros.faults import Fault, Level, first_line, warning
from linstereo_ros.model import checkpoint
from linstereo_ros.model.architecture import aligned
from linstereo_ros.settings import MatcherSettings

KEPT_SIZES = 2
Size = tuple[int, int]
_BUILDING = threading.Lock()  # torch's exporter has global state
_log = logging.getLogger("linstereo_ros")


class Runner:
    def __init__(self, settings: MatcherSettings, background: bool) -> None:
        """Reads only the settings that cannot change while it runs."""
        self.background, self.max_disparity = background, settings.max_disparity
        self._may_fall_back = settings.backend == "auto"
        self.path = checkpoint.locate(settings.model)
        self.runtime = choose_runtime(settings)
        self.device = self.runtime.device
        self.network = checkpoint.load(self.path, settings.backbone_weights)[0].to(self.device)
        self.digest = checkpoint.identity(self.network)
        reduced = settings.precision == "auto"
        # 16 bits come first: they speed up every layer, and integers only the costly ones.
        self.half = self.runtime.half if reduced else None
        self._quantisable = reduced and self.runtime.int8 and bool(self.network.ranges)
        if settings.threads:
            torch.set_num_threads(settings.threads)
        self.serving = self.runtime.name  # what ran the last frame
        self.notices: list[Fault] = []  # why, if that is not the chosen runtime
        self._stages = stages_of(self.network, settings.max_disparity, None)
        self._programs: dict[Size, Future[Program]] = {}
        self._size: Size = (0, 0)

    @property
    def precision(self) -> str:
        """Of what ran the last frame."""
        return "fp32" if self.notices else self._compiled_precision

    @property
    def _compiled_precision(self) -> str:
        if self.half is None:
            return "int8" if self._quantisable else "fp32"
        return {torch.float16: "fp16", torch.bfloat16: "bf16"}[self.half]

    def __call__(self, left: np.ndarray, right: np.ndarray, iterations: int) -> Prediction:
        self._size = (aligned(left.shape[0]), aligned(left.shape[1]))
        return self._program(self._size)(left, right, iterations)

    def _program(self, size: Size) -> Program:
        future = self._programs.pop(size, None) or self._start(size)
        self._programs = dict([*self._programs.items(), (size, future)][-KEPT_SIZES:])
        label = f"The {self.runtime.name} engine for {size[1]}x{size[0]}"
        if not future.done():
            notice = warning("engine", f"{label} is being built; torch serves meanwhile")
        elif (error := future.exception()) is None:
            if self.notices:  # torch has been serving
                release_memory()
            self.serving, self.notices = self.runtime.name, []
            return future.result()
        else:
            seen = f"{label} was refused ({first_line(error)})"
            cure = "Try precision fp32, a lower scale, or another backend"
            if not self._may_fall_back:
                raise Fault("back end", seen, cure)
            notice = Fault("back end", f"{seen}; torch serves instead", cure, Level.WARN)
            if not self.background and not self.notices:
                _log.warning("%s", notice)
        self.serving, self.notices = "torch", [notice]
        return Program(self._stages, {}, size, self.device)

    def _start(self, size: Size) -> Future[Program]:
        future: Future[Program] = Future()

        def build() -> None:
            try:
                with _BUILDING, prompt_release() if self.background else nullcontext():
                    future.set_result(self._build(size))
            except Exception as error:  # each runtime has its own exception types
                future.set_exception(error)

        if not any(map(self.runtime.compiles, self._stages)):
            future.set_result(Program(self._stages, {}, size, self.device))
        elif self.background:
            threading.Thread(target=build, name="engine builder", daemon=True).start()
        else:
            build()
        return future

    def _build(self, size: Size) -> Program:
        if size != self._size and size not in self._programs:
            raise Fault("back end", "The size is no longer in use")
        try:
            return self._compile(size, rebuild=False)
        except Exception as error:
            _log.warning("Rebuilding the %s engine: %s", self.runtime.name, first_line(error))
            return self._compile(size, rebuild=True)

    def _compile(self, size: Size, rebuild: bool) -> Program:
        # Tracing changes flags on the modules, so it gets its own while torch is serving.
        network = copy.deepcopy(self.network) if self.background else self.network
        int8 = self._compiled_precision == "int8"
        stages = stages_of(network, self.max_disparity, self.half)
        reference = trial(Program(self._stages, {}, size, self.device), size)
        graphs = {}
        for stage, inputs, outputs in with_examples(stages, size, self.device):
            if self.runtime.compiles(stage):
                release_memory()
                job = Job(stage, inputs, outputs, self.digest, rebuild, int8)
                graphs[stage.name] = self.runtime.compile(job)
        release_memory()
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        program = Program(stages, graphs, size, self.device)
        check_parity(trial(program, size), reference)
        release_memory()
        return program
