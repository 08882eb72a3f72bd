"""An error bound for generation 1, which has no output for it.

The constants minimise the pinball loss at 0.9, for first.safetensors' valid pixels in 64
held-out generated scenes of 256x384.
"""

from typing import TypeVar

import numpy as np
from torch import Tensor

Map = TypeVar("Map", np.ndarray, Tensor)
WHEN_SURE, LINEAR, SQUARE = 0.27, 21.0, 14.0


def error_from_confidence(confidence: Map, zoom: float = 1.0) -> Map:
    """In pixels. `zoom` is the scale at which the network saw the images."""
    doubt = 1 - confidence
    return (WHEN_SURE + doubt * (LINEAR + SQUARE * doubt)) / zoom
