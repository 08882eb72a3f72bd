"""Scores on generated scenes that no run trains on. Designs and constants are chosen on these."""

from collections import Counter
from collections.abc import Iterable

import cv2
import numpy as np
import torch

from linstereo_ros.model.network import LinStereo
from linstereo_ros.settings import MatcherSettings
from linstereo_ros.training.augment import Sample
from linstereo_ros.training.saturation import counting_live

THIN = np.ones((13, 13), np.uint8)  # a thin thing cannot cover this
Scores = dict[str, float]


def _counts(sample: Sample, disparity: np.ndarray, valid: np.ndarray) -> dict[str, np.ndarray]:
    """For each score, whether each pixel that it is about counts."""
    truth, known = sample.disparity, sample.known
    miss, margin = disparity - truth, np.maximum(3, 0.1 * truth)
    thin = sample.visible & (truth - cv2.morphologyEx(truth, cv2.MORPH_OPEN, THIN) > margin)
    return {
        "bad": (np.abs(miss) > 2)[known],
        "kept": valid[known],
        "bad of kept": (np.abs(miss) > 2)[known & valid],
        "thin seen through": (valid & (miss < -margin))[thin],
        "thin measured": (valid & (np.abs(miss) <= margin))[thin],
        "void kept": valid[truth == 0],
    }


@torch.no_grad()
def validate(
    network: LinStereo, samples: Iterable[tuple[Sample, int]], iterations: int = 2
) -> tuple[Scores, Scores]:
    """Percentages of pixels, for the network alone; and each layer's of live channels."""
    device = next(network.parameters()).device
    sums: Counter[str] = Counter()
    sizes: Counter[str] = Counter()
    with counting_live(network) as live:
        for sample, max_disparity in samples:
            views = (torch.from_numpy(view)[None].to(device) for view in sample[:2])
            found = network.run(next(views), next(views), iterations, max_disparity).estimate
            disparity, confidence = (x[0, 0].cpu().numpy() for x in (found[0], found[1].sigmoid()))
            valid = confidence >= MatcherSettings.confidence_threshold
            in_range = sample.known & (sample.disparity < max_disparity - 3)
            sample = sample._replace(known=in_range, visible=sample.visible & in_range)
            counts = _counts(sample, disparity, valid)
            if found.log_error is not None:
                bound = found.log_error[0, 0].exp().cpu().numpy()
                within = abs(disparity - sample.disparity) < bound
                counts["within bound"] = within[in_range & valid]
            sums.update({name: int(pixels.sum()) for name, pixels in counts.items()})
            sizes.update({name: pixels.size for name, pixels in counts.items()})
    scores = {name: round(100 * sums[name] / max(size, 1), 2) for name, size in sizes.items()}
    return scores, {name: round(100 * alive.float().mean().item()) for name, alive in live.items()}
