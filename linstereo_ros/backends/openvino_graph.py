"""Changes to a stage's graph that only OpenVINO needs. Import it after switching telemetry off."""

from typing import Any

import numpy as np
import openvino.opset13 as ops

from linstereo_ros.model.ranges import Ranges

HEADROOM = 1.3  # over the recorded ranges
NARROWEST = 1 / 16  # a channel's range, as a share of the layer's widest
LEVELS_BELOW_ZERO = (32, 48, 64, 96, 128)  # of 256. A leaky ReLU's output needs few.
# Without VNNI, x86 sums two products in 16 bits, which larger weights overflow. That holds for
# signed inputs too, since OpenVINO may shift them to unsigned ones.
WEIGHT_LEVELS = 63
KEEP_LAYOUT = ("Add", "Subtract", "Multiply", "Sigmoid", "Swish", "Interpolate")
READ_PLANES = ("Reshape", "GatherElements", "Result")


def separate_constants(model: Any) -> None:
    """Copies the weights of a layer that runs twice. OpenVINO would not fuse a shared bias."""
    for node in model.get_ordered_ops():
        if node.get_type_name() == "Constant" and node.get_friendly_name().startswith("network."):
            for reader in list(node.output(0).get_target_inputs())[1:]:
                twin = ops.constant(node.data.copy(), name=node.get_friendly_name())
                reader.replace_source_output(twin.output(0))


def quantise(model: Any, ranges: Ranges) -> None:
    """Makes each convolution that has a range multiply 8-bit integers. It still returns FP32."""
    for node in model.get_ordered_ops():
        if node.get_type_name() == "Convolution":
            stored = node.input_value(1).get_node().get_friendly_name()
            limits = ranges.get(stored.removeprefix("network.").removesuffix(".weight"))
            if limits is not None and limits.any():
                _quantise(node, limits.numpy())


def _steps(limits: np.ndarray, below: int) -> np.ndarray:
    """Each channel's finest step that spans its range, with this many levels below zero."""
    steps = HEADROOM * np.maximum(-limits[0] / max(below, 1), limits[1] / (255 - below))
    return steps.clip(NARROWEST * steps.max())


def _rounded(weights: np.ndarray) -> np.ndarray:
    """Keeps each window's sum. Neighbouring inputs are alike, so the errors then cancel."""
    exact = weights.reshape(*weights.shape[:2], -1)
    whole = np.floor(exact)
    ranks = (whole - exact).argsort(2).argsort(2)
    whole += ranks < np.rint((exact - whole).sum(2, keepdims=True))
    return whole.clip(-WEIGHT_LEVELS, WEIGHT_LEVELS).astype(np.int8).reshape(weights.shape)


def _quantise(convolution: Any, limits: np.ndarray) -> None:
    """Each input channel has its own step, which the weights take back. They share one zero."""
    values, weights = convolution.input_value(0), convolution.input_value(1).get_node().data
    choices = LEVELS_BELOW_ZERO if limits.min() < 0 else (0,)
    below = min(choices, key=lambda levels: np.log(_steps(limits, levels)).sum())
    lowest, highest = np.float32(-below), np.float32(255 - below)
    steps = _steps(limits, below).reshape(1, -1, *[1] * (weights.ndim - 2))
    levels = ops.fake_quantize(values, lowest * steps, highest * steps, lowest, highest, 256)

    weights = weights * steps
    largest = np.abs(weights).max(tuple(range(1, weights.ndim)), keepdims=True)
    scales = largest.clip(1e-12) / np.float32(WEIGHT_LEVELS)
    whole = _rounded(weights / scales)
    convolution.input(0).replace_source_output(levels.output(0))
    convolution.input(1).replace_source_output(
        ops.multiply(ops.convert(ops.constant(whole), "f32"), scales).output(0)
    )


def pool_by_convolving(model: Any) -> None:
    """Halves feature maps in a convolution's layout. OpenVINO would first turn them into planes."""
    for node in model.get_ordered_ops():
        if node.get_type_name() != "AvgPool" or not _is_wide(maps := node.input_value(0)):
            continue
        window = node.get_attributes()
        if window["kernel"] == window["strides"] == [2, 2]:
            quarters = ops.constant(np.full((maps.shape[1], 1, 1, 2, 2), 0.25), maps.element_type)
            pads = window["pads_begin"], window["pads_end"]
            means = ops.group_convolution(maps, quarters, [2, 2], *pads, [1, 1])
            node.output(0).replace(means.output(0))


def separate_readers(model: Any) -> list[str]:
    """Gives each reader of a transposed input its own input. Returns the name each is fed from.

    OpenVINO convolves [B, H, W, C] in place only if the transposition has a single reader.
    """
    sources = [parameter.get_friendly_name() for parameter in model.get_parameters()]
    for index, parameter in enumerate(model.get_parameters()):
        for turn in [use.get_node() for use in parameter.output(0).get_target_inputs()]:
            if turn.get_type_name() != "Transpose":
                continue
            for reader in list(turn.output(0).get_target_inputs())[1:]:
                twin = ops.parameter(parameter.get_partial_shape(), parameter.get_element_type())
                reader.replace_source_output(ops.transpose(twin, turn.input_value(1)).output(0))
                model.add_parameters([twin])
                sources.append(sources[index])
    return sources


def transpose_to_planes(model: Any) -> None:
    """Spells out the change from a convolution's layout, for the readers that need planes.

    The reorder that OpenVINO would insert is up to four times slower on large images.
    """
    convolved = set()
    for node in model.get_ordered_ops():
        kind, sources = node.get_type_name(), [value.get_node() for value in node.input_values()]
        kept = kind in KEEP_LAYOUT and any(source.get_name() in convolved for source in sources)
        if (kept or "Convolution" in kind) and _is_wide(node.output(0)):
            convolved.add(node.get_name())
            readers = node.output(0).get_target_inputs()
            if readers := [r for r in readers if r.get_node().get_type_name() in READ_PLANES]:
                planes = _as_planes(node.output(0))
                for reader in readers:
                    reader.replace_source_output(planes)


def _is_wide(maps: Any) -> bool:
    """With fewer channels, changing the layout costs little."""
    shape = maps.partial_shape
    return shape.is_static and len(shape) == 4 and shape[1].get_length() >= 16


def _as_planes(values: Any) -> Any:
    """The reshape between the two transpositions keeps them from being cancelled."""
    batch, channels, height, width = values.shape
    pixels = ops.transpose(values, [0, 2, 3, 1])
    pixels = ops.reshape(pixels, [batch, width, height, channels], False)
    return ops.reshape(ops.transpose(pixels, [0, 3, 1, 2]), list(values.shape), False).output(0)
