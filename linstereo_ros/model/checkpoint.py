"""Weights on disk: safetensors that carry their architecture and a format version."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from linstereo_ros.common.files import shipped, write_atomically
from linstereo_ros.common.mappings import from_mapping
from linstereo_ros.faults import Fault, first_line
from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.network import LinStereo, build
from linstereo_ros.model.ranges import Ranges, costly_layers

FORMAT_VERSION = 3
_CURE = "Give a model written by `linstereo train`, or reinstall to restore the shipped one"


def locate(model: str | Path | None) -> Path:
    return Path(model).expanduser() if model else shipped("models/compact.safetensors")


def trained_part(network: LinStereo) -> dict[str, Tensor]:
    """A frozen backbone is named in the architecture, and never stored."""
    return {name: p for name, p in network.named_parameters() if p.requires_grad}


def write_tensors(path: Path, tensors: dict[str, Tensor], header: dict[str, object]) -> None:
    plain = {name: t.detach().cpu().flatten().clone().view(t.shape) for name, t in tensors.items()}
    described = json.dumps({"format_version": FORMAT_VERSION, **header})
    write_atomically(path, safetensors.torch.save(plain, {"linstereo": described}))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict]:
    if not path.is_file():
        raise Fault("weights", f"The weights file {path} does not exist", _CURE)
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["linstereo"])
            version = header["format_version"]
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, OSError, ValueError, RecursionError) as error:
        seen = f"The weights file {path} is damaged or is not safetensors ({first_line(error)})"
        raise Fault("weights", seen, _CURE) from error
    except (KeyError, TypeError) as error:
        raise Fault("weights", f"{path} does not hold LinStereo weights", _CURE) from error
    if any(tensor.dtype != torch.float32 for tensor in tensors.values()):
        raise Fault("weights", f"{path} holds values that are not 32-bit floats", _CURE)
    if version not in range(1, FORMAT_VERSION + 1):
        seen = f"The weights file {path} has format {version!r:.20}"
        seen += f"; this release reads 1 to {FORMAT_VERSION}"
        raise Fault("weights", seen, "Upgrade linstereo_ros")
    return tensors, header


def migrated(stored: dict[str, Tensor], header: dict, new: dict[str, Tensor]) -> dict[str, Tensor]:
    """Format 1 lacks the propagation, which changes nothing with the values in a `new` network."""
    if header["format_version"] > 1:
        return stored
    return {name: t for name, t in new.items() if "refinement.propagation." in name} | stored


def digest(tensors: dict[str, Tensor]) -> str:
    sha = hashlib.sha256()
    for name in sorted(tensors):
        sha.update(tensors[name].detach().cpu().numpy().tobytes())
    return sha.hexdigest()


def identity(network: LinStereo) -> str:
    """Differs between any two loaded networks that compile differently."""
    return digest(trained_part(network) | network.ranges)


def frozen_digest(network: LinStereo) -> str | None:
    frozen: dict[str, Tensor] = {n: p for n, p in network.named_parameters() if not p.requires_grad}
    return digest(frozen) if frozen else None


def save(
    path: Path,
    network: LinStereo,
    weights: dict[str, Tensor],
    steps: int,
    ranges: Ranges | None = None,
    run: dict[str, object] | None = None,
) -> None:
    """`steps` counts all the training that the weights have had; `run` says how to go on."""
    header = {"architecture": asdict(network.architecture), "steps": steps, "run": run}
    if ranges:
        header["ranges"] = {
            name: r.double().round(decimals=3).tolist() for name, r in ranges.items()
        }
    digests = {"sha256": digest(weights), "backbone_sha256": frozen_digest(network)}
    write_tensors(path, weights, header | digests)


def assign(network: LinStereo, weights: dict[str, Tensor], source: Path) -> None:
    copy_into(trained_part(network), weights, source)


def copy_into(wanted: dict[str, Tensor], weights: dict[str, Tensor], source: Path) -> None:
    """Strict: every wanted tensor is given, with its shape, and nothing else is."""
    shapes = [{(name, t.shape) for name, t in side.items()} for side in (wanted, weights)]
    if misfits := sorted({name for name, _ in shapes[0] ^ shapes[1]}):
        seen = f"The weights in {source} do not fit the architecture, first at {misfits[0]}"
        raise Fault("weights", seen, _CURE)
    for name, parameter in wanted.items():
        parameter.data.copy_(weights[name])


def _architecture(header: dict, weights: dict[str, Tensor], source: Path) -> Architecture:
    """A few wrong digits could ask for gigabytes, so its size is checked before it is built."""
    architecture = from_mapping(Architecture, header["architecture"])
    with torch.device("meta"):
        decoder = LinStereo(architecture, torch.nn.Identity())
    if sum(map(torch.numel, decoder.parameters())) > 2 * sum(map(torch.numel, weights.values())):
        raise Fault("weights", f"The weights in {source} do not fit the architecture", _CURE)
    return architecture


def _ranges(network: LinStereo, header: dict, source: Path) -> Ranges:
    shapes = {name: (2, layer.in_channels) for name, layer in costly_layers(network).items()}
    with suppress(AttributeError, TypeError, ValueError, RuntimeError, OverflowError):
        ranges = {name: torch.tensor(r).float() for name, r in header.get("ranges", {}).items()}
        if all(r.shape == shapes.get(name) and r.isfinite().all() for name, r in ranges.items()):
            return ranges
    raise Fault("weights", f"The ranges in {source} do not fit the architecture", _CURE)


def load(path: Path, backbone_weights: str = "") -> tuple[LinStereo, int]:
    """The network in eval mode, and the number of steps it was trained for."""
    weights, header = read_tensors(path)
    if "architecture" not in header:
        raise Fault("weights", f"{path} holds a trainer's state, not a model's weights", _CURE)
    finite = all(tensor.isfinite().all() for tensor in weights.values())
    if not finite or header.get("sha256") != digest(weights):
        seen = f"The weights file {path} is damaged: its values are not finite or fail the checksum"
        raise Fault("weights", seen, _CURE)
    if type(header.get("steps")) is not int or header["steps"] < 1:
        raise Fault("weights", f"The weights in {path} have had no training", _CURE)
    network = build(_architecture(header, weights, path), backbone_weights)
    if header.get("backbone_sha256") != frozen_digest(network):
        seen = f"{path} was trained with other weights of {network.architecture.backbone}"
        raise Fault("weights", seen, "Set backbone_weights to the folder that training used")
    assign(network, migrated(weights, header, trained_part(network)), path)
    network.ranges = _ranges(network, header, path)
    return network.eval(), header["steps"]
