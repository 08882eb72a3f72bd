import pytest
import torch

from linstereo_ros.model.fine_start import PatchVolume, fine_evidence
from linstereo_ros.model.planes import PlaneCandidate, fitted_planes
from linstereo_ros.model.verifier import mismatch

ROWS, COLUMNS = torch.meshgrid(torch.arange(24.0), torch.arange(40.0), indexing="ij")
WALL = (10 + 0.3 * COLUMNS - 0.2 * ROWS)[None]


@pytest.mark.parametrize("disparity", [0, 2, 4, 22])
@torch.no_grad()
def test_patches_match_at_every_second_pixel(disparity):
    torch.manual_seed(0)
    detail = torch.randn(1, 16, 8, 96)  # at stride 2
    volume = PatchVolume()(detail, detail.roll(-disparity // 2, 3), 32)[..., 8:-1]
    assert (volume.argmax(1) == disparity // 2).all()


def test_the_rival_is_the_likeliest_disparity_that_is_well_nearer():
    belief = torch.full((1, 16, 1, 1), -30.0)
    belief[0, [1, 5, 6, 11], 0, 0] = torch.tensor([-1, 0, -0.5, -4])
    found = fine_evidence(belief, belief, torch.full((1, 1, 1, 1), 5.3))
    assert found.rival.item() == 11
    assert found.certainty.item() == pytest.approx(belief.softmax(1).max())


def test_a_plane_reaches_into_doubtful_cells_but_not_across_an_edge():
    disparity, weight, low = WALL.clone(), torch.ones_like(WALL), torch.full_like(WALL, 0.05)
    disparity[:, 6:18, :12], weight[:, 6:18, :12] = 0, 1e-7
    disparity[..., 30:] = 40
    across = low.clone()
    across[..., 30] = 30
    plane, slope_x, slope_y, _ = fitted_planes(disparity, weight, across, low, ridge=0.01)
    torch.testing.assert_close(plane[..., :30], WALL[..., :30], atol=0.02, rtol=0)
    torch.testing.assert_close(plane[..., 30:], disparity[..., 30:], atol=0.02, rtol=0)
    assert [slope_x[0, 9, 3], slope_y[0, 9, 3]] == pytest.approx([0.3, -0.2], abs=0.01)


@torch.no_grad()
def test_the_plane_candidate_of_a_slanted_wall_is_the_wall():
    found = PlaneCandidate(4)(WALL[None], torch.zeros(1, 4, 12, 20))
    torch.testing.assert_close(found, WALL[None], atol=0.25, rtol=0)
    torch.testing.assert_close(
        found[..., 8:16, 12:28], WALL[None, :, 8:16, 12:28], atol=0.03, rtol=0
    )


def test_the_right_view_agrees_only_at_the_true_disparity():
    left = torch.randn(1, 2, 8, 64, generator=torch.Generator().manual_seed(0))
    disparity = torch.full((1, 1, 8, 64), 5.0)
    disparity[..., 4:, :] = 6
    found = mismatch(left, left.roll(-5, 3), disparity)[..., 6:]
    assert found[..., :4, :].max() < 1e-3 and found[..., 4:, :].mean() > 0.5
