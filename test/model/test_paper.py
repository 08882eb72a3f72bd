"""The paper preset's parts. DA3 is the real network, with random weights."""

import cv2
import numpy as np
import onnxruntime
import pytest
import safetensors.torch
import torch
from wall import pair

from linstereo_ros.backends.export import to_onnx
from linstereo_ros.backends.stage import Shape
from linstereo_ros.backends.stages import Backbone
from linstereo_ros.backends.tensorrt_runtime import build_engine
from linstereo_ros.datasets.motorcycle import motorcycle
from linstereo_ros.faults import Fault
from linstereo_ros.model import da3
from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.network import build
from linstereo_ros.model.prior import DepthPrior


def tensors(*images):
    return [torch.from_numpy(image.copy())[None] for image in images]


@pytest.fixture(scope="module")
def network(da3_folder):
    return build(Architecture(backbone="da3-small", start="prior"), str(da3_folder)).eval()


def test_the_prior_starts_within_a_pixel_on_a_real_pair():
    scene = motorcycle()
    truth = cv2.copyMakeBorder(scene.disparity, 0, 0, 0, 3, cv2.BORDER_REPLICATE)[2::4, 2::4]
    monocular = torch.from_numpy(1 / (0.03 * truth + 0.4))[None, None]
    start, inliers = DepthPrior()(*tensors(scene.left, scene.right), monocular)
    assert inliers[0] > 100 and np.nanmedian(np.abs(4 * start[0, 0].numpy() - truth)) < 1


def test_the_prior_falls_back_on_a_blank_pair():
    blank = np.full((96, 160, 3), 90, np.uint8)
    start, inliers = DepthPrior()(*tensors(blank, blank), torch.ones(1, 1, 24, 40))
    assert inliers == [0] and not start.any()


def test_our_monocular_depth_is_da3s_own(network, da3_folder):
    whole = da3.untrained("da3-small").eval()
    stored = safetensors.torch.load_file(da3_folder / "model.safetensors")
    whole.load_state_dict({k.removeprefix("model."): v for k, v in stored.items()}, strict=False)
    seen = []
    hook = network.backbone.frozen.backbone.register_forward_hook(
        lambda _, given, out: seen.append(out[0])
    )
    with torch.no_grad():
        ours = network.encode(*tensors(*pair()))[0].monocular
        theirs = whole["head"](seen[0], 84, 140, patch_start_idx=0)["depth"][:, :1]
    hook.remove()
    assert len(seen) == 1
    torch.testing.assert_close(
        ours, torch.nn.functional.interpolate(theirs, (24, 40), mode="bilinear")
    )


def test_the_backbone_stays_frozen_and_in_eval_mode(network):
    frozen = network.train().backbone.frozen
    assert not any(m.training for m in frozen.modules()) and not any(
        p.requires_grad for p in frozen.parameters()
    )
    network.eval()


def test_loading_is_strict_and_a_failure_says_what_to_do(da3_folder, tmp_path, monkeypatch):
    weights = safetensors.torch.load_file(da3_folder / "model.safetensors")
    del weights["model.backbone.pretrained.norm.weight"]
    safetensors.torch.save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(Fault, match=r"pretrained\.norm\.weight"):
        da3.pretrained("da3-small", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "empty"))
    with pytest.raises(Fault, match=r"Cannot download depth-anything/DA3-SMALL.*backbone_weights"):
        da3.pretrained("da3-small", "")


def test_the_backbones_export_matches_torch_and_builds_as_an_engine(network):
    shape = Shape((96, 160), 64)
    stage, images = Backbone(network, shape, None), tensors(*pair())
    graph = to_onnx(stage, [torch.zeros_like(image) for image in images])
    feed = {name: image.numpy() for name, image in zip(stage.inputs, images, strict=True)}
    with torch.no_grad():
        for ours, theirs in zip(
            onnxruntime.InferenceSession(graph).run(None, feed), stage(*images), strict=True
        ):
            np.testing.assert_allclose(ours, theirs, atol=2e-3)
    assert len(build_engine(to_onnx(Backbone(network, shape, torch.float16), images))) > 10**7
