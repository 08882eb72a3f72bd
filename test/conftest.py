import os
from importlib.util import find_spec
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from linstereo_ros.ros.dds import local_environment

ROOT = Path(__file__).parents[1]
os.environ.update(local_environment(), HF_HUB_DISABLE_TELEMETRY="1", ORT_DISABLE_TELEMETRY="1")
os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")]))
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if marker := item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA GPU")
        if marker.kwargs.get("tensorrt") and not any(map(find_spec, ("tensorrt", "tensorrt_rtx"))):
            pytest.skip("needs TensorRT as well as the GPU")


@pytest.fixture(autouse=True, scope="session")
def _own_cache(tmp_path_factory):
    os.environ["XDG_CACHE_HOME"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def da3_folder(tmp_path_factory):
    """The real DA3 Small with random weights, in a file with the published key names."""
    import safetensors.torch
    import torch

    from linstereo_ros.model import da3

    torch.manual_seed(0)
    weights = {f"model.{k}": v.clone() for k, v in da3.untrained("da3-small").state_dict().items()}
    aliased = [f"model.head.scratch.output_conv2_aux.{n}.2." for n in (1, 2, 3)]
    weights = {k: v for k, v in weights.items() if not k.startswith(tuple(aliased))}
    weights["model.cam_dec.fc_t.weight"] = torch.zeros(3, 8)
    folder = tmp_path_factory.mktemp("da3")
    safetensors.torch.save_file(weights, folder / "model.safetensors")
    return folder


@pytest.fixture(scope="session")
def first_model():
    """Generation 1. The default is generation 2."""
    return ROOT / "models/first.safetensors"


@pytest.fixture
def model(generation, first_model):
    """The setting for a test's `generation`."""
    return str(first_model) if generation == 1 else ""
