import numpy as np
import onnx
import onnxruntime
import pytest
from misses import missed

from linstereo_ros import StereoMatcher
from linstereo_ros.backends.parity import layered_pair
from linstereo_ros.cli import main


@pytest.fixture(scope="module", params=["first balanced", "shipped balanced", "shipped best"])
def exported(request, tmp_path_factory, first_model):
    folder, (name, quality) = tmp_path_factory.mktemp("export"), request.param.split()
    model = "" if name == "shipped" else str(first_model)
    options = f"--size 150x90 --max-disparity 64 --engines --focal-baseline 10 --quality {quality}"
    assert main(["export", str(folder), *options.split(), "--model", model]) == 0
    return folder, {"model": model, "quality": quality}


@pytest.fixture(scope="module")
def results(exported):
    views = layered_pair(90, 150, 64)[:2]
    session = onnxruntime.InferenceSession(exported[0] / "linstereo.onnx")
    left, right = (np.pad(view, ((0, 6), (0, 10), (0, 0)), "edge")[None] for view in views)
    outputs = session.run(None, {"left": left, "right": right})
    names = [output.name for output in session.get_outputs()]
    assert names[:2] == ["disparity", "confidence"]
    found = {name: x[0, 0, :90, :150] for name, x in zip(names, outputs, strict=True)}

    same = {"backend": "torch", "device": "cpu", "max_disparity": 64, **exported[1]}
    expected = StereoMatcher(speckle_size=0, **same)(*views)
    unfitted = StereoMatcher(plane_fit=False, **same)(*views).disparity
    return found, expected, unfitted


def test_the_whole_graph_gives_the_matchers_own_result(exported, results, request):
    if not exported[1]["model"]:
        request.applymarker(missed("its iterations magnify rounding: see docs/network.md"))
    found, expected, unfitted = results
    np.testing.assert_allclose(found["disparity"].clip(0), unfitted, atol=0.01)
    np.testing.assert_allclose(found["confidence"], expected.confidence, atol=0.01)
    np.testing.assert_allclose(found["error"], expected.error, rtol=0.02)
    kept = found["valid"]
    np.testing.assert_allclose(found["measured"][kept], expected.disparity[kept], atol=0.01)


def test_its_valid_pixels_are_the_matchers(exported, results):
    found, expected, _ = results
    kept = found["valid"]
    assert (kept == expected.valid).mean() > 0.999 and 0.3 < kept.mean() < 0.95
    least = 0.998 if exported[1]["quality"] == "best" else 1  # its four iterations magnify rounding
    assert np.isclose(found["measured"], expected.disparity, atol=0.01)[kept].mean() >= least
    assert np.isclose(found["confidence"], expected.confidence, atol=0.01)[kept].mean() >= least
    assert np.isclose(found["error"], expected.error, rtol=0.02)[kept].mean() >= least
    np.testing.assert_allclose(found["depth"], 10 / found["measured"], rtol=1e-5)
    assert np.isnan(found["measured"][~kept]).all()


def test_its_guesses_are_the_matchers_too(exported, results):
    """Where generation 2 is torn between depths, each iteration magnifies even FP32's rounding."""
    found, expected, unfitted = results
    least = 1 if exported[1]["model"] else 0.97
    assert np.isclose(found["disparity"].clip(0), unfitted, atol=0.01).mean() >= least
    assert np.isclose(found["confidence"], expected.confidence, atol=0.01).mean() >= least
    assert np.isclose(found["error"], expected.error, rtol=0.02).mean() >= least


def test_every_stage_builds_with_tensorrt_and_keeps_its_sums_in_fp32(exported):
    folder, count = exported[0], 11 if exported[1]["quality"] == "best" else 7
    assert len([path for path in folder.glob("*.engine") if path.stat().st_size > 10**3]) == count
    graph = onnx.shape_inference.infer_shapes(onnx.load(folder / "refine.onnx")).graph
    types = {v.name: v.type.tensor_type.elem_type for v in [*graph.value_info, *graph.output]}

    def types_of(*operations):
        return {types[node.output[0]] for node in graph.node if node.op_type in operations}

    assert types_of("Conv") == {onnx.TensorProto.FLOAT16}
    assert types_of("MatMul", "ReduceMean", "Sqrt", "Softmax") == {onnx.TensorProto.FLOAT}


def test_bytes_are_cast_before_anything_else_reads_them(exported):
    """It is all that JetPack's TensorRT can do with them."""
    readers = set()
    for path in exported[0].glob("*.onnx"):
        graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
        values = [*graph.input, *graph.value_info, *graph.output]
        held = {v.name for v in values if v.type.tensor_type.elem_type == onnx.TensorProto.UINT8}
        readers |= {node.op_type for node in graph.node if held.intersection(node.input)}
    assert readers == {"Cast"}
