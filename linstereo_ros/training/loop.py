"""The training loop: one process, or several under torchrun. A killed run resumes exactly."""

import copy
import os
import time
from contextlib import nullcontext
from dataclasses import asdict, dataclass, fields
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, distributed, nn
from tqdm import tqdm

from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.faults import Fault
from linstereo_ros.model import checkpoint
from linstereo_ros.model.layers import computing_in
from linstereo_ros.model.network import LinStereo, build
from linstereo_ros.model.ranges import Ranges, measure
from linstereo_ros.training.augment import Sample
from linstereo_ros.training.batches import Batches
from linstereo_ros.training.generated import LANES, GeneratedScenes
from linstereo_ros.training.losses import Batch, Objective, course
from linstereo_ros.training.optimizer import Optimizer
from linstereo_ros.training.recipe import LateStage, Recipe, Stage
from linstereo_ros.training.recorded import RecordedPairs
from linstereo_ros.training.replay import Launch, Replays, directly
from linstereo_ros.training.run_folder import RunFolder, is_position
from linstereo_ros.training.validation import validate

SAVE_SECONDS = 60
RANGE_PAIRS = 64
VALIDATION_PAIRS = 96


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
    validate_every: int = 250  # steps


@lru_cache(maxsize=1)
def _held_out(crop: tuple[int, ...], hard: bool) -> list[tuple[Sample, int]]:
    scenes = GeneratedScenes(0, range(0), crop, hard)
    return [scenes.held_out(index) for index in range(VALIDATION_PAIRS)]


class Trainer:
    def __init__(self, recipe: Recipe, run: Run) -> None:
        self.recipe, self.run, self.folder = recipe, run, RunFolder(run.folder)
        self.rank = int(os.environ.get("RANK", 0))
        self.processes = int(os.environ.get("WORLD_SIZE", 1))
        for batch, echoes in ((s.recipe.batch, s.recipe.echoes) for s in recipe.stages()):
            if batch % (self.processes * echoes):
                parts = f"{self.processes} processes x {echoes} echoes"
                raise Fault("bad setting", f"A batch of {batch} does not divide into {parts}")
            if batch % (self.processes * run.accumulate):
                parts = f"{self.processes} processes x {run.accumulate} accumulated passes"
                raise Fault("bad setting", f"A batch of {batch} does not divide into {parts}")
        self.device = torch.device(run.device)
        if self.device.type == "cuda" and self.processes > 1:
            self.device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            torch.cuda.set_device(self.device)
        if self.rank == 0:
            self.folder.claim()
        self.step = self.earlier_steps = 0
        self.network = self._network().to(self.device)
        for module in self.network.modules():
            if isinstance(module, nn.Conv2d):
                module.weight.data = module.weight.data.to(memory_format=torch.channels_last)
        self.weights = checkpoint.trained_part(self.network)
        self.optimizer = Optimizer(self.weights, recipe, self.step)
        if self.folder.state.exists():
            self._resume()
        self._launch = self._launcher()

    def _launcher(self) -> Launch:
        """DA3, the depth prior and DDP all need the host during a step, so cannot be replayed."""
        if self.device.type != "cuda":
            return directly
        torch.backends.cudnn.benchmark = True
        on_device = self.recipe.architecture.backbone == "compact" and not self.network.prior
        return Replays(self.device) if on_device and self.processes == 1 else directly

    def _network(self) -> LinStereo:
        """Weights from an unfinished run of this very recipe go on from their step."""
        torch.manual_seed(self.recipe.seed)
        source = self.run.start_from
        if source is None or self.folder.state.exists():  # which holds its own weights
            return build(self.recipe.architecture, self.run.backbone_weights)
        network, steps = checkpoint.load(source, self.run.backbone_weights)
        if network.architecture != self.recipe.architecture:
            seen = f"{source} has another architecture than the recipe"
            raise Fault("bad setting", seen, "Give the recipe that trained it")
        origin: Any = checkpoint.read_tensors(source)[1].get("run")
        ours = is_position(origin) and not self._change(origin)
        if ours and origin["step"] < self.recipe.steps:
            self.step = origin["step"]
        self.earlier_steps, network.ranges = steps - self.step, {}
        return network

    def _described(self) -> dict[str, object]:
        return asdict(self.recipe) | {"data": list(map(str, self.run.data))}

    def _change(self, position: dict[str, Any]) -> str:
        """How a stored recipe differs from ours, but for its length. What it lacks is default.

        A run may gain a late stage that it has not reached.
        """
        described = position["recipe"]
        if described["data"] != self._described()["data"]:
            return f"data {described['data']}"
        stored = from_mapping(Recipe, {n: v for n, v in described.items() if n != "data"})
        for name in (entry.name for entry in fields(Recipe) if entry.name != "steps"):
            ours, theirs = getattr(self.recipe, name), getattr(stored, name)
            gained = theirs == LateStage() and position["step"] <= ours.start
            if ours != theirs and not gained:
                return f"{name} {theirs}"
        return ""

    def _resume(self) -> None:
        tensors, header = self.folder.read_state()
        if change := self._change(header):
            seen = f"The run in {self.run.folder} has {change}"
            raise Fault("bad setting", seen, "Resume with the same recipe, or name a new folder")
        current = self.weights | self.optimizer.state
        checkpoint.copy_into(
            current, checkpoint.migrated(tensors, header, current), self.folder.state
        )
        self.step, self.earlier_steps = header["step"], header.get("earlier_steps", 0)
        self.optimizer.first_step = header.get("first_step", 0)

    def _averaged(self) -> LinStereo:
        network = copy.deepcopy(self.network).eval()
        checkpoint.assign(network, self.optimizer.averaged(), self.folder.state)
        return network

    def _ranges(self) -> Ranges:
        """Of the averaged weights, on the pairs of the last steps."""
        stage = self.recipe.stage_at(self.step - 1)
        share = min(self._share(stage), max(RANGE_PAIRS // len(LANES), 1))  # to reach every lane
        batches = self._batches(stage, share)
        last = range(self.step)[-(RANGE_PAIRS // share) :]
        return measure(
            self._averaged(),
            (
                (left[None].to(self.device), right[None].to(self.device), 3, max_disparity)
                for batch, max_disparity in map(batches.__getitem__, last)
                for left, right in zip(batch.left, batch.right, strict=True)
            ),
        )

    def _save(self, ranges: Ranges | None = None) -> None:
        origin = {"step": self.step, "recipe": self._described()}
        counts = {"earlier_steps": self.earlier_steps, "first_step": self.optimizer.first_step}
        self.folder.write_state(self.weights | self.optimizer.state, origin | counts)
        weights, steps = self.optimizer.averaged(), self.earlier_steps + self.step
        checkpoint.save(self.folder.model, self.network, weights, steps, ranges, origin)

    def _validate(self, stage: Stage) -> None:
        scores, live = validate(self._averaged(), _held_out(stage.recipe.crop, stage.hard))
        crops = sum(len(self._done(each)) * each.recipe.batch for each in self.recipe.stages())
        self.folder.log({"step": self.step, "crops": crops, "scores": scores, "live": live})
        for title, values in (("Validation", scores), ("Live channels", live)):
            listed = ", ".join(f"{name} {value:g}" for name, value in values.items())
            tqdm.write(f"{title} at step {self.step}, in %: {listed}")

    def _done(self, stage: Stage) -> range:
        return range(stage.steps.start, min(self.step, stage.steps.stop))

    def _share(self, stage: Stage) -> int:
        """The new samples that this process makes for a step."""
        return stage.recipe.batch // (self.processes * stage.recipe.echoes)

    def _batches(self, stage: Stage, share: int, workers: int = 0) -> Batches:
        """Two workers in a lane each take half of its places, or both would render its scenes."""
        if self.run.data:
            return Batches(RecordedPairs(self.run.data, stage.recipe, self.rank, share))
        places = range(self.rank * share, (self.rank + 1) * share)
        halved = workers > len(LANES) and share > 1
        parts = (places[: share // 2], places[share // 2 :]) if halved else (places,)
        seed, crop = self.recipe.seed, stage.recipe.crop
        return Batches(*(GeneratedScenes(seed, part, crop, stage.hard) for part in parts))

    def _gradients(self, objective: Any, max_disparity: int, *batch: Tensor) -> Tensor:
        """Adds them to the parameters'; returns the loss and the bad share."""
        passes = list(zip(*(x.chunk(self.run.accumulate) for x in batch), strict=True))
        figures, half = [], torch.bfloat16 if self.run.mixed_precision else None
        for part in passes:
            waiting = isinstance(objective, nn.parallel.DistributedDataParallel)
            with objective.no_sync() if waiting and part is not passes[-1] else nullcontext():
                with computing_in(half, self.device):
                    loss, bad = objective(Batch(*part), self.step, max_disparity)
                (loss / len(passes)).backward()
            figures.append(torch.stack([loss.detach(), bad]))
        return torch.stack(figures).mean(0).nan_to_num()

    def _learn(self, objective: nn.Module, batch: Batch, max_disparity: int) -> Tensor:
        """One optimiser step; returns the loss and the bad share."""
        key = course(self.recipe, self.step), max_disparity
        figures = self._launch(key, partial(self._gradients, objective, max_disparity), *batch)
        figures = figures.cpu()  # now, so that the next batch is fetched during the update
        if not self.optimizer.step(self.step, self._launch):
            tqdm.write(f"Step {self.step} was skipped: its gradients were not finite.")
        self.step += 1
        return figures

    def _loop(self, objective: nn.Module, stage: Stage, steps: range) -> None:
        batches = self._batches(stage, self._share(stage), self.run.workers).on_device(
            steps, stage.recipe.echoes, self.run.workers, self.device
        )
        saved, figures = time.monotonic(), torch.zeros(2)
        options: dict[str, Any] = {"initial": self.step, "total": self.recipe.steps}
        with tqdm(
            unit="step", disable=self.rank > 0, mininterval=1, smoothing=0.02, **options
        ) as bar:
            for count, item in enumerate(batches, 1):
                figures.lerp_(self._learn(objective, *item), 1 / min(count, 200))
                bar.set_postfix_str(f"loss {figures[0]:.3f}, bad {figures[1]:.1%}", refresh=False)
                bar.update()
                scored = self.step % self.run.validate_every == 0
                due = scored or time.monotonic() > saved + SAVE_SECONDS or self.step == steps.stop
                if due and self.rank == 0:
                    self._save()
                    saved = time.monotonic()
                    if scored:
                        self._validate(stage)

    def train(self) -> None:
        objective: nn.Module = Objective(self.network.train(), self.recipe)
        if self.processes > 1:
            distributed.init_process_group("nccl" if self.device.type == "cuda" else "gloo")
            objective = nn.parallel.DistributedDataParallel(objective)
        for stage in self.recipe.stages():
            end = min(self.run.stop_at or stage.steps.stop, stage.steps.stop)
            if self.step < end:
                self._loop(objective, stage, range(self.step, end))
        # A kill may have come between the last step and this, so ask the folder what it lacks.
        quantisable, total = (
            self.recipe.architecture.backbone == "compact",
            self.earlier_steps + self.step,
        )
        if self.rank == 0 and self.step and not self.folder.holds_model(total, quantisable):
            self._save(self._ranges() if quantisable else None)
        if self.processes > 1:
            distributed.destroy_process_group()
