"""Least-squares planes of disparity, from sums that can be pooled in any way."""

import numpy as np


def terms(x: np.ndarray, y: np.ndarray, d: np.ndarray) -> np.ndarray:
    """The nine things to sum over the points, on axis 1."""
    return np.stack((np.ones_like(d), x, y, d, x * x, x * y, y * y, x * d, y * d), 1)


def plane_at(sums: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`sums` has the terms on axis 0. Along a direction with no spread, the plane is level."""
    mx, my, md, xx, xy, yy, xd, yd = sums[1:] / sums[0]
    xx, xy, yy = xx - mx * mx + 0.05, xy - mx * my, yy - my * my + 0.05
    xd, yd, determinant = xd - mx * md, yd - my * md, xx * yy - xy * xy
    across, down = (xd * yy - yd * xy) / determinant, (yd * xx - xd * xy) / determinant
    return md - across * mx - down * my + across * x + down * y
