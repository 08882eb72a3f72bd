"""What training minimises."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.layers import enlarge
from linstereo_ros.model.network import LinStereo, Pass
from linstereo_ros.model.upsampler import Estimate
from linstereo_ros.settings import MatcherSettings
from linstereo_ros.training import saturation
from linstereo_ros.training.recipe import LossWeights, Recipe

COVERED = 0.9  # the share of valid pixels that the error bound holds for
PENALTY_EVERY = 3  # steps; the penalty takes a pass over every layer's values


class Batch(NamedTuple):
    """Images are uint8 [B, H, W, 3]; the rest is [B, 1, H, W], as in `augment.Sample`."""

    left: Tensor
    right: Tensor
    disparity: Tensor
    known: Tensor
    visible: Tensor
    judged: Tensor


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    return (values * mask).sum() / mask.sum().clamp(min=1)


def robust(error: Tensor) -> Tensor:
    """Grows slowly for large errors, so an edge pixel takes one side instead of the mean."""
    return (1.5 * error.abs()).log1p() + 0.03 * error.abs()


def bin_entropy(logits: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
    """Cross-entropy against the two bins around the true disparity."""
    position = truth.clamp(0, logits.shape[1] - 1.001)
    below = position.long()
    pair = logits.float().log_softmax(1).gather(1, torch.cat([below, below + 1], 1))
    return -masked_mean(torch.lerp(pair[:, :1], pair[:, 1:], position - below), mask)


def mismatching(
    volumes: list[Tensor], truth: Tensor, mask: Tensor, weights: tuple[float, ...]
) -> Tensor:
    """Each volume's raw similarities should peak at the stride-4 `truth`, unaided."""
    terms = []
    for volume, weight in zip(volumes, weights, strict=False):
        step, bins = truth.shape[3] // volume.shape[3], volume.shape[1] / volumes[0].shape[1]
        at = slice(step // 2, None, step)
        terms.append(
            weight * bin_entropy(12 * volume, truth[..., at, at] * bins, mask[..., at, at])
        )
    return torch.stack(terms).sum()


def cell_truth(batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """Disparity, known and visible at stride 4. On an edge, a cell takes the nearer side."""
    centres = [batch.disparity[..., y::4, x::4] for y in (1, 2) for x in (1, 2)]
    low, high = torch.cat(centres, 1).aminmax(dim=1, keepdim=True)
    truth = torch.where(high - low < 1.5, (low + high) / 2, high) / 4
    return truth, batch.known[..., 2::4, 2::4], batch.visible[..., 2::4, 2::4]


def detail_weights(truth: Tensor, weights: LossWeights) -> Tensor:
    """Thin things and narrow gaps have few pixels, and are lost unless those count for more."""

    def grown(x: Tensor) -> Tensor:
        return F.max_pool2d(x, 5, 1, 2)

    thin, gap = truth - grown(-grown(-truth)) > 0.75, -grown(-grown(truth)) - truth > 0.75
    return 1 + weights.thin * thin + weights.gap * gap


def smoothness(disparity: Tensor, image: Tensor) -> Tensor:
    """Disparity gradients, discounted where the image has an edge."""
    colours = image.permute(0, 3, 1, 2).float() / 255
    terms = [
        (
            disparity.diff(dim=axis).abs() * (-colours.diff(dim=axis).abs().mean(1, True)).exp()
        ).mean()
        for axis in (2, 3)
    ]
    return torch.stack(terms).sum()


def gradient_mismatch(error: Tensor, known: Tensor) -> Tensor:
    """L1 between the predicted and the true disparity gradients, at four scales."""
    terms = []
    for stride in (1, 2, 4, 8):
        values, mask = error[..., ::stride, ::stride], known[..., ::stride, ::stride]
        terms.append(masked_mean(values.diff(dim=3).abs(), mask[..., 1:] & mask[..., :-1]))
        terms.append(masked_mean(values.diff(dim=2).abs(), mask[:, :, 1:] & mask[:, :, :-1]))
    return torch.stack(terms).sum()


def misjudging(estimate: Estimate, batch: Batch, weights: LossWeights) -> Tensor:
    """The confidence should say where the disparity is right, and the bound how right it is."""
    miss = estimate.disparity.detach() - batch.disparity
    trusted = (batch.visible & (miss.abs() < 1.5 + 0.02 * batch.disparity)).float()
    doubt = F.binary_cross_entropy_with_logits(estimate.logit, trusted, reduction="none")
    seen_through = batch.known & (-miss > (0.1 * batch.disparity).clamp(min=3))
    loss = weights.confidence * masked_mean(
        doubt, batch.judged + weights.seen_through * seen_through
    )
    if estimate.log_error is None:
        return loss
    # The pinball loss, whose minimum is a quantile. Doubtful pixels count too, for low thresholds.
    excess = (miss.abs() + 0.01).log() - estimate.log_error
    valid = estimate.logit.detach().sigmoid() >= MatcherSettings.confidence_threshold
    pinball = torch.maximum(COVERED * excess, (COVERED - 1) * excess)
    return loss + weights.error * masked_mean(pinball, batch.known * (0.2 + valid))


def course(recipe: Recipe, step: int) -> tuple[int, bool]:
    """All that a step's number decides: its iterations, and whether it penalises dead channels."""
    watched = recipe.optimizer == "muon" and step % PENALTY_EVERY == 0
    return recipe.iterations[step % len(recipe.iterations)], watched


class Objective(nn.Module):
    """Runs the network and scores it. A module, so that DDP can wrap the whole step."""

    def __init__(self, network: LinStereo, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe

    def forward(self, batch: Batch, step: int, max_disparity: int) -> tuple[Tensor, Tensor]:
        """The loss, and the share of known pixels that are more than 2 px off."""
        recipe, weights = self.recipe, self.recipe.loss_weights
        in_range = batch.disparity < max_disparity - 3
        batch = batch._replace(known=batch.known & in_range, visible=batch.visible & in_range)
        iterations, watched = course(recipe, step)
        with ExitStack() as hooks:
            penalties = hooks.enter_context(saturation.watching(self.network)) if watched else []
            found = self.network.run(batch.left, batch.right, iterations, max_disparity)
        shares = [recipe.gamma**age for age in reversed(range(iterations))]
        terms = (self._paper if recipe.loss == "paper" else self._compact)(found, batch, shares)
        terms.append(misjudging(found.estimate, batch, weights))
        if penalties:
            terms.append(weights.saturation * PENALTY_EVERY * torch.stack(penalties).sum())
        bad = (found.estimate.disparity.detach() - batch.disparity).abs() > 2
        return torch.stack(terms).sum(), masked_mean(bad.float(), batch.known)

    def _compact(self, found: Pass, batch: Batch, shares: list[float]) -> list[Tensor]:
        weights = self.recipe.loss_weights
        truth, known, visible = cell_truth(batch)
        emphasis = detail_weights(truth, weights)
        miss = found.estimate.disparity - batch.disparity
        # Shaving an obstacle is the worse mistake.
        costs = robust(miss) + weights.too_far * robust((-miss - 1).relu())
        terms = [
            weights.pixels * masked_mean(costs, batch.known * enlarge(emphasis, 4, "nearest")),
            weights.start * bin_entropy(found.evidence.belief, truth, known * emphasis),
            mismatching(found.volumes, truth, visible * emphasis, weights.volumes),
            *self._regularisers(found.estimate.disparity, batch),
        ]
        for share, state in zip(shares, found.states, strict=True):
            cost = weights.iterations * masked_mean(
                robust(4 * (state.disparity - truth)), known * emphasis
            )
            if state.plane is not None:
                cost = cost + weights.plane * masked_mean(robust(4 * (state.plane - truth)), known)
            terms.append(cost * share / sum(shares))
        return terms

    def _paper(self, found: Pass, batch: Batch, shares: list[float]) -> list[Tensor]:
        earlier = [self.network.finish(*found.features, state) for state in found.states[:-1]]
        terms = []
        for share, (disparity, _, _) in zip(shares, [*earlier, found.estimate], strict=True):
            l1 = masked_mean((disparity - batch.disparity).abs(), batch.known)
            terms += [share * term for term in (l1, *self._regularisers(disparity, batch))]
        return terms

    def _regularisers(self, disparity: Tensor, batch: Batch) -> Iterator[Tensor]:
        if weight := self.recipe.smoothness_weight:
            yield weight * smoothness(disparity, batch.left)
        if weight := self.recipe.gradient_weight:
            yield weight * gradient_mismatch(disparity - batch.disparity, batch.known)
