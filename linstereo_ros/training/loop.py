"""The training loop: one process, or several under torchrun. A killed run resumes exactly."""

import copy
import json
import os
import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import distributed, nn
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from linstereo_ros.common.files import require_new
from linstereo_ros.faults import Fault
from linstereo_ros.model import checkpoint
from linstereo_ros.model.network import LinStereo, build
from linstereo_ros.model.ranges import Ranges, measure
from linstereo_ros.training.augment import Sample
from linstereo_ros.training.generated import GeneratedScenes
from linstereo_ros.training.losses import Batch, Objective
from linstereo_ros.training.optimizer import Optimizer
from linstereo_ros.training.recipe import Recipe
from linstereo_ros.training.recorded import RecordedPairs

Source = Callable[[int], tuple[list[Sample], int]]  # step -> samples, disparity range
SAVE_SECONDS = 60
RANGE_PAIRS = 64


@dataclass(frozen=True)
class Run:
    """Where and on what a recipe runs."""

    folder: Path
    start_from: Path | None = None
    data: tuple[Path, ...] = ()
    device: str = "cpu"
    accumulate: int = 1
    workers: int = 0
    mixed_precision: bool = False
    stop_at: int | None = None
    backbone_weights: str = ""


class _Steps(Dataset[tuple[Batch, int]]):
    def __init__(self, source: Source) -> None:
        self.source = source

    def __getitem__(self, index: int) -> tuple[Batch, int]:
        samples, max_disparity = self.source(index)
        arrays = [torch.from_numpy(np.stack(column)) for column in zip(*samples, strict=True)]
        return Batch(*(a if a.dim() == 4 else a[:, None] for a in arrays)), max_disparity


class Trainer:
    def __init__(self, recipe: Recipe, run: Run) -> None:
        self.recipe, self.run = recipe, run
        self.rank = int(os.environ.get("RANK", 0))
        self.processes = int(os.environ.get("WORLD_SIZE", 1))
        if recipe.batch % (self.processes * run.accumulate):
            parts = f"{self.processes} processes x {run.accumulate} accumulated passes"
            raise Fault("bad setting", f"A batch of {recipe.batch} does not divide into {parts}")
        self.device = torch.device(run.device)
        if self.device.type == "cuda" and self.processes > 1:
            self.device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(self.device)
        self.state_file = run.folder / "state.safetensors"
        self.step = self.earlier_steps = 0
        self.network = self._network().to(self.device)
        for module in self.network.modules():
            if isinstance(module, nn.Conv2d):
                module.weight.data = module.weight.data.to(memory_format=torch.channels_last)
        self.weights = checkpoint.trained_part(self.network)
        self.optimizer = Optimizer(self.weights, recipe)
        if self.state_file.exists():
            self._resume()
        else:
            require_new(run.folder)

    def _network(self) -> LinStereo:
        torch.manual_seed(self.recipe.seed)
        if self.run.start_from is None:
            return build(self.recipe.architecture, self.run.backbone_weights)
        network, self.earlier_steps = checkpoint.load(
            self.run.start_from, self.run.backbone_weights
        )
        if network.architecture != self.recipe.architecture:
            seen = f"{self.run.start_from} has another architecture than the recipe"
            raise Fault("bad setting", seen, "Give the recipe that trained it")
        return network

    def _described(self) -> dict[str, object]:
        return json.loads(json.dumps(asdict(self.recipe) | {"data": list(map(str, self.run.data))}))

    def _resume(self) -> None:
        tensors, header = checkpoint.read_tensors(self.state_file)
        now, before = self._described(), header["recipe"]
        if changed := [name for name in before if name != "steps" and before[name] != now[name]]:
            seen = f"The run in {self.run.folder} has {changed[0]} {before[changed[0]]}"
            raise Fault("bad setting", seen, "Resume with the same recipe, or name a new folder")
        current = self.weights | self.optimizer.state
        tensors = checkpoint.migrated(tensors, header, current)
        for name, tensor in current.items():
            tensor.data.copy_(tensors[name])
        self.step, self.earlier_steps = header["step"], header["earlier_steps"]

    def _ranges(self, steps: _Steps) -> Ranges:
        """Of the averaged weights, on the pairs of the last steps."""
        network = copy.deepcopy(self.network).eval()
        checkpoint.assign(network, self.optimizer.averaged(), self.state_file)
        network.ranges = {}
        last = range(self.step)[-max(RANGE_PAIRS * self.processes // self.recipe.batch, 1) :]
        return measure(
            network,
            (
                (left[None].to(self.device), right[None].to(self.device), 3, max_disparity)
                for batch, max_disparity in map(steps.__getitem__, last)
                for left, right in zip(batch.left, batch.right, strict=True)
            ),
        )

    def _save(self, ranges: Ranges | None = None) -> None:
        header = {"step": self.step, "earlier_steps": self.earlier_steps}
        tensors = self.weights | self.optimizer.state
        checkpoint.write_tensors(self.state_file, tensors, header | {"recipe": self._described()})
        checkpoint.save(
            self.run.folder / "model.safetensors",
            self.network,
            self.optimizer.averaged(),
            self.earlier_steps + self.step,
            ranges,
        )

    def _source(self) -> Source:
        seed, share = (self.recipe.seed, self.rank), self.recipe.batch // self.processes
        if self.run.data:
            return RecordedPairs(self.run.data, self.recipe, self.rank, share)
        crop = (self.recipe.crop[0], self.recipe.crop[1])
        return GeneratedScenes(seed, share, crop)

    def _learn(self, objective: Any, batch: Batch, max_disparity: int) -> np.ndarray:
        """One optimiser step; returns the loss and the bad share."""
        iterations = self.recipe.iterations[self.step % len(self.recipe.iterations)]
        passes = list(
            zip(*(x.to(self.device).chunk(self.run.accumulate) for x in batch), strict=True)
        )
        figures = np.zeros(2)
        for part in passes:
            waiting = isinstance(objective, nn.parallel.DistributedDataParallel)
            with objective.no_sync() if waiting and part is not passes[-1] else nullcontext():
                with torch.autocast(self.device.type, torch.bfloat16, self.run.mixed_precision):
                    loss, bad = objective(Batch(*part), iterations, max_disparity)
                (loss / len(passes)).backward()
            figures += (loss.item(), bad.item())
        if not self.optimizer.step(self.step):
            tqdm.write(f"Step {self.step} was skipped: its gradients were not finite.")
        self.step += 1
        return figures / len(passes)

    def train(self) -> None:
        cv2.setNumThreads(1)
        steps = range(self.step, min(self.run.stop_at or self.recipe.steps, self.recipe.steps))
        batches = _Steps(self._source())
        loader = DataLoader(batches, None, sampler=steps, num_workers=self.run.workers)
        objective: nn.Module = Objective(self.network.train(), self.recipe)
        if self.processes > 1:
            distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
            objective = nn.parallel.DistributedDataParallel(objective)
        saved, figures = time.monotonic(), np.zeros(2)
        options: dict[str, Any] = {
            "initial": self.step,
            "total": self.recipe.steps,
            "smoothing": 0.02,
        }
        with tqdm(unit="step", disable=self.rank > 0, mininterval=1, **options) as bar:
            for count, (batch, max_disparity) in enumerate(loader, 1):
                figures += (self._learn(objective, batch, max_disparity) - figures) / min(
                    count, 200
                )
                bar.set_postfix_str(f"loss {figures[0]:.3f}, bad {figures[1]:.1%}", refresh=False)
                bar.update()
                due = time.monotonic() > saved + SAVE_SECONDS or self.step == steps.stop
                if due and self.rank == 0:
                    self._save()
                    saved = time.monotonic()
        if steps and self.rank == 0 and self.recipe.architecture.backbone == "compact":
            self._save(self._ranges(batches))
        if self.processes > 1:
            distributed.destroy_process_group()
