"""Depth Anything 3's own networks, frozen, with their published weights."""

import os
from pathlib import Path
from typing import Any
from unittest.mock import patch

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from linstereo_ros.faults import Fault, first_line

REPOSITORIES = {"da3-base": "depth-anything/DA3-BASE", "da3-small": "depth-anything/DA3-SMALL"}


def untrained(name: str) -> nn.ModuleDict:
    """The ViT and the head, under the names that the published file gives them."""
    try:
        from depth_anything_3.cfg import create_object, load_config
        from depth_anything_3.registry import MODEL_REGISTRY

        config = load_config(MODEL_REGISTRY[name])
        # DA3 scripts a camera helper as it is imported, and torch 2.16 has no jit.script.
        with patch("torch.jit.script", lambda function: function, create=True):
            parts = {"backbone": create_object(config.net), "head": create_object(config.head)}
        return nn.ModuleDict(parts)
    except ImportError as error:
        seen = f"The backbone {name} needs the depth-anything-3 package ({first_line(error)})"
        raise Fault("installation", seen, "In the checkout, run `make paper`") from error


def _positions(count: int, rows: int, columns: int, device: torch.device) -> Tensor:
    """Each patch's row and column. DA3's own way to list them cannot be exported."""
    axes = (torch.arange(int(length), device=device) for length in (rows, columns))
    return (
        torch.stack(torch.meshgrid(*axes, indexing="ij"), 2).reshape(1, -1, 2).repeat(count, 1, 1)
    )


def with_places(x: Tensor) -> Tensor:
    """Adds the head's position embedding. Its own method is traced into mixed types."""
    from depth_anything_3.model.utils.head_utils import create_uv_grid, position_grid_to_embed

    _, channels, height, width = (int(n) for n in x.shape)
    grid = create_uv_grid(width, height, width / height, torch.float32, x.device)
    with torch.autocast(x.device.type, enabled=False):
        return x + 0.1 * position_grid_to_embed(grid, channels).permute(2, 0, 1).to(x.dtype)


def _weights_file(name: str, folder: str) -> Path:
    repository = REPOSITORIES[name]
    cure = f"Set backbone_weights to a folder with huggingface.co/{repository}'s model.safetensors"
    if folder:
        path = Path(folder).expanduser()
        path = path / "model.safetensors" if path.is_dir() else path
        if not path.is_file():
            raise Fault("weights", f"The backbone's weights {path} do not exist", cure)
        return path
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(repository, "model.safetensors"))
    except Exception as error:  # its error types change with the HTTP library under it
        raise Fault(
            "weights", f"Cannot download {repository} ({first_line(error)})", cure
        ) from error


def pretrained(name: str, folder: str) -> Any:
    """Without the ray branch and the camera parts. Every other tensor must be there and fit."""
    networks, path = untrained(name), _weights_file(name, folder)
    vit: Any = networks["backbone"].pretrained
    vit.position_getter = _positions
    for module in networks.modules():
        if isinstance(module, nn.LayerNorm):  # stays in FP32 in an FP16 engine
            module.register_forward_pre_hook(lambda _, given: given[0].float())
    scratch = networks["head"].get_submodule("scratch")
    for child in [child for child, _ in scratch.named_children() if child.endswith("_aux")]:
        delattr(scratch, child)
    try:
        weights = {
            key.removeprefix("model."): tensor
            for key, tensor in safetensors.torch.load_file(path).items()
            if "_aux." not in key and not key.startswith("model.cam_")
        }
        networks.load_state_dict(weights, strict=True)
    except (SafetensorError, RuntimeError) as error:
        seen = f"{path} does not hold the weights of {name} ({' '.join(str(error).split())[:200]})"
        raise Fault("weights", seen, f"Download {REPOSITORIES[name]} again") from error
    return networks.requires_grad_(False).eval()
