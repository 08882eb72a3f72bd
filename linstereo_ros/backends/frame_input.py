"""A pair's way into the padded buffer that the stages read: copied, or remapped on the device."""

from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from linstereo_ros.camera.remap import NOWHERE, Remap, Remapped, View, resized
from linstereo_ros.common.colour import as_rgb
from linstereo_ros.model.frame.quality import Size


@lru_cache(maxsize=2)
def _grid(remap: Remap, margins: tuple[int, int], size: Size, device: torch.device) -> Tensor:
    """The maps as `grid_sample` takes them, with the black margins and the padding in them."""
    assert remap.maps
    places = np.stack(remap.maps, 2)
    places = np.pad(places, ((0, 0), margins, (0, 0)), constant_values=NOWHERE)
    spare = ((0, size[0] - places.shape[0]), (0, size[1] - places.shape[1]), (0, 0))
    shares = (2 * np.pad(places, spare, "edge") + 1) / np.array(remap.source, np.float32) - 1
    return torch.from_numpy(shares)[None].to(device)


def _remapped(view: Remapped, size: Size, device: torch.device) -> Tensor:
    source = torch.from_numpy(np.atleast_3d(resized(view.image, view.remap.source)).copy())
    planes = source.to(device, non_blocking=True).permute(2, 0, 1)[None].float()
    grid = _grid(view.remap, view.margins, size, device)
    return F.grid_sample(planes, grid, align_corners=False).round().permute(0, 2, 3, 1)


class FrameInput:
    def __init__(self, size: Size, device: torch.device) -> None:
        self._size, self._device = size, device
        self._host = torch.empty(
            2, 1, *size, 3, dtype=torch.uint8, pin_memory=device.type == "cuda"
        )
        self._images = self._host.to(device)

    def __call__(self, left: View, right: View) -> Tensor:
        """[2, 1, H, W, 3] on the device, with the last row and column repeated."""
        for host, image, view in zip(self._host, self._images, (left, right), strict=True):
            if isinstance(view, Remapped):
                image.copy_(_remapped(view, self._size, self._device))
                continue
            buffer, (height, width) = host.numpy()[0], view.shape[:2]
            buffer[:height, :width] = as_rgb(view)
            buffer[:height, width:] = buffer[:height, width - 1 : width]
            buffer[height:] = buffer[height - 1]
            if image.is_cuda:  # on a CPU, torch's threads would spin on the runtime's cores
                image.copy_(host, non_blocking=True)
        return self._images
