"""An error bound for models that have no output for it."""

import numpy as np


def error_from_confidence(disparity: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    return np.interp(confidence, (0.4, 0.8, 0.95, 1), (5, 1.8, 0.8, 0.35)).astype(np.float32)
