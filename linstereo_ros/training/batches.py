"""Each step's batch as tensors, prepared ahead by worker processes if there are any."""

import os
from collections import deque
from collections.abc import Callable, Iterator
from itertools import chain

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from linstereo_ros.training.augment import Sample
from linstereo_ros.training.generated import LANES
from linstereo_ros.training.losses import Batch

Source = Callable[[int], tuple[list[Sample], int]]  # step -> samples, disparity range
ECHO_STEPS = 5 * len(LANES)  # between a crop's uses: in its lane, and past the momentum's memory


class Batches(Dataset[tuple[Batch, int]]):
    """Each source gives one part of a step's batch. The indices run through the steps' parts."""

    def __init__(self, *sources: Source) -> None:
        self.sources = sources

    def __getitem__(self, index: int) -> tuple[Batch, int]:
        cv2.setNumThreads(1)
        step, part = divmod(index, len(self.sources))
        samples, max_disparity = self.sources[part](step)
        arrays = [torch.from_numpy(np.stack(column)) for column in zip(*samples, strict=True)]
        return Batch(*(a if a.dim() == 4 else a[:, None] for a in arrays)), max_disparity

    def on_device(
        self, steps: range, echoes: int, workers: int, device: torch.device
    ) -> Iterator[tuple[Batch, int]]:
        """Each step's own samples, joined by those of `echoes` - 1 later steps."""
        reach, parts = ECHO_STEPS * (echoes - 1), len(self.sources)
        loader = DataLoader(
            self,
            None,
            sampler=range(parts * steps.start, parts * (steps.stop + reach)),
            num_workers=workers,
            pin_memory=device.type == "cuda",
            worker_init_fn=_give_way,
            prefetch_factor=6 if workers else None,  # rendering makes some steps slow
        )
        window: deque[list[list[Tensor]]] = deque(maxlen=reach + 1)
        for made in zip(*[iter(loader)] * parts, strict=True):
            window.append([[x.to(device, non_blocking=True) for x in part] for part, _ in made])
            if len(window) > reach:
                columns = zip(*chain(*list(window)[::ECHO_STEPS]), strict=True)
                yield Batch(*map(torch.cat, columns)), made[0][1]


def _give_way(_: int) -> None:
    """Workers fill every core, and the process that feeds the GPU must not wait for one."""
    os.nice(10)


def default_workers(device: torch.device) -> int:
    """A CPU trains on all its cores. Beside a GPU they render: a power of two keeps lanes apart."""
    if device.type == "cpu":
        return 0
    cores = len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return min(2 ** (max(cores, 1).bit_length() - 1), 2 * len(LANES))
