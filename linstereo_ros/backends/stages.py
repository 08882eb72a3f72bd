"""A whole frame as stages.

The refinement is a stage of its own, so the number of iterations is not compiled in.
"""

from dataclasses import replace
from math import ceil

import torch
from torch import Tensor

from linstereo_ros.backends.stage import VIEWS, Names, Shape, Stage, Values, per_stride
from linstereo_ros.model.architecture import STRIDES
from linstereo_ros.model.backbone import Features
from linstereo_ros.model.fine_start import FineEvidence
from linstereo_ros.model.frame import contrast, mask, plane_fit, quality
from linstereo_ros.model.frame.grids import cell_means
from linstereo_ros.model.frame.options import unpacked
from linstereo_ros.model.network import LinStereo
from linstereo_ros.model.refinement import Evidence, State
from linstereo_ros.model.repetition import confidence

FIXED_POINT = 16
GUIDE = "guide_disparity", "guide_confidence"


def _listed(given: Values, name: str) -> list[Tensor]:
    return [given[key] for key in per_stride(len(STRIDES), name) if key in given]


def _named(name: str, tensors: list[Tensor]) -> Values:
    return dict(zip(per_stride(len(tensors), name), tensors, strict=True))


def _features(given: Values, view: str) -> Features:
    """What a stage is not given, it does not read."""
    detail, pixels = (given.get(f"{view}_{part}", torch.empty(0)) for part in ("detail", "pixels"))
    return Features(_listed(given, f"{view}_features"), detail, pixels)


MAPS = per_stride(len(STRIDES), "left_features", "right_features")


class Exposure(Stage):
    """All that the images say before they are matched, and the views that the network sees."""

    name, in_network = "exposure", False

    def names(self) -> tuple[Names, Names]:
        outputs = "stretched_left", "stretched_right", "blind", "colours", *self.resized
        return (*VIEWS, "options"), outputs

    def compute(self, given: Values) -> Values:
        halves = torch.cat([cell_means(given[view], 2) for view in VIEWS])
        colours = cell_means(halves[:1], plane_fit.CELL // 2)[0].permute(2, 0, 1)
        halves = (halves + 0.5).floor()
        affine = contrast.stretch(halves, unpacked(given["options"]))
        found = {
            "blind": mask.blind(halves, clipping_too=not self.fine),
            "colours": colours.round(),
        }
        for view in VIEWS:
            levels = contrast.recoloured(given[view], affine)
            found[f"stretched_{view}"] = levels.to(torch.uint8)
            if self.resized:
                found[f"resized_{view}"] = quality.resized(levels, self.shape.network_size)
        return found


class Backbone(Stage):
    name = "backbone"

    def names(self) -> tuple[Names, Names]:
        fine = ("right_detail", "left_pixels", "right_pixels") * self.fine
        monocular = ("monocular",) * bool(self.network.prior)
        return self.resized or VIEWS, (*MAPS, "left_detail", *fine, *monocular)

    def compute(self, given: Values) -> Values:
        views = self.network.encode(*(given[name] for name in self.inputs))
        found = {} if views[0].monocular is None else {"monocular": views[0].monocular}
        for view, (maps, detail, pixels, _) in zip(VIEWS, views, strict=True):
            found |= _named(f"{view}_features", maps)
            found |= {f"{view}_detail": detail, f"{view}_pixels": pixels}
        return found


class Volumes(Stage):
    name = "volumes"

    def names(self) -> tuple[Names, Names]:
        inputs = *self._of_views(MAPS, "detail"), *GUIDE[:1] * self.guided
        return inputs, (*self.evidence, *self.state, *self.repeats)

    def compute(self, given: Values) -> Values:
        left, right = (_features(given, view) for view in VIEWS)
        volumes = self.network.compare(
            left, right, ceil(self.shape.max_disparity * self.shape.zoom)
        )
        guide, (height, width) = None, self.shape.network_size
        if self.guided:
            guide = quality.sampled(given["guide_disparity"], (height // 4, width // 4))
            guide = guide * (self.shape.zoom / 4)
        (contexts, pyramids, belief, fine), state = self.network.begin(left, volumes, guide)
        found = (
            _named("context", contexts)
            | _named("pyramid", pyramids)
            | _named("hidden", state.hidden)
        )
        if (repeats := self.network.repeats(volumes)) is not None:
            found["repeats"] = repeats
        return (
            found | {"belief": belief, "cells": state.disparity} | (fine._asdict() if fine else {})
        )


class Refine(Stage):
    name = "refine"

    def names(self) -> tuple[Names, Names]:
        return (*self.evidence, *self.state), tuple(f"next_{name}" for name in self.state)

    def compute(self, given: Values) -> Values:
        fine = FineEvidence(*(given[name] for name in FineEvidence._fields)) if self.fine else None
        evidence = Evidence(
            _listed(given, "context"), _listed(given, "pyramid"), given["belief"], fine
        )
        state = self.network.refinement(evidence, State(given["cells"], _listed(given, "hidden")))
        return {"next_cells": state.disparity} | _named("next_hidden", state.hidden)


class Upsample(Stage):
    name = "upsample"

    def names(self) -> tuple[Names, Names]:
        inputs = self._of_views(("cells", "hidden4", "left_detail", *self.repeats), "pixels")
        inputs += GUIDE[1:] * self.guided
        return inputs, ("disparity", "confidence", *("error",) * self.fine)

    def compute(self, given: Values) -> Values:
        left, right = (_features(given, view) for view in VIEWS)
        estimate = self.network.finish(left, right, State(given["cells"], [given["hidden4"]]))
        found = {
            "disparity": estimate.disparity / self.shape.zoom,
            "confidence": confidence(estimate.logit, given.get("repeats")),
        }
        if estimate.log_error is not None:
            found["error"] = estimate.log_error.exp() / self.shape.zoom
        found = {name: quality.sampled(x, self.shape.size) for name, x in found.items()}
        if self.guided:  # being guided makes a pass surer, even of a guess
            found["confidence"] = torch.minimum(found["confidence"], given["guide_confidence"])
        return found


class Guide(Upsample):
    """Ends a pass at the images' own size. Enlarged, a plain or blurred surface matches worse."""

    def names(self) -> tuple[Names, Names]:
        return super().names()[0], GUIDE

    def compute(self, given: Values) -> Values:
        return {f"guide_{name}": x for name, x in super().compute(given).items()}


class Planes(Stage):
    name, in_network = "planes", False

    def names(self) -> tuple[Names, Names]:
        return ("colours", "disparity", "confidence", "options"), ("fitted", "plane_cells")

    def compute(self, given: Values) -> Values:
        maps = given["colours"], given["disparity"], given["confidence"]
        fit = plane_fit.fit_planes(*maps, unpacked(given["options"]))
        return {"fitted": fit.disparity, "plane_cells": fit.cells}


class Mask(Stage):
    """`levels` is the trusted disparities in fixed point from 1, and 0 for the others."""

    name, in_network = "mask", False

    def names(self) -> tuple[Names, Names]:
        return ("disparity", "confidence", "blind", "options"), (
            "dense",
            "levels",
            "metres",
            "total",
        )

    def compute(self, given: Values) -> Values:
        options, dense = unpacked(given["options"]), given["disparity"].clamp(min=0)
        valid = mask.trusted(dense, given["confidence"], given["blind"], options)
        return {
            "dense": dense,
            "levels": (FIXED_POINT * dense + 1) * valid.float(),
            "metres": mask.depth(dense, options),
            "total": (given["disparity"] + given["confidence"]).sum((1, 2, 3)),  # NaN if any is
        }


def exposed(values: Values) -> Values:
    """The backbone reads the views that `exposure` gives, under the images' own names."""
    return {view: values[f"stretched_{view}"] for view in VIEWS}


def stages_of(network: LinStereo, shape: Shape, half: torch.dtype | None) -> list[Stage]:
    """In the order in which they run."""
    kinds = Exposure, Backbone, Volumes, Refine, Upsample, Planes, Mask
    exposure, *others = (kind(network, shape, half) for kind in kinds)
    first_pass = (Backbone, Volumes, Refine, Guide) if exposure.guided else ()
    guiding = [kind(network, replace(shape, scale=1.0), half) for kind in first_pass]
    for stage in guiding:
        stage.prefix = "guide_"
    return [exposure, *guiding, *others]
