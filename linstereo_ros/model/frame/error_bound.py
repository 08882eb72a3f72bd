"""An error bound for generation 1, which has no output for it.

The constants minimise the pinball loss at 0.9, for the shipped weights' valid pixels in 64
held-out generated scenes of 256x384.
"""

from typing import TypeVar

import numpy as np
from torch import Tensor

Map = TypeVar("Map", np.ndarray, Tensor)
WHEN_SURE, PER_DOUBT, PER_PIXEL = 0.13, 11.0, 0.045


def error_from_confidence(disparity: Map, confidence: Map, zoom: float = 1.0) -> Map:
    """In pixels. `zoom` is the scale at which the network saw the images."""
    return (WHEN_SURE + PER_DOUBT * (1 - confidence)) * (1 / zoom + PER_PIXEL * disparity)
