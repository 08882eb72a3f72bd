"""Disparity, depth and clouds as RGB pictures. Near is red, far is blue, unknown is black."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np

from linstereo_ros.camera.lengths import Length
from linstereo_ros.common.colour import as_rgb

WHITE, YELLOW = (255, 255, 255), (255, 230, 0)


def colour_map(values: np.ndarray, low: float, high: float) -> np.ndarray:
    known = np.isfinite(values)
    shares = (np.where(known, values, low) - low) / ((high - low) or 1)
    levels = (16 + 230 * shares.clip(0, 1)).astype(np.uint8)  # the ends of Turbo are nearly black
    colours = cv2.cvtColor(cv2.applyColorMap(levels, cv2.COLORMAP_TURBO), cv2.COLOR_BGR2RGB)
    return cv2.copyTo(colours, known.view(np.uint8))


def span(values: np.ndarray) -> tuple[float, float]:
    """The range of the finite values, without the outliers."""
    known = values[np.isfinite(values)]
    low, high = np.percentile(known, (1, 99)) if known.size else (0, 1)
    return float(low), float(high)


def disparity_picture(disparity: np.ndarray) -> np.ndarray:
    return _with_scale(disparity, *span(disparity), "{:.0f} px")


def depth_picture(metres: np.ndarray) -> np.ndarray:
    near, far = span(metres)
    return _with_scale(metres, far, near, "{:.2f} m")


def _with_scale(values: np.ndarray, blue: float, red: float, label: str) -> np.ndarray:
    width, (low, high) = values.shape[1], sorted((blue, red))
    bar = colour_map(np.tile(np.linspace(low, high, width), (14, 1)), blue, red)
    labels = _labels(width, 24, lambda share: label.format(low + share * (high - low)))
    return np.vstack([colour_map(values, blue, red), bar, labels])


def _labels(width: int, height: int, text_at: Callable[[float], str]) -> np.ndarray:
    labels, font, zoom = np.zeros((height, width, 3), np.uint8), cv2.FONT_HERSHEY_SIMPLEX, 0.5
    zoom = min(zoom, height / 36)
    for share in np.linspace(0, 1, min(max(width // 120, 2), 5)):
        text = text_at(share)
        room = width - 4 - cv2.getTextSize(text, font, zoom, 1)[0][0]
        place = (2 + round(share * room), round(0.72 * height))
        cv2.putText(labels, text, place, font, zoom, WHITE, 1, cv2.LINE_AA)
    return labels


class Preview:
    """A stream's depth in colour, with a scale in metres over its bottom rows.

    The colours span the scene by the logarithm of depth. They hold until the scene's range has
    moved by a good part of that span, so they do not flicker.
    """

    LEAST_SPAN, SLACK = 0.2, 0.15

    def __init__(self) -> None:
        self.ends: tuple[float, float] | None = None  # the logarithms of near and far

    def __call__(self, metres: np.ndarray) -> np.ndarray:
        logs = np.log(metres)
        if np.isfinite(sample := logs[::4, ::4]).any():
            near, far = span(sample)
            spare = max(self.LEAST_SPAN - (far - near), 0) / 2
            ends = near - spare, far + spare
            moved = np.abs(np.subtract(ends, self.ends)).max() if self.ends else np.inf
            if moved > self.SLACK * (ends[1] - ends[0]):
                self.ends = ends
        near, far = self.ends or (0.0, np.log(10))
        picture, (height, width) = colour_map(logs, far, near), metres.shape
        if rows := (16 if height >= 240 else 12 if height >= 64 else 0):
            bar = colour_map(np.tile(np.linspace(near, far, width), (rows // 3, 1)), far, near)
            labels = _labels(width, rows, lambda at: f"{np.exp(near + at * (far - near)):.2f} m")
            picture[-rows - len(bar) :] = np.vstack([bar, labels])
        return picture


def length_picture(left: np.ndarray, lengths: Iterable[Length]) -> np.ndarray:
    picture, font = as_rgb(left).copy(), cv2.FONT_HERSHEY_SIMPLEX
    zoom = max(picture.shape[1] / 1100, 0.4)
    line = max(round(1.5 * zoom), 1)
    for length in lengths:
        ends = [(round(x), round(y)) for x, y in length.pixels]
        for colour, width in (((0, 0, 0), 3 * line), (YELLOW, line)):
            cv2.line(picture, ends[0], ends[1], colour, width, cv2.LINE_AA)
            for end in ends:
                cv2.circle(picture, end, 4 * line, colour, width, cv2.LINE_AA)
        text = str(length).replace(" m ±", " +/-")  # OpenCV 4's fonts are ASCII
        (width, height), below = cv2.getTextSize(text, font, zoom, line)
        x, y = np.mean(ends, 0, dtype=int).tolist()
        x, y = max(min(x - width // 2, picture.shape[1] - width), 0), max(y - height, height + 2)
        cv2.rectangle(picture, (x - 2, y - height - 2), (x + width + 2, y + below), (0, 0, 0), -1)
        cv2.putText(picture, text, (x, y), font, zoom, YELLOW, line, cv2.LINE_AA)
    return picture


def cloud_picture(points: np.ndarray, colours: np.ndarray) -> np.ndarray:
    """An organised cloud [H, W, 3] in its colours, seen from above and to one side."""
    height, width = points.shape[:2]
    picture = np.full((height + 1, width + 1, 3), 24, np.uint8)
    known = np.isfinite(points[..., 2])
    if known.any():
        turned = points[known] @ cv2.Rodrigues(np.array([0.3, 0.45, 0.0]))[0].T
        low, high = np.percentile(turned[:, :2], (0.5, 99.5), axis=0)
        zoom = 0.95 * np.min((width, height) / (high - low + 1e-9))
        x, y = ((turned[:, :2] - (low + high) / 2) * zoom + (width / 2, height / 2)).astype(int).T
        inside = np.flatnonzero((x >= 0) & (x < width) & (y >= 0) & (y < height))
        order = inside[np.argsort(-turned[inside, 2])]  # the nearest are drawn last
        rows, columns = y[order, None] + (0, 0, 1, 1), x[order, None] + (0, 1, 0, 1)
        picture[rows, columns] = as_rgb(colours)[known][order, None]
    return picture[:height, :width]
