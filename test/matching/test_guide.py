"""`best` runs at the images' own size first, and that guides its enlarged pass."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from linstereo_ros import StereoMatcher
from linstereo_ros.datasets.motorcycle import motorcycle
from linstereo_ros.model import start
from linstereo_ros.training.generated import GeneratedScenes


@pytest.fixture(scope="module")
def best():
    return StereoMatcher(backend="torch", device="cpu", max_disparity=64, quality="best")


@pytest.mark.parametrize(("lead", "chosen"), [(0.5, 5), (4, 20)])
def test_a_guide_settles_a_close_call_and_yields_to_clear_evidence(lead, chosen):
    logits = torch.full((1, 32, 1, 1), -10.0)
    logits[:, 5], logits[:, 20] = 0, lead
    guided = start.favouring(logits, torch.full((1, 1, 1, 1), 5.0))
    assert start.best_disparity(guided)[0].item() == pytest.approx(chosen, abs=0.01)


def test_the_guide_leaves_fewer_bad_pixels_in_generated_scenes(best, monkeypatch):
    scenes = GeneratedScenes(0, range(0), (192, 320))
    samples = [sample for sample, span in map(scenes.held_out, range(32)) if span == 64]

    def bad():
        return sum((abs(best(*s[:2]).disparity - s.disparity) > 2)[s.known].sum() for s in samples)

    guided = bad()
    monkeypatch.setattr(start, "GUIDE_LOGITS", 0.0)
    assert guided < 0.97 * bad()


def test_best_is_never_surer_than_its_guide(best):
    views = [view[100:260, 200:456] for view in motorcycle()[:2]]
    found = best(*views)
    guide = best(*views, replace(best.settings, quality="balanced"))
    assert np.all(found.confidence <= guide.confidence)
    assert (found.confidence < guide.confidence).mean() > 0.1 and found.valid.mean() > 0.4
    assert found.stage_ms.keys() == guide.stage_ms.keys()
