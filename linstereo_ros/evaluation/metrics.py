"""One pair's scores. A score that its labels cannot give is NaN."""

import numpy as np

from linstereo_ros.datasets.pairs import LabelledPair
from linstereo_ros.io import pictures

KEPT_SHARES = (100, 90, 80, 70, 50)
BAD = 2  # px, for the scores that name no threshold


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if values.size else float("nan")


def disparity_scores(
    pair: LabelledPair, disparity: np.ndarray, where: np.ndarray
) -> dict[str, float]:
    where = where & np.isfinite(pair.disparity)
    truth = pair.disparity[where]
    error = np.abs(disparity[where] - truth)
    rates = {f">{n} px %": 100 * _mean(error > n) for n in (1, 2, 3)}
    return {
        "EPE px": _mean(error),
        **rates,
        "D1 %": 100 * _mean((error > 3) & (error > truth / 20)),
    }


def mask_scores(pair: LabelledPair, disparity: np.ndarray, valid: np.ndarray) -> dict[str, float]:
    """Of the pixels that would be published. Depth is held within twice the scene's farthest."""
    known = np.isfinite(pair.disparity)
    truth, found = (values[known & valid] + pair.doffs for values in (pair.disparity, disparity))
    held = np.maximum(found, truth.min(initial=np.inf) / 2)
    return {
        "kept %": 100 * _mean(valid[known]),
        f">{BAD} px %": 100 * _mean(np.abs(found - truth) > BAD),
        "AbsRel": _mean(np.abs(truth / held - 1)),
        "RMSE m": pair.focal_baseline * _mean((1 / held - 1 / truth) ** 2) ** 0.5,
    }


def obstacle_scores(
    pair: LabelledPair, disparity: np.ndarray, valid: np.ndarray, error: np.ndarray | None = None
) -> dict[str, float]:
    """A valid pixel that is too far, by over 3 px and 10 %, is seen through: a mapper clears it."""
    known = np.isfinite(pair.disparity)
    miss, kept = (disparity - pair.disparity)[known], valid[known]
    margin = np.maximum(3, pair.disparity[known] / 10)
    within = np.zeros(0) if error is None else (np.abs(miss) <= error[known])[kept]
    return {
        "seen through %": 100 * _mean(kept & (miss < -margin)),
        "measured %": 100 * _mean(kept & (np.abs(miss) <= margin)),
        "valid within bound %": 100 * _mean(within),
    }


def ranking_scores(
    pair: LabelledPair, disparity: np.ndarray, confidence: np.ndarray
) -> dict[str, float]:
    """The bad share among the most confident pixels."""
    known = np.isfinite(pair.disparity)
    bad = (np.abs(disparity - pair.disparity) > BAD)[known][np.argsort(-confidence[known])]
    return {f"best {n} %": 100 * _mean(bad[: len(bad) * n // 100]) for n in KEPT_SHARES}


def error_picture(pair: LabelledPair, disparity: np.ndarray, valid: np.ndarray) -> np.ndarray:
    """The disparity, and its errors: red if kept, yellow if dropped. Blue is right but dropped."""
    bad = np.abs(disparity - pair.disparity) > BAD
    marked = pair.left // 3
    marked[~valid] += np.array([0, 0, 110], np.uint8)
    marked[bad & valid], marked[bad & ~valid] = (255, 0, 0), (255, 220, 0)
    return np.hstack([pictures.colour_map(disparity, *pictures.span(pair.disparity)), marked])
