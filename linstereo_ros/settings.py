"""Every setting, stated once. The node's parameters, launch arguments and CLI flags follow it."""

from dataclasses import KW_ONLY, Field, dataclass, field, fields
from typing import Any, Literal, get_args

from linstereo_ros.common.generation import is_first_generation
from linstereo_ros.faults import Fault

MAX_SIDE = 8192
MAX_PIXELS = 4096 * 3072

Backend = Literal["auto", "tensorrt", "tensorrt_backbone", "openvino", "onnxruntime", "torch"]

# stereo_image_proc's parameters that mean nothing to a network.
BLOCK_MATCHER_PARAMETERS = (
    "stereo_algorithm", "sgbm_mode", "prefilter_size", "prefilter_cap", "correlation_window_size",
    "min_disparity", "disparity_range", "texture_threshold", "uniqueness_ratio", "P1", "P2",
    "disp12_max_diff", "full_dp", "use_system_default_qos",
)  # fmt: skip


def setting(
    default: Any, text: str, limits: tuple[float, float] | None = None, live: bool = False
) -> Any:
    return field(default=default, metadata={"text": text, "limits": limits, "live": live})


def allowed(entry: Field[Any]) -> str:
    """A setting's choices or range, in words."""
    limits = entry.metadata["limits"]
    return f"{limits[0]:g} to {limits[1]:g}" if limits else ", ".join(get_args(entry.type))


@dataclass(frozen=True)
class MatcherSettings:
    model: str = setting("", "Weights file. Empty: the shipped model.")
    backbone_weights: str = setting("", "Folder with a DA3 model's weights. Empty: download them.")
    backend: Backend = setting("auto", "What runs the network. auto: the fastest installed.")
    device: str = setting("auto", "cpu, cuda or cuda:N. auto: CUDA if there is one.")
    precision: Literal["auto", "fp32"] = setting(
        "auto", "auto: FP16 on a GPU; bf16 or INT8 under OpenVINO."
    )
    threads: int = setting(0, "CPU threads. 0: one per core.", (0, 256))
    max_disparity: int = setting(192, "Search range, in pixels at the working scale.", (16, 1024))
    iterations: int = setting(2, "Refinement steps at the quality `balanced`.", (1, 32), True)
    confidence_threshold: float = setting(0.4, "Less confident pixels are unknown.", (0, 1), True)
    speckle_size: int = setting(
        100, "Islands of up to this many pixels are removed. 0: none.", (0, 100000), True
    )
    speckle_range: float = setting(4.0, "The disparity step that ends an island.", (0, 64), True)
    plane_fit: bool = setting(
        None,  # decided by the weights, as the settings are made
        "Move doubtful pixels towards the plane around. Weights of generation 1 turn it on.",
        live=True,
    )
    stretch_contrast: bool = setting(
        True, "Raise the contrast of a hazy or dim pair before matching it.", live=True
    )
    # Settings added since the first release are keyword-only, which keeps the others' places.
    _: KW_ONLY
    quality: Literal["fast", "balanced", "best"] = setting(
        "balanced",
        "fast for a slow computer, best for surveys. The outputs keep their size.",
        live=True,
    )

    def __post_init__(self) -> None:
        if self.plane_fit is None:
            object.__setattr__(self, "plane_fit", is_first_generation(self.model))
        for entry in fields(self):
            limits, value = entry.metadata["limits"], getattr(self, entry.name)
            if limits and not limits[0] <= value <= limits[1]:
                raise Fault(
                    "bad setting", f"{entry.name} must be from {allowed(entry)}, not {value}"
                )


@dataclass(frozen=True)
class PipelineSettings(MatcherSettings):
    """What the node, the commands and `Pipeline` share."""

    approximate_sync: bool = setting(False, "Pair images whose stamps differ.")
    approximate_sync_tolerance_seconds: float = setting(
        0.0, "The most they may differ, capped at half a frame. 0: half a frame.", (0, 10)
    )
    queue_size: int = setting(5, "Images of each side that wait for a partner.", (1, 1000))
    left_calibration: str = setting("", "File that replaces left/camera_info.")
    right_calibration: str = setting("", "File that replaces right/camera_info.")
    baseline: float = setting(0.0, "Metres. 0: from the calibration.", (0, 100), True)
    rescale_camera_info: bool = setting(False, "Scale a calibration made at another image size.")
    frame_id: str = setting("", "The outputs' frame. Empty: the left image's, else its info's.")
    scale: float = setting(1.0, "Working scale of the images and every output.", (0.1, 2), True)
    mask: str = setting("", "Image file over the left view: its black pixels are unknown.")
    min_range: float = setting(0.0, "Metres. Nearer depth is -Inf.", (0, 1e4), True)
    max_range: float = setting(0.0, "Metres. Farther depth is +Inf. 0: no limit.", (0, 1e4), True)
    depth_encoding: Literal["32FC1", "16UC1"] = setting("32FC1", "Metres, or millimetres.")
    use_color: bool = setting(True, "Give the cloud an rgb field.")
    avoid_point_cloud_padding: bool = setting(False, "Pack the cloud's fields.", live=True)
    cloud_decimation: int = setting(1, "Keep every Nth row and column in the cloud.", (1, 64), True)
    _: KW_ONLY
    calibration: str = setting("", "One file with both cameras, that replaces camera_info.")
    rectify: bool = setting(False, "The images are raw. A file with only lenses implies it.")
    layout: Literal["separate", "side_by_side", "top_bottom"] = setting(
        "separate", "Two streams, or both views in each frame of the left one."
    )
    refractive_index: float = setting(
        1.0, "For a flat port and an in-air calibration: 1.333 fresh, 1.34 sea.", (1, 1.6), True
    )
    port_distance: float = setting(0.0, "Metres from the lens to a flat port.", (0, 0.2), True)
    port_thickness: float = setting(0.0, "Metres of glass in a flat port.", (0, 0.2), True)
    shared_port: bool = setting(False, "Both cameras look through one flat window.", live=True)
    realign: bool = setting(True, "Correct a right view that is knocked out of line.", live=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.max_range <= self.min_range:
            seen = f"max_range {self.max_range} must be above min_range {self.min_range}"
            raise Fault("bad setting", seen)
        if bool(self.left_calibration) != bool(self.right_calibration):
            raise Fault("bad setting", "left_calibration and right_calibration must both be given")
        if self.calibration and self.left_calibration:
            raise Fault(
                "bad setting", "calibration and left_calibration are both given", "Give one"
            )


@dataclass(frozen=True)
class NodeSettings(PipelineSettings):
    image_transport: Literal["raw", "compressed"] = setting("raw", "How the images arrive.")
    max_rate: float = setting(0.0, "Most frames a second to process. 0: all.", (0, 1000), True)
    _: KW_ONLY
    save_calibration: str = setting("", "A new folder for the realigned calibration.", live=True)


def check_size(width: int, height: int, name: str) -> None:
    if min(width, height) < 1:
        raise Fault("bad image", f"The {name} has zero size ({width}x{height})", "Check its source")
    if max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        limit = f"{MAX_SIDE} a side and {MAX_PIXELS / 1e6:.1f} megapixels"
        seen = f"The {name} is too large: {width}x{height}, past the limit of {limit}"
        raise Fault("bad image", seen, "Bin, crop or shrink it first")


def from_text(name: str, kind: type, text: str) -> Any:
    """A launch argument's value."""
    try:
        return (
            {"true": True, "1": True, "false": False, "0": False}[text.lower()]
            if kind is bool
            else kind(text)
        )
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number"}.get(kind, "a number")
        raise Fault("bad setting", f"{name} must be {wanted}, not {text!r}") from None
