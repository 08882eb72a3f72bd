"""From a pair and its calibration to metric depth, or to a fault. The node and `bag` share it."""

from dataclasses import dataclass, fields
from pathlib import Path

import cv2
import numpy as np

from linstereo_ros.camera.depth import DepthFrame
from linstereo_ros.camera.geometry import Calibration, Rig, rig_of
from linstereo_ros.camera.rectification import rectified
from linstereo_ros.common.colour import grey
from linstereo_ros.faults import Fault, first_line, warning
from linstereo_ros.io.calibration import read_calibration
from linstereo_ros.io.images import read_image
from linstereo_ros.matching.matcher import StereoMatcher, StereoResult, require_equal_sizes
from linstereo_ros.settings import MatcherSettings, PipelineSettings

Cameras = tuple[Calibration, Calibration]


@dataclass(frozen=True)
class Views:
    """A checked pair at the working scale."""

    left: np.ndarray
    right: np.ndarray
    rig: Rig
    settings: PipelineSettings  # as they were then, so that a live change never splits a frame
    frame_id: str
    unmasked: np.ndarray | None
    identical: bool
    faults: list[Fault]  # those that do not stop the frame

    def unshifted(self, result: np.ndarray) -> np.ndarray:
        """The part of a matcher's result that lies over the left view."""
        return result[:, max(self.rig.shift, 0) :][:, : self.rig.width]


def resized(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    if image.shape[1::-1] == size:
        return image
    method = cv2.INTER_AREA if size[0] < image.shape[1] else cv2.INTER_CUBIC
    return cv2.resize(image, size, interpolation=method)


class Pipeline:
    def __init__(self, settings: PipelineSettings, background: bool = False) -> None:
        self.settings = settings  # replace it to change the live ones
        self.calibration_files: Cameras | None = None
        if settings.left_calibration:
            self.calibration_files = (
                read_calibration(Path(settings.left_calibration).expanduser()),
                read_calibration(Path(settings.right_calibration).expanduser()),
            )
        self._mask = _read_mask(Path(settings.mask).expanduser()) if settings.mask else None
        options = {entry.name: getattr(settings, entry.name) for entry in fields(MatcherSettings)}
        self.matcher = StereoMatcher(background=background, **options)

    def prepare(
        self,
        left: np.ndarray,
        right: np.ndarray,
        cameras: Cameras,
        frame_id: str = "",
        rectify: bool = False,
    ) -> Views:
        """Everything that can be checked without running the network."""
        settings = self.settings
        require_equal_sizes(left, right)
        height, width = left.shape[:2]
        rig, faults = rig_of(
            *cameras, (width, height), settings.baseline, settings.rescale_camera_info
        )
        identical = np.array_equal(left[::16], right[::16]) and np.array_equal(left, right)
        if identical and np.ptp(grey(left)) > 0:  # two covered lenses are no wiring mistake
            seen = "The left and right images are identical, so there is no depth"
            faults.append(Fault("same image", seen, "Give each input its own camera's topic"))
        frame_id = settings.frame_id or frame_id or cameras[0].frame_id
        if not frame_id:
            seen = "The left image and its calibration have no frame_id, so RViz drops the cloud"
            faults.append(warning("frame_id", seen, "Set the frame_id parameter"))
        if rectify:
            left, right = rectified(left, cameras[0]), rectified(right, cameras[1])
        size = max(round(width * settings.scale), 1), max(round(height * settings.scale), 1)
        unmasked = self._unmasked((width, height), size)
        left, right = resized(left, size), resized(right, size)
        return Views(
            left, right, rig.resized(*size), settings, frame_id, unmasked, identical, faults
        )

    def measure(self, views: Views) -> tuple[DepthFrame, StereoResult]:
        rig, shift = views.rig, views.rig.shift
        # Black margins on opposite sides shift one view against the other, and lose no pixel.
        before, after = max(shift, 0), max(-shift, 0)
        result = self._match(
            _widened(views.left, before, after),
            _widened(views.right, after, before),
            views.settings,
        )
        disparity = views.unshifted(result.disparity) - np.float32(shift + rig.offset)
        valid = views.unshifted(result.valid) & (disparity > (np.inf if views.identical else 0.1))
        if views.unmasked is not None:
            valid &= views.unmasked
        measured = cv2.copyTo(disparity, valid.view(np.uint8), np.full_like(disparity, np.nan))
        return DepthFrame(rig, views.settings, measured, views.unshifted(result.confidence)), result

    def _match(
        self, left: np.ndarray, right: np.ndarray, settings: PipelineSettings
    ) -> StereoResult:
        try:
            return self.matcher(left, right, settings)
        except (MemoryError, RuntimeError, cv2.error) as error:
            seen = f"The {self.matcher.backend} back end failed on a frame ({first_line(error)})"
            cure = "If it ran out of memory, lower scale or max_disparity"
            raise Fault("back end", seen, cure) from error

    def _unmasked(self, given: tuple[int, int], working: tuple[int, int]) -> np.ndarray | None:
        if self._mask is None:
            return None
        height, width = self._mask.shape
        if abs(width / height * given[1] / given[0] - 1) > 0.01:
            seen = (
                f"The mask is {width}x{height}, another shape than the {given[0]}x{given[1]} images"
            )
            raise Fault("mask", seen, "Paint the mask over a left image")
        return resized(self._mask, working) == 255


def _widened(image: np.ndarray, before: int, after: int) -> np.ndarray:
    return (
        cv2.copyMakeBorder(image, 0, 0, before, after, cv2.BORDER_CONSTANT)
        if before or after
        else image
    )


def _read_mask(path: Path) -> np.ndarray:
    image = grey(read_image(path))
    if not image.any():
        raise Fault("mask", f"The mask {path} is all black", "Paint white where depth is wanted")
    return (image > image.max() // 2) * np.uint8(255)
