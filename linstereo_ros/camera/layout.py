"""Both views in one frame."""

import numpy as np

from linstereo_ros.faults import Fault


def split(left: np.ndarray, right: np.ndarray | None, layout: str) -> tuple[np.ndarray, np.ndarray]:
    """The left view is the left half, or the top one."""
    if layout == "separate":
        if right is None:
            cure = "Give it, or set layout to side_by_side or top_bottom if one frame holds both"
            raise Fault("layout", "There is no right image", cure)
        return left, right
    if right is not None:
        seen = f"The layout {layout} takes one frame with both views, but there are two"
        raise Fault("layout", seen, "Give one, or set layout to separate")
    axis, side = (1, "width") if layout == "side_by_side" else (0, "height")
    if left.shape[axis] % 2:
        seen = f"A {layout} frame needs an even {side}, but this is {left.shape[1]}x{left.shape[0]}"
        raise Fault("layout", seen, "Check layout, and that the frame is not cropped")
    first, second = np.split(left, 2, axis)
    return np.ascontiguousarray(first), np.ascontiguousarray(second)


def left_part(image: np.ndarray, size: tuple[int, int], layout: str) -> np.ndarray | None:
    """An image that is shaped like a view of this size, or like the whole frame, over the left
    view. None if it has another shape."""
    height, width = image.shape[:2]
    halves = {"side_by_side": image[:, : width // 2], "top_bottom": image[: height // 2]}
    for part in (image, halves.get(layout, image)):
        if part.size and abs(part.shape[1] / part.shape[0] * size[1] / size[0] - 1) <= 0.01:
            return part
    return None
