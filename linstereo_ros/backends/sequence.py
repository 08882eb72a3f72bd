"""The order in which a frame goes through the stages."""

from collections.abc import Iterator, Mapping

import torch

from linstereo_ros.backends.stage import Graph, Stage, Values
from linstereo_ros.backends.stages import exposed

GUIDE_ITERATIONS = 2


def run_stages(
    stages: list[Stage],
    graphs: Mapping[str, Graph],
    values: Values,
    iterations: int,
    plane_fit: bool,
    counts: dict[str, int],
) -> Iterator[str]:
    """Adds to `values`, and yields the name of each part that is timed once it has been started.

    Stages without a compiled graph run in torch.
    """

    def call(stage: Stage) -> Values:
        results = graphs.get(stage.label, stage)(*(values[name] for name in stage.inputs))
        return dict(zip(stage.outputs, results, strict=True))

    def one_pass(parts: list[Stage], iterations: int) -> Iterator[str]:
        backbone, volumes, refine, upsample = parts
        values.update(call(backbone))
        yield "backbone"
        values.update(call(volumes))
        yield "volumes"
        if prior := backbone.network.prior:
            left, right = (values[view].to(torch.uint8).contiguous() for view in backbone.inputs)
            values["cells"], inliers = prior(left, right, values["monocular"])
            counts.update(prior_inliers=inliers[0], prior_fallback=int(prior.fails(inliers[0])))
            yield "prior"
        for iteration in range(1, iterations + 1):
            proposed, *hidden = call(refine).values()
            state = [refine.network.settle(values["cells"], proposed, iteration), *hidden]
            if proposed.is_cuda and iteration < iterations:  # the next call writes over its results
                state = [tensor.clone() for tensor in state]
            values.update(zip(refine.state, state, strict=True))
        yield "refine"
        values.update(call(upsample))

    exposure, *passes, planes, mask = stages
    values |= call(exposure)
    values |= exposed(values)
    if exposure.guided:
        yield from one_pass(passes[:4], min(iterations, GUIDE_ITERATIONS))
        yield "upsample"
    yield from one_pass(passes[-4:], iterations)
    values["unfitted"] = values["disparity"]
    if plane_fit:
        values |= call(planes)
        values["disparity"] = values["fitted"]
    values |= call(mask)
