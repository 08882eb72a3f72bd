"""What the shipped weights and the mask make of difficult scenes."""

import cv2
import numpy as np
import pytest
from misses import both_generations
from wall import assert_at, cameras, measure, pair, pipeline

from linstereo_ros.datasets.motorcycle import motorcycle
from linstereo_ros.evaluation import sgbm

SIZE = (320, 192)


def noisy(image, seed, sigma=2.0):
    noise = np.random.default_rng(seed).normal(0, sigma, image.shape)
    return (image + noise).clip(0, 255).astype(np.uint8)


def layered(mask, near, far, colour=None):
    """A thing with the left-view shape `mask`, before a wall."""
    left, right = pair(far, SIZE)
    front = pair(0, SIZE)[0][::-1, ::-1] * np.float32([1, 0.7, 0.5])
    front = front if colour is None else 0.15 * front + colour
    left[mask] = front[mask]
    moved = np.roll(mask, -near, 1)
    moved[:, -near:] = False
    right[moved] = np.roll(front, -near, 1)[moved]
    return noisy(left, 1, 1), noisy(right, 2, 1)


def box(rows, columns):
    mask = np.zeros(SIZE[::-1], bool)
    mask[slice(*rows), slice(*columns)] = True
    return mask


@pytest.mark.parametrize("sigma", [1, 3, 6])
@pytest.mark.parametrize("colour", [(20, 110, 130), (150, 190, 240), (0, 0, 0), (3, 3, 3)])
def test_open_water_sky_and_darkness_are_unknown(colour, sigma):
    gradient = (
        np.linspace(1, 0.6, SIZE[1])[:, None, None]
        * np.linspace(0.85, 1, SIZE[0])[:, None]
        * colour
    )
    depth = measure(noisy(gradient, 1, sigma), noisy(gradient, 2, sigma), max_range=20.0).metres
    assert np.isnan(depth).mean() >= 0.995
    assert not np.isinf(depth).any()


def test_no_points_float_between_a_box_and_its_wall():
    depth = measure(*layered(box((50, 140), (140, 230)), 32, 8), cameras(SIZE, -32)).metres
    assert_at(depth[60:130, 150:220], 1.0, 0.95)
    assert_at(depth[:, 250:], 4.0, 0.9)
    assert ((depth > 1.25) & (depth < 3)).sum() == 0
    assert np.isnan(depth[56:134, 120:136]).mean() > 0.95  # hidden from the right camera
    assert np.isnan(depth[:, :7]).all()


@pytest.mark.parametrize("near", [72, 90, 120])
def test_a_thing_nearer_than_the_range_is_never_far_away(near):
    depth = measure(*layered(box((40, 150), (170, 280)), near, 8)).metres[46:144, 176:274]
    assert not (depth[8:-8, 8:-8] > 0.25).any()
    assert (depth > 0.25).mean() < 0.02  # the wall's depth reaches a little over the rim


def snow_a_lamp_and_a_rope(**settings):
    """The depth; and the masks of the lamp's middle and of the rope."""
    rope = box((0, 192), (200, 205))
    left, right = layered(rope, 20, 8, (200, 190, 120))
    rng = np.random.default_rng(0)
    for x, y, d in rng.integers((50, 5, 25), (170, 187, 45), (40, 3)).tolist():
        cv2.circle(left, (x, y), 1, (235, 235, 235), -1)
        cv2.circle(right, (x - d, y), 1, (235, 235, 235), -1)
    for view in (left, right):
        cv2.circle(view, (265, 90), 20, (255, 255, 255), -1)
    return measure(left, right, **settings).metres, box((78, 102), (253, 277)), rope


def test_snow_is_removed_while_a_rope_survives_and_a_lamp_makes_no_hole_in_its_wall():
    depth, lamp, rope = snow_a_lamp_and_a_rope()
    assert not (depth[:, :180] < 0.8).any()
    assert not (np.abs(depth[lamp] - 1.25) > 0.1).any()
    assert (np.abs(depth[rope] - 0.5) < 0.05).mean() > 0.5


@both_generations("part of it gets the wall's depth: see models/README.md", always=True)
def test_a_lamp_is_removed(model):
    depth, lamp, _ = snow_a_lamp_and_a_rope(model=model)
    assert np.isnan(depth[lamp]).all()


def test_black_margins_need_no_mask():
    left, right = pair(8, SIZE)
    rows, columns = np.indices(SIZE[::-1])
    margin = (rows < 6 + ((columns - 160) / 40) ** 2) | (columns > 310 - ((rows - 96) / 25) ** 2)
    left[margin] = 0
    right[(rows > 180 - ((columns - 140) / 50) ** 2) | (columns < 8 + ((rows - 96) / 30) ** 2)] = 0
    depth = measure(left, right).metres
    assert np.isnan(depth[margin]).all()
    assert_at(depth[30:160, 40:280], share=0.97)
    assert np.nanmax(np.abs(depth - 1.25)) < 0.25


def wrong_share_of_a_net(true, span, **settings):
    rows, columns = np.indices(SIZE[::-1])
    net = box((30, 162), span) & ((columns % 16 < 3) | (rows % 16 < 3))
    water = np.full((*SIZE[::-1], 3), (20, 90, 110), float)
    views = [noisy(water + 110 * np.roll(net, -d, 1)[..., None], d + 1) for d in (0, true)]
    return (np.abs(measure(*views, **settings).measured[net] - true) > 3).mean()


@pytest.mark.parametrize("generation", [1, 2])
@pytest.mark.parametrize("true", [8, 24, 40])
def test_a_net_with_its_edges_in_view_is_at_its_true_depth_or_unknown(true, model):
    assert wrong_share_of_a_net(true, (96, 243), model=model) < 0.01


@pytest.mark.parametrize("true", [8, 24, 40])
@pytest.mark.parametrize("span", [(0, 320), (0, 243), (96, 320)])
def test_an_endless_net_is_at_its_true_depth_or_unknown(true, span):
    assert wrong_share_of_a_net(true, span) < 0.01


def test_generation_1_puts_no_endless_net_at_a_wrong_depth_either(first_model):
    assert wrong_share_of_a_net(8, (0, 320), model=str(first_model)) < 0.01


@pytest.mark.parametrize("generation", [1, 2])
def test_one_view_three_times_as_bright(generation, model):
    left, right = (view // 3 for view in pair(8, SIZE))
    for view, x in ((left, 200), (right, 192)):
        view[60:120, x : x + 60] += 100
    depth = measure(left, (3.0 * right).clip(0, 255).astype(np.uint8), model=model).metres
    assert_at(depth[:, 20:180], share=0.9)
    clipped = depth[64:116, 204:256]
    assert not (np.abs(clipped - 1.25) > 0.03).any()
    assert generation == 2 or np.isnan(clipped).all()  # which may measure a clipped surface


def test_a_static_mask_removes_the_gripper(tmp_path):
    gripper = box((130, 192), (120, 220))
    cv2.imwrite(str(tmp_path / "mask.png"), 255 * (~gripper).astype(np.uint8))
    depth = measure(*layered(gripper, 40, 8), mask=str(tmp_path / "mask.png")).metres
    assert np.isnan(depth[gripper]).all()
    assert_at(depth[:120])


def test_a_real_pair_beats_sgbm_and_more_iterations_do_no_harm():
    scene = motorcycle()
    known = np.isfinite(scene.disparity)

    def bad(disparity):
        return (np.abs(disparity - scene.disparity)[known] > 2).mean()

    two, eight = (
        bad(pipeline(iterations=t).matcher(scene.left, scene.right).disparity) for t in (2, 8)
    )
    assert two < 0.95 * bad(sgbm.at_its_best(scene.left, scene.right, 64)[0])
    assert eight < 1.02 * two
