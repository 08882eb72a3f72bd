"""AdamW, with Muon for the weight matrices if asked, and a state that is only tensors."""

from collections import defaultdict

import torch
from torch import Tensor

from linstereo_ros.training.recipe import Recipe
from linstereo_ros.training.replay import Launch, directly

RESTART_STEPS = 50  # the warm-up of a run that goes on from its weights alone


def orthogonalised(matrices: Tensor) -> Tensor:
    """Muon's Newton-Schulz iteration on a batch. torch's own runs in bf16, which CPUs emulate."""
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (torch.linalg.matrix_norm(x, keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.mT if tall else x


class Optimizer:
    def __init__(self, parameters: dict[str, Tensor], recipe: Recipe, first_step: int = 0) -> None:
        self.parameters, self.recipe, self.first_step = parameters, recipe, first_step
        self.state: dict[str, Tensor] = {}
        self._groups: dict[torch.Size, list[str]] = defaultdict(list)  # stepped together, by shape
        for name, parameter in parameters.items():
            self._groups[parameter.shape].append(name)
            self.state[f"momentum.{name}"] = torch.zeros_like(parameter)
            self.state[f"average.{name}"] = parameter.detach().clone()
            is_matrix = parameter.dim() > 1 and min(parameter.shape[:2]) >= 4
            if recipe.optimizer == "adamw" or not is_matrix:
                self.state[f"variance.{name}"] = torch.zeros_like(parameter)

    def averaged(self) -> dict[str, Tensor]:
        return {name: self.state[f"average.{name}"] for name in self.parameters}

    @torch.no_grad()
    def step(self, step: int, launch: Launch = directly) -> bool:
        """Applies and clears the gradients. False if they were not finite, and so were skipped."""
        rate, averaging = self.recipe.rate(step), min(self.recipe.averaging, step / (step + 9))
        count = step + 1 - self.first_step
        if self.first_step:
            rate *= min(count / RESTART_STEPS, 1)
        length = torch.nn.utils.clip_grad_norm_(self.parameters.values(), 1.0)
        if finite := bool(length.isfinite()):
            numbers = [rate, 1 - averaging, 1 - 0.9**count, 1 - 0.999**count]
            launch("update", self._update, length.new_tensor(numbers))
        # In place, since CUDA graphs point at them.
        torch._foreach_zero_([p.grad for p in self.parameters.values() if p.grad is not None])
        return finite

    def _update(self, numbers: Tensor) -> None:
        rate, newest_share, *corrections = numbers
        kept = 1 - rate * self.recipe.weight_decay
        for shape, group in self._groups.items():
            if names := [name for name in group if self.parameters[name].grad is not None]:
                weights = [self.parameters[name] for name in names]
                if len(shape) > 1:
                    torch._foreach_mul_(weights, kept)
                torch._foreach_sub_(weights, (rate * self._directions(names, corrections)).unbind())
                for average, weight in zip(self._of("average", names), weights, strict=True):
                    average.lerp_(weight, newest_share)

    def _of(self, kind: str, names: list[str]) -> list[Tensor]:
        return [self.state[f"{kind}.{name}"] for name in names]

    def _directions(self, names: list[str], corrections: list[Tensor]) -> Tensor:
        gradients = torch.stack([g for n in names if (g := self.parameters[n].grad) is not None])

        def moved(kind: str, towards: Tensor, share: float) -> Tensor:
            torch._foreach_lerp_(self._of(kind, names), towards.unbind(), share)
            return torch.stack(self._of(kind, names))

        if f"variance.{names[0]}" not in self.state:
            matrices = gradients.lerp(moved("momentum", gradients, 0.05), 0.95).flatten(2)
            size = 0.2 * max(matrices.shape[1:]) ** 0.5
            return size * orthogonalised(matrices).reshape(gradients.shape)
        momentum = moved("momentum", gradients, 0.1) / corrections[0]
        variance = moved("variance", gradients.square(), 0.001) / corrections[1]
        return momentum / (variance.sqrt() + 1e-8)
