"""Compiles a network's stages for one shape, and checks them."""

import copy
import logging
from typing import NamedTuple

import torch

from linstereo_ros.backends.export import with_examples
from linstereo_ros.backends.memory import release_memory
from linstereo_ros.backends.opencv_stages import opencv_graph
from linstereo_ros.backends.parity import Parity
from linstereo_ros.backends.program import Program
from linstereo_ros.backends.runtime import Job, Runtime
from linstereo_ros.backends.stage import Shape
from linstereo_ros.backends.stages import stages_of
from linstereo_ros.faults import first_line
from linstereo_ros.model import checkpoint
from linstereo_ros.model.network import LinStereo

HALF_TYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}
_log = logging.getLogger("linstereo_ros")


class Engine(NamedTuple):
    program: Program
    backend: str = "torch"
    precision: str = "fp32"


class Builder:
    def __init__(self, network: LinStereo, device: torch.device) -> None:
        self.network, self._digest = network, checkpoint.identity(network)
        # One for all programs: torch reuses freed memory only on the stream that allocated it.
        self._stream = torch.cuda.Stream(device) if device.type == "cuda" else None

    def eager(self, shape: Shape) -> Engine:
        """Plain torch in FP32, which is ready at once."""
        stages = stages_of(self.network, shape, None)
        graphs = {
            s.label: graph for s in stages if self._stream is None and (graph := opencv_graph(s))
        }
        return Engine(Program(stages, graphs, self._stream))

    def build(self, shape: Shape, runtime: Runtime, precision: str) -> Engine:
        """One that fails is built once more, without the cache."""
        parity = Parity(Program(stages_of(self.network, shape, None), {}, self._stream))
        try:
            return self._compile(shape, runtime, precision, parity, rebuild=False)
        except Exception as error:  # each runtime has its own exception types
            _log.warning("Rebuilding the %s engine: %s", runtime.name, first_line(error))
        finally:
            release_memory()
        return self._compile(shape, runtime, precision, parity, rebuild=True)

    def _compile(
        self, shape: Shape, runtime: Runtime, precision: str, parity: Parity, rebuild: bool
    ) -> Engine:
        # Tracing changes flags on the modules, so it gets its own while torch may be serving.
        shared = {id(parameter): parameter for parameter in self.network.parameters()}
        stages = stages_of(copy.deepcopy(self.network, shared), shape, HALF_TYPES.get(precision))
        graphs = {}
        for stage, inputs, outputs in with_examples(stages, runtime.device):
            if runtime.compiles(stage):
                release_memory()
                job = Job(stage, inputs, outputs, self._digest, rebuild, precision == "int8")
                graphs[stage.label] = runtime.compile(job)
        if self._stream is not None:
            torch.cuda.synchronize(runtime.device)
        release_memory()
        program = Program(stages, graphs, self._stream)
        parity.check(program)
        return Engine(program, runtime.name, precision)
