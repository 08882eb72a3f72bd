"""A pair that is ready for the matcher, and the way from the matcher's result back to the pair."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import cv2
import numpy as np

from linstereo_ros.camera.features import Matches, match_features
from linstereo_ros.camera.geometry import Calibration, Rig
from linstereo_ros.camera.layout import left_part
from linstereo_ros.camera.rectification import Optics, remap_of
from linstereo_ros.camera.remap import Remapped, View, resized, widened
from linstereo_ros.faults import Fault
from linstereo_ros.settings import PipelineSettings

SIDES = ("left", "right")


@dataclass(frozen=True)
class Views:
    """A checked and rectified pair at the working scale."""

    left: np.ndarray
    right: np.ndarray
    rig: Rig
    settings: PipelineSettings  # as they were then, so that a live change never splits a frame
    frame_id: str
    unmasked: np.ndarray | None
    identical: bool
    faults: list[Fault]  # those that do not stop the frame
    optics: tuple[Optics, Optics] | None = None  # what made them from the cameras' images
    notices: tuple[str, ...] = ()  # for the log, once: what is assumed of the images and files

    @cached_property
    def matches(self) -> Matches:
        return match_features(self.left, self.right)

    @classmethod
    def of(cls, left: View, right: View, *others: Any) -> "Views":
        """A view that is still to be remapped becomes an array when it is first read."""
        views = cls(cast(np.ndarray, left), cast(np.ndarray, right), *others)
        fields = vars(views)
        fields["_pending"] = {n: fields.pop(n) for n in SIDES if isinstance(fields[n], Remapped)}
        return views

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_pending", ()):
            raise AttributeError(name)
        return vars(self)["_pending"][name].array

    def shifted(self) -> tuple[View, View]:
        """Black margins on opposite sides shift one view against the other, and lose no pixel."""

        def view(side: str, *margins: int) -> View:
            if pending := vars(self).get("_pending", {}).get(side):
                return replace(pending, margins=margins)
            return widened(getattr(self, side), *margins)

        before, after = max(self.rig.shift, 0), max(-self.rig.shift, 0)
        return view("left", before, after), view("right", after, before)

    def unshifted(self, result: np.ndarray) -> np.ndarray:
        """The part of a matcher's result that lies over the left view."""
        return result[:, max(self.rig.shift, 0) :][:, : self.rig.width]

    def measured(self, disparity: np.ndarray, valid: np.ndarray) -> np.ndarray:
        """From the matcher's: the disparity with Z = f t / d, and NaN where it is unknown."""
        disparity = self.unshifted(disparity) - np.float32(self.rig.shift + self.rig.offset)
        if self.optics and (port := self.optics[0].port):
            axes = self.optics[0].axis, self.optics[1].axis
            disparity = port.from_the_lens(disparity, self.rig, axes)
        valid = self.unshifted(valid) & (disparity > (np.inf if self.identical else 0.1))
        if self.unmasked is not None:
            valid &= self.unmasked
        return cv2.copyTo(disparity, valid.view(np.uint8), np.full_like(disparity, np.nan))

    @property
    def plain_depth(self) -> bool:
        """Whether depth is f t over the matcher's disparity less a constant."""
        port = self.optics and self.optics[0].port
        return not (port and (port.distance or port.thickness))

    def like_left(self, image: np.ndarray) -> np.ndarray:
        """Another image from the left camera, such as its colour one, over `left`."""
        if self.optics is None:
            return resized(image, (self.rig.width, self.rig.height))
        part = left_part(image, self.optics[0].size, self.settings.layout)
        return remap_of(self.optics[0]).apply(image if part is None else part)

    def corrected_cameras(self) -> tuple[Calibration, Calibration]:
        """The calibration with the knock taken into it, for rectifying the cameras' raw images."""
        assert self.optics, "only a pipeline's views know their cameras"
        left, right = self.optics
        knock = right.knock
        if right.port and right.port.shared:  # the window did not turn with the camera
            knock = knock._replace(pitch=knock.pitch * right.port.index)
        knock = knock._replace(shift=knock.shift * right.view.fy / right.air.fy)
        return left.camera.with_lens(), knock.included_in(right.camera)
