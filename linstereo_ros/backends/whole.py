"""A whole frame as one FP32 graph, for other programs to run."""

import numpy as np
import torch

from linstereo_ros.backends.sequence import run_stages
from linstereo_ros.backends.stage import VIEWS, Names, Shape, Stage, Values
from linstereo_ros.backends.stages import stages_of
from linstereo_ros.model.frame.error_bound import error_from_confidence
from linstereo_ros.model.frame.mask import LEAST_DISPARITY
from linstereo_ros.model.frame.options import Geometry, packed
from linstereo_ros.model.frame.quality import quality_of
from linstereo_ros.model.network import LinStereo
from linstereo_ros.settings import MatcherSettings


class Whole(Stage):
    """`size` is the images' before padding. With a geometry, it gives `depth` too."""

    name = "linstereo"

    def __init__(
        self,
        network: LinStereo,
        shape: Shape,
        size: tuple[int, int],
        settings: MatcherSettings,
        geometry: Geometry | None,
    ) -> None:
        self.settings, self.metric = settings, geometry is not None
        super().__init__(network, shape, None)
        self.options = packed(size, settings, geometry or Geometry())
        self.stages = stages_of(network, shape, None)

    def names(self) -> tuple[Names, Names]:
        return VIEWS, (
            "disparity",
            "confidence",
            "measured",
            "valid",
            "error",
            *["depth"] * self.metric,
        )

    def compute(self, given: Values) -> Values:
        values = given | {"options": torch.from_numpy(self.options).to(given["left"].device)}
        iterations = quality_of(self.settings).iterations
        list(run_stages(self.stages, {}, values, iterations, self.settings.plane_fit, {}))
        dense, unknown = values["dense"], values["levels"] < 0.5
        if "error" not in values:
            values["error"] = error_from_confidence(values["confidence"], self.shape.zoom)
        return values | {
            "disparity": values["unfitted"],
            "measured": dense.masked_fill(unknown, np.nan),
            "valid": ~unknown,
            "depth": values["metres"].masked_fill(unknown | (dense <= LEAST_DISPARITY), np.nan),
        }
