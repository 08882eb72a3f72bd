"""The paper's backbone: one pass of frozen DA3 gives the features and the monocular depth."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from linstereo_ros.model import da3
from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.backbone import Features, Stem
from linstereo_ros.model.layers import conv

PATCH = 14
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))  # means and deviations


class Projection(nn.Module):
    """An instance-normalised residual block, and a 1x1 convolution."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()

        def normalised(inputs: int, size: int) -> nn.Module:
            return nn.Sequential(conv(inputs, width, size), nn.InstanceNorm2d(width))

        self.body = nn.Sequential(normalised(inputs, 3), nn.ReLU(), normalised(width, 3))
        self.skip = normalised(inputs, 1)
        self.leave = conv(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return self.leave(F.relu(self.skip(x) + self.body(x)))


class FoundationBackbone(nn.Module):
    frozen: Any
    statistics: Tensor

    def __init__(self, architecture: Architecture, weights_folder: str) -> None:
        super().__init__()
        self.frozen = da3.pretrained(architecture.backbone, weights_folder)
        widths = zip(self.frozen.head.projects, architecture.feature_widths, strict=False)
        self.project = nn.ModuleList(Projection(layer.out_channels, w) for layer, w in widths)
        self.stem = Stem()
        self.register_buffer(
            "statistics", torch.tensor(IMAGENET)[..., None, None], persistent=False
        )

    def train(self, mode: bool = True) -> "FoundationBackbone":
        super().train(mode)
        self.frozen.eval()
        return self

    def forward(self, left: Tensor, right: Tensor) -> tuple[Features, Features]:
        with torch.no_grad():
            maps = self._reassembled(torch.cat([left, right]))
            monocular = self._depth([x.chunk(2)[0] for x in maps])
        views = [project(x).chunk(2) for project, x in zip(self.project, maps, strict=False)]
        return (
            Features([ours for ours, _ in views], *self.stem(left))._replace(monocular=monocular),
            Features([theirs for _, theirs in views], *self.stem(right)),
        )

    def _reassembled(self, images: Tensor) -> list[Tensor]:
        """At 14/16 of the size, DA3's patches fall on stride 16, and its maps on 4, 8, 16, 32."""
        head, count = self.frozen.head, int(images.shape[0])
        rows, columns = int(images.shape[2]) // 16, int(images.shape[3]) // 16
        shrunk = F.interpolate(images, (PATCH * rows, PATCH * columns), mode="bilinear")
        shrunk = ((shrunk + 1) / 2 - self.statistics[0]) / self.statistics[1]
        views = torch.stack(shrunk.chunk(2), 1)  # DA3 attends across this axis
        layers = self.frozen.backbone(views)[0]
        maps = []
        for (tokens, _), project, resize in zip(
            layers, head.projects, head.resize_layers, strict=True
        ):
            x = head.norm(tokens).permute(1, 0, 3, 2).reshape(count, -1, rows, columns)
            maps.append(resize(da3.with_places(project(x))))
        return maps

    def _depth(self, maps: list[Tensor]) -> Tensor:
        """The head's depth branch alone; its own forward would run the ray branch too."""
        scratch = self.frozen.head.scratch
        fine, middle, coarse, coarsest = (
            getattr(scratch, f"layer{i + 1}_rn")(x) for i, x in enumerate(maps)
        )
        rows, columns = int(coarse.shape[2]), int(coarse.shape[3])
        x = scratch.refinenet4(coarsest, size=(rows, columns))
        x = scratch.refinenet3(x, coarse, size=(2 * rows, 2 * columns))
        x = scratch.refinenet2(x, middle, size=(4 * rows, 4 * columns))
        x = scratch.output_conv1(scratch.refinenet1(x, fine))
        x = F.interpolate(x, (PATCH * rows, PATCH * columns), mode="bilinear", align_corners=True)
        depth = scratch.output_conv2(da3.with_places(x))[:, :1].float().exp()
        return F.interpolate(depth, (4 * rows, 4 * columns), mode="bilinear")
