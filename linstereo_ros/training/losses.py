"""What training minimises."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.network import LinStereo
from linstereo_ros.training import saturation
from linstereo_ros.training.recipe import Recipe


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


def too_far_penalty(error: Tensor) -> Tensor:
    """Extra for a pixel put well behind its surface: shaving an obstacle is the worse mistake."""
    return 0.55 * robust((-error - 1).relu())


def bin_entropy(logits: Tensor, truth: Tensor, mask: Tensor) -> Tensor:
    """Cross-entropy against the two bins around the true disparity."""
    position = truth.clamp(0, logits.shape[1] - 1.001)
    below = position.long()
    pair = logits.float().log_softmax(1).gather(1, torch.cat([below, below + 1], 1))
    return -masked_mean(torch.lerp(pair[:, :1], pair[:, 1:], position - below), mask)


def mismatching(volumes: list[Tensor], truth: Tensor, mask: Tensor) -> Tensor:
    """Each stride's raw similarities should peak at the stride-4 `truth`, unaided."""
    terms = []
    for volume, step, weight in zip(volumes, (1, 2, 4), (0.15, 0.08, 0.04), strict=True):
        at = slice(step // 2, None, step)
        entropy = bin_entropy(12 * volume, truth[..., at, at] / step, mask[..., at, at])
        terms.append(weight * entropy)
    return torch.stack(terms).sum()


def cell_truth(batch: Batch) -> tuple[Tensor, Tensor, Tensor]:
    """Disparity, known and visible at stride 4. On an edge, a cell takes the nearer side."""
    centres = [batch.disparity[..., y::4, x::4] for y in (1, 2) for x in (1, 2)]
    low, high = torch.cat(centres, 1).aminmax(dim=1, keepdim=True)
    truth = torch.where(high - low < 1.5, (low + high) / 2, high) / 4
    return truth, batch.known[..., 2::4, 2::4], batch.visible[..., 2::4, 2::4]


def detail_weights(truth: Tensor) -> Tensor:
    """Thin things and narrow gaps have few pixels, and are lost unless those count for more."""

    def grown(x: Tensor) -> Tensor:
        return F.max_pool2d(x, 5, 1, 2)

    thin, gap = truth - grown(-grown(-truth)) > 0.75, -grown(-grown(truth)) - truth > 0.75
    return 1 + 1.5 * thin + 0.7 * gap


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


class Objective(nn.Module):
    """Runs the network and scores it. A module, so that DDP can wrap the whole step."""

    def __init__(self, network: LinStereo, recipe: Recipe) -> None:
        super().__init__()
        self.network, self.recipe = network, recipe

    def forward(self, batch: Batch, iterations: int, max_disparity: int) -> tuple[Tensor, Tensor]:
        """The loss, and the share of known pixels that are more than 2 px off."""
        if self.recipe.optimizer != "muon":
            return self._score(batch, iterations, max_disparity)
        with saturation.watching(self.network) as penalties:
            loss, bad = self._score(batch, iterations, max_disparity)
        return loss + 0.1 * torch.stack(penalties).sum(), bad

    def _score(self, batch: Batch, iterations: int, max_disparity: int) -> tuple[Tensor, Tensor]:
        network, recipe = self.network, self.recipe
        in_range = batch.disparity < max_disparity - 3
        batch = batch._replace(known=batch.known & in_range, visible=batch.visible & in_range)
        features = network.encode(batch.left, batch.right)
        volumes = network.volumes(features.maps, max_disparity)
        evidence, state = network.begin(features.maps, volumes)
        state = network.warm_start(state, batch.left, batch.right, features)
        states = []
        for _ in range(iterations):
            state = network.refine(evidence, state)
            states.append(state)
        weights = [recipe.gamma ** (iterations - 1 - t) for t in range(iterations)]

        if recipe.loss == "paper":
            outputs = [network.finish(features, state) for state in states]
            disparity, logit = outputs[-1]
            terms = [w * self._paper(d, batch) for w, (d, _) in zip(weights, outputs, strict=True)]
        else:
            disparity, logit = network.finish(features, state)
            truth, known, visible = cell_truth(batch)
            emphasis = detail_weights(truth)
            known, visible = known * emphasis, visible * emphasis
            pixels = batch.known * F.interpolate(emphasis, scale_factor=4.0)
            terms = [
                masked_mean(robust(4 * (state.disparity - truth)), known) * w / sum(weights)
                for w, state in zip(weights, states, strict=True)
            ]
            miss = disparity - batch.disparity
            terms.append(1.5 * masked_mean(robust(miss) + too_far_penalty(miss), pixels))
            terms.append(0.6 * bin_entropy(evidence.belief, truth, known))
            terms.append(mismatching(volumes, truth, visible))

        error = (disparity.detach() - batch.disparity).abs()
        trusted = (batch.visible & (error < 1.5 + 0.02 * batch.disparity)).float()
        doubt = F.binary_cross_entropy_with_logits(logit, trusted, reduction="none")
        terms.append(0.7 * masked_mean(doubt, batch.judged))
        return torch.stack(terms).sum(), masked_mean((error > 2).float(), batch.known)

    def _paper(self, disparity: Tensor, batch: Batch) -> Tensor:
        error = disparity - batch.disparity
        return (
            masked_mean(error.abs(), batch.known)
            + self.recipe.smoothness_weight * smoothness(disparity, batch.left)
            + self.recipe.gradient_weight * gradient_mismatch(error, batch.known)
        )
