import numpy as np
import pytest
from wall import pipeline

from linstereo_ros.datasets.motorcycle import motorcycle
from linstereo_ros.matching.planes import fit_planes
from linstereo_ros.model import checkpoint
from linstereo_ros.settings import MatcherSettings

ROWS, COLUMNS = np.indices((203, 317), np.float32)
WALL = 20 + 0.04 * COLUMNS + 0.02 * ROWS
MIDDLE = np.s_[60:140, 100:220]


def sagging_wall():
    """A plain wall, measured well only around its middle."""
    sag = 3 * np.exp(-(((ROWS - 100) / 30) ** 4) - ((COLUMNS - 160) / 45) ** 4)
    confidence = np.full_like(WALL, 0.97)
    confidence[MIDDLE] = 0.4
    return np.full((*WALL.shape, 3), 120, np.uint8), WALL - sag, confidence


def test_a_sagging_wall_is_straightened():
    image, disparity, confidence = sagging_wall()
    fit_planes(image, disparity, confidence)
    assert np.abs(disparity - WALL).max() < 0.4


def test_a_rope_does_not_move_with_the_wall_behind_it():
    image, disparity, confidence = sagging_wall()
    rope = np.s_[:, 160:163]
    image[rope], disparity[rope], confidence[rope] = 200, 45, 0.6
    fit_planes(image, disparity, confidence)
    assert (disparity[rope] == 45).all()


def test_a_doubtful_obstacle_is_not_flattened_into_the_wall():
    image, _, confidence = sagging_wall()
    box, disparity = np.s_[64:136, 104:216], WALL.copy()
    image[box], disparity[box] = 60, 36
    fit_planes(image, disparity, confidence)
    assert np.abs(disparity[box] - 36).max() < 0.5


@pytest.mark.parametrize("shape", [(1, 1), (15, 400), (16, 16), (17, 23), (64, 2048)])
@pytest.mark.parametrize("confidence", [0, 0.5, 1])
def test_a_flat_wall_of_any_size_stays(shape, confidence):
    disparity = np.full(shape, 150, np.float32)
    fit_planes(np.zeros((*shape, 3), np.uint8), disparity, np.full_like(disparity, confidence))
    np.testing.assert_allclose(disparity, 150, atol=1e-3)


def test_planes_are_fitted_by_default_for_generation_1_alone(first_model, tmp_path):
    (tmp_path / "damaged").write_bytes(first_model.read_bytes()[:1000])
    assert pipeline(model=str(first_model)).matcher.settings.plane_fit is True
    assert pipeline(model=str(first_model), plane_fit=False).matcher.settings.plane_fit is False
    for model in ("", checkpoint.locate(None), tmp_path / "damaged", tmp_path / "missing"):
        assert MatcherSettings(model=str(model)).plane_fit is False


def test_the_matcher_fits_planes_if_told_to():
    scene = motorcycle()
    left, right = (np.ascontiguousarray(v[150:277, 200:421]) for v in (scene.left, scene.right))
    fitted, raw = (pipeline(plane_fit=on).matcher(left, right) for on in (True, False))
    assert not np.array_equal(fitted.disparity, raw.disparity)
    fit_planes(left, raw.disparity, raw.confidence)
    np.testing.assert_allclose(fitted.disparity, raw.disparity.clip(0), atol=1e-4)


BLANK = np.s_[:120, :110]


def wall_with_a_blank():
    """The wall's corner has no evidence, and was filled from a shelf that stands below it."""
    image, disparity = np.full((*WALL.shape, 3), 120, np.uint8), WALL.copy()
    confidence = np.full_like(WALL, 0.97)
    image[120:, :110], disparity[:, :110], confidence[BLANK] = 30, 50, 0.02
    return image, disparity, confidence


def test_a_wall_continues_into_a_blank_which_stays_unsure():
    image, disparity, confidence = wall_with_a_blank()
    fit_planes(image, disparity, confidence)
    assert np.abs(disparity - WALL)[BLANK].max() < 0.4
    assert np.abs(disparity[120:, :110] - 50).max() < 0.4
    np.testing.assert_array_equal(confidence, wall_with_a_blank()[2])


@pytest.mark.parametrize("objection", ["another colour", "detail", "something behind the wall"])
def test_a_blank_that_may_be_something_else_is_not_put_on_the_wall(objection):
    image, disparity, confidence = wall_with_a_blank()
    if objection == "another colour":
        image[BLANK] = 220
    elif objection == "detail":
        image[BLANK] = np.where(COLUMNS[BLANK] % 32 < 16, 100, 140)[..., None]
    else:
        disparity[120:, :110] = 5
    fit_planes(image, disparity, confidence)
    assert np.median((disparity - WALL)[BLANK]) > 10


def test_a_guess_never_replaces_a_kept_pixel(monkeypatch, first_model):
    def guess_everywhere(colour, cells, sureness, cell):
        yield np.ones(cells.shape, bool), np.full(cells.shape, 55.0)

    monkeypatch.setattr("linstereo_ros.matching.planes.continued_walls", guess_everywhere)
    left, right = (view[150:277, 200:421] for view in motorcycle()[:2])
    result = pipeline(model=str(first_model), confidence_threshold=0.05).matcher(left, right)
    guessed = result.disparity == 55
    assert guessed.any() and (result.valid & (result.confidence < 0.3)).any()
    assert not (guessed & result.valid).any()
