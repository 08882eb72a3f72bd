"""Finds nets and grilles that match equally well at two disparities.

The network picks one of them and is sure of it, so this is a rule and not something learnt.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

GOOD_MATCH = 0.8  # the three are cosine similarities
AS_GOOD = 0.05
SHARP = 0.15  # above the bins two away, which a plain wall never is


def repeating(volume: Tensor) -> Tensor:
    """1 in and around such regions, else 0: [B, 1, H, W] at stride 16, from the stride-4 volume."""
    batch, bins, height, width = (int(n) for n in volume.shape)
    scores = F.avg_pool2d(volume.reshape(-1, 1, height, width), 4).float()
    scores = scores.reshape(batch, bins, height // 4, width // 4)
    padded = F.pad(scores, (0, 0, 0, 0, 2, 2), value=-1)
    sharp = torch.maximum(padded[:, :-4], padded[:, 4:]) + SHARP
    best = (scores.amax(1, keepdim=True) - AS_GOOD).clamp(min=GOOD_MATCH)
    peaks = (scores > torch.maximum(sharp, best)).float()
    index = torch.arange(bins, device=volume.device).float()[:, None, None]
    apart = (peaks * index).amax(1, True) + (peaks * (bins - index)).amax(1, True) - bins
    widespread = F.avg_pool2d((apart > 2.5).float(), 3, 1, 1) > 0.4
    return F.max_pool2d(widespread.float(), 5, 1, 2)


def confidence(logit: Tensor, repeats: Tensor | None) -> Tensor:
    if repeats is None:
        return logit.sigmoid()
    batch, _, rows, columns = (int(n) for n in repeats.shape)
    kept = (1 - 0.9 * repeats).reshape(-1, columns, 1).expand(-1, -1, 16)
    bands = logit.reshape(batch, rows, 16, -1).sigmoid() * kept.reshape(batch, rows, 1, -1)
    return bands.reshape(logit.shape)
