"""Each step's batch as tensors, prepared ahead by worker processes if there are any."""

import os
from collections.abc import Callable

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset

from linstereo_ros.training.augment import Sample
from linstereo_ros.training.generated import LANES
from linstereo_ros.training.losses import Batch

Source = Callable[[int], tuple[list[Sample], int]]  # step -> samples, disparity range


class Batches(Dataset[tuple[Batch, int]]):
    def __init__(self, source: Source) -> None:
        self.source = source

    def __getitem__(self, index: int) -> tuple[Batch, int]:
        cv2.setNumThreads(1)
        samples, max_disparity = self.source(index)
        arrays = [torch.from_numpy(np.stack(column)) for column in zip(*samples, strict=True)]
        return Batch(*(a if a.dim() == 4 else a[:, None] for a in arrays)), max_disparity

    def loader(self, steps: range, workers: int, device: torch.device) -> DataLoader:
        """Rendering makes some steps slow, so each worker keeps several ready."""
        ahead, pinned = 6 if workers else None, device.type == "cuda"
        return DataLoader(
            self, None, sampler=steps, num_workers=workers, pin_memory=pinned, prefetch_factor=ahead
        )


def default_workers(device: torch.device) -> int:
    """A CPU trains on all its cores. Beside a GPU they render: a power of two keeps lanes apart."""
    if device.type == "cpu":
        return 0
    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return min(2 ** (max(cores, 1).bit_length() - 1), 2 * len(LANES))
