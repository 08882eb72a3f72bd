import pytest
import torch
from wall import pair

from linstereo_ros.evaluation.ablations import save_without
from linstereo_ros.faults import Fault
from linstereo_ros.model import checkpoint
from linstereo_ros.model.architecture import Architecture
from linstereo_ros.model.network import build

SHIPPED = checkpoint.locate(None)
VIEWS = [torch.from_numpy(view)[None] for view in pair(8, (96, 64))]


@pytest.fixture
def without(tmp_path):
    def load(part):
        save_without(part, SHIPPED, tmp_path / part)
        return checkpoint.load(tmp_path / part)[0]

    return load


@pytest.mark.parametrize("stride", [4, 8, 16])
@torch.no_grad()
def test_only_the_named_updater_keeps_its_state(without, stride):
    first, second = (
        state.hidden for state in without(f"updater{stride}").run(*VIEWS, 2, 32).states
    )
    assert list(map(torch.allclose, first, second)) == [stride == n for n in (4, 8, 16)]


@torch.no_grad()
def test_without_the_global_term_a_block_sees_only_its_surroundings(without):
    def reach(network):
        block, x = network.refinement.updaters[0].cell.block, torch.zeros(1, 32, 8, 40)
        changed = x.clone()
        changed[:, ::2, :, :10] = 1
        return (block(x) - block(changed))[..., 20:].abs().max()

    assert reach(without("global")) < 1e-6 and reach(checkpoint.load(SHIPPED)[0]) > 1e-3


def test_a_model_without_the_part_is_refused(tmp_path):
    network = build(Architecture(gate=False))
    checkpoint.save(tmp_path / "model", network, checkpoint.trained_part(network), 1)
    with pytest.raises(Fault, match="gated PALA"):
        save_without("updater8", tmp_path / "model", tmp_path / "ablated")
