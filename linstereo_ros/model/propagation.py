"""How disparities spread between the cells of the stride-4 grid."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model.layers import conv, squash

REACHES = (1, 3, 8)  # how far, in stride-4 cells, a pixel may copy a disparity from
NEIGHBOURS = 4 * len(REACHES)
OCCLUDER_STEPS = (1, 2, 4, 8, 8)  # each widens a running minimum, to 24 cells in all
LOOKS = 4  # channels that tell one surface from another
ONWARD_HOPS = 2


def neighbours(x: Tensor, reaches: tuple[int, ...]) -> Tensor:
    """[B, 4 len(reaches), H, W] from one channel: the values left, right, above and below."""
    height, width = int(x.shape[2]), int(x.shape[3])
    far = max(reaches)
    padded = F.pad(x, (far,) * 4, mode="replicate")
    offsets = [offset for r in reaches for offset in ((0, -r), (0, r), (-r, 0), (r, 0))]
    return torch.cat(
        [padded[..., far + v : far + v + height, far + u : far + u + width] for v, u in offsets], 1
    )


def visibility(disparity: Tensor) -> Tensor:
    """Two margins, negative where the right camera cannot see: out of frame, and occluded."""
    landing = torch.arange(int(disparity.shape[3]), device=disparity.device) - disparity
    nearest = F.pad(landing[..., 1:], (0, sum(OCCLUDER_STEPS) + 1), value=1e4)
    for step in OCCLUDER_STEPS:
        nearest = torch.minimum(nearest[..., :-step], nearest[..., step:])
    return squash(torch.cat([landing, nearest - landing - 1], 1))


class Propagation(nn.Module):
    """Copies from the neighbours that look alike and are sure, and then on from theirs.

    With its first weights it is a plain softmax mix, which is what format 1 was trained with.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.look = nn.Conv2d(width, LOOKS, 1, bias=False)
        self.steer = conv(width, 3, 1)
        nn.init.dirac_(self.look.weight)
        for parameter in self.steer.parameters():
            nn.init.zeros_(parameter)

    def forward(
        self, disparity: Tensor, steps: Tensor, choice: Tensor, context: Tensor, decoded: Tensor
    ) -> Tensor:
        """`steps` to the cell, its neighbours and any more candidates; `choice` is their logits."""
        batch, _, height, width = (int(n) for n in disparity.shape)
        # Channels move to the batch axis, where runtimes keep them as planes and shift them fast.
        steering = self.steer(decoded).float().transpose(0, 1).reshape(-1, 1, height, width)
        sure, edge_penalty, onward = steering.chunk(3)
        looks = self.look(context).float().contiguous().reshape(-1, 1, height, width)
        unlike = (neighbours(looks, REACHES) - looks).abs().reshape(batch, LOOKS, -1).sum(1)
        doubt = edge_penalty / LOOKS * unlike.reshape(batch, -1, height, width)
        others = int(steps.shape[1]) - 1 - NEIGHBOURS
        appeal = torch.cat([sure, neighbours(sure, REACHES) - doubt, *[sure] * others], 1)
        weights = (choice.float() + 2 * appeal).softmax(1)
        disparity = disparity + (weights * steps).sum(1, keepdim=True)
        passed = weights[:, 1 : 1 + NEIGHBOURS] * squash(4 * onward)
        for _ in range(ONWARD_HOPS):
            steps = neighbours(disparity, REACHES) - disparity
            disparity = disparity + (passed * steps).sum(1, keepdim=True)
        return disparity
