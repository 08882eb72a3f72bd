"""Everything that decides the result of a training run. The defaults are generation 1's."""

import math
from dataclasses import astuple, dataclass, field, replace
from typing import Literal, NamedTuple

from linstereo_ros.faults import Fault
from linstereo_ros.model.architecture import ALIGNMENT, Architecture


@dataclass(frozen=True)
class LossWeights:
    """`confidence`, `error` and `saturation` hold for the paper's loss too."""

    iterations: float = 1.0  # the stride-4 disparity after each, shared out by `gamma`
    pixels: float = 1.5  # the final disparity
    too_far: float = 0.55  # more, as a share of that, for a pixel put behind its surface
    thin: float = 1.5  # more, in the disparity's terms, for a thin thing
    gap: float = 0.7  # and for a narrow gap
    start: float = 0.6  # the start's logits
    volumes: tuple[float, ...] = (0.15, 0.08, 0.04, 0.1)  # strides 4, 8 and 16, and the patches
    plane: float = 0.2  # the plane candidate
    confidence: float = 0.7
    seen_through: float = 0.0  # more, in the confidence's term, for a pixel put well too far
    error: float = 0.3  # the error bound
    saturation: float = 0.1  # dead channels, with Muon

    def __post_init__(self) -> None:
        *others, volumes = sorted(astuple(self), key=lambda value: isinstance(value, tuple))
        if len(volumes) != 4 or not all(0 <= weight < math.inf for weight in (*others, *volumes)):
            raise Fault("bad setting", "Loss weights must not be negative, and volumes takes four")


@dataclass(frozen=True)
class LateStage:
    """From step `start`, the run goes on with these values, on harder generated scenes.

    The rate of the steps before it decays as if they were the whole run.
    """

    start: int = 0  # 0 for a run of one stage
    batch: int = 8
    crop: tuple[int, ...] = (256, 384)
    learning_rate: float = 0.0006
    decay_share: float = 0.75  # of this stage's steps
    echoes: int = 1


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture = field(default_factory=Architecture)
    seed: int = 0
    steps: int = 16000
    batch: int = 4  # over all processes and accumulated passes
    crop: tuple[int, ...] = (192, 320)
    iterations: tuple[int, ...] = (2, 2, 3, 2, 2, 1, 2, 2, 5, 2, 2)  # steps take turns
    max_disparity: int = 192  # for data sets; generated scenes bring their own
    augment: bool = True  # for data sets too: zoom and exposure
    loss: Literal["compact", "paper"] = "compact"
    gamma: float = 0.8
    smoothness_weight: float = 0.0
    gradient_weight: float = 0.0
    optimizer: Literal["muon", "adamw"] = "muon"
    schedule: Literal["plateau", "one_cycle"] = "plateau"
    learning_rate: float = 0.003
    weight_decay: float = 0.03
    averaging: float = 0.995  # the saved weights are a moving average; 0 saves the last ones
    decay_share: float = 0.6  # of the steps, over which the rate falls from its plateau
    loss_weights: LossWeights = field(default_factory=LossWeights)
    late_stage: LateStage = field(default_factory=LateStage)
    last_stage: LateStage = field(default_factory=LateStage)
    echoes: int = 1  # steps that each crop serves in, so that a GPU does not wait for more

    def __post_init__(self) -> None:
        if len(self.crop) != 2 or any(n < 2 * ALIGNMENT or n % ALIGNMENT for n in self.crop):
            seen = f"crop must be a height and a width, multiples of 32 from 64, not {self.crop}"
            raise Fault("bad setting", seen)
        for name in ("steps", "batch", "max_disparity", "learning_rate", "decay_share", "echoes"):
            if not getattr(self, name) > 0:
                raise Fault("bad setting", f"{name} must be positive, not {getattr(self, name)}")
        if min(self.iterations, default=0) < 1 or self.seed < 0 or not 0 <= self.averaging < 1:
            seen = "iterations must be positive, seed not negative, and averaging from 0 to under 1"
            raise Fault("bad setting", seen)
        late, last = self.late_stage.start, self.last_stage.start
        if late < 0 or (last and not 0 < late < last):
            seen = "late_stage's start must not be negative, and last_stage's must come after it"
            raise Fault("bad setting", seen)
        self.stages()  # which checks the late ones' values

    def stages(self) -> list["Stage"]:
        if not self.late_stage.start:
            return [Stage(range(self.steps), self, hard=False)]
        plain = replace(self, late_stage=LateStage(), last_stage=LateStage())
        later = [s for s in (self.late_stage, self.last_stage) if 0 < s.start < self.steps]
        ends = [*(stage.start for stage in later), self.steps]
        stages = replace(plain, steps=ends[0]).stages()
        for stage, end in zip(later, ends[1:], strict=True):
            values = {name: value for name, value in vars(stage).items() if name != "start"}
            steps = range(stage.start, end)
            stages.append(Stage(steps, replace(plain, steps=len(steps), **values), hard=True))
        return stages

    def stage_at(self, step: int) -> "Stage":
        return [stage for stage in self.stages() if stage.steps.start <= step][-1]

    def rate(self, step: int) -> float:
        """In each stage, up to the peak, then linearly down: at once, or after a plateau."""
        if self.late_stage.start:
            steps, recipe, _ = self.stage_at(step)
            return recipe.rate(step - steps.start)
        done = (step + 1) / self.steps
        if self.schedule == "one_cycle":
            share = min(0.04 + 96 * done, (1 - done) / 0.99 + 4e-6)
        else:
            share = min(
                (step + 1) / min(100, 0.1 * self.steps), (1 - done) / self.decay_share + 0.01
            )
        return self.learning_rate * min(share, 1)


class Stage(NamedTuple):
    steps: range  # of the whole run
    recipe: Recipe  # as if it were a run by itself
    hard: bool
