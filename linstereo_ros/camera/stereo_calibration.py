"""What a calibration file says of a stereo camera, for each size of image that it describes."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from linstereo_ros.camera.field_of_view import Lens, Pose, rectifying
from linstereo_ros.camera.geometry import Calibration
from linstereo_ros.faults import Fault

Size = tuple[int, int]
Cameras = tuple[Calibration, Calibration]
OFF_CENTRE = 0.15  # of the image's side: a principal point farther out belongs to another size


@dataclass(frozen=True)
class Raw:
    """Two lenses and the pose between them."""

    size: Size | None
    lenses: tuple[Lens, Lens]
    pose: Pose

    def cameras(self, size: Size) -> Cameras:
        if not self.size:
            _require_centred(self.lenses[0].cx, self.lenses[0].cy, size)
        return rectifying(self.lenses, self.pose, self.size or size)


@dataclass(frozen=True)
class Projected:
    """Two cameras whose P the file gives."""

    size: Size | None
    given: Cameras

    def cameras(self, size: Size) -> Cameras:
        if self.size:
            return self.given
        left, right = (replace(camera, width=size[0], height=size[1]) for camera in self.given)
        return left, right


class StereoCalibration:
    def __init__(self, modes: Sequence[Raw | Projected], notices: Iterable[Fault] = ()) -> None:
        self.modes = modes
        self.notices = list({str(notice): notice for notice in notices}.values())
        self._cameras: dict[Size, Cameras] = {}

    @property
    def size(self) -> Size | None:
        """One view's width and height, if the file is for just one size and states it."""
        return self.modes[0].size if len(self.modes) == 1 else None

    def cameras(self, size: Size) -> Cameras:
        """A size that the file states stays in the result, for `rig_of` to compare."""
        if size not in self._cameras:
            self._cameras = {size: self._mode(size).cameras(size)}
        return self._cameras[size]

    def is_raw(self, size: Size) -> bool:
        """Whether the file implies that images of this size need rectifying."""
        return isinstance(self._mode(size), Raw)

    def _mode(self, size: Size) -> Raw | Projected:
        if len(self.modes) == 1:
            return self.modes[0]
        modes = {mode.size: mode for mode in self.modes if mode.size}
        if size in modes:
            return modes[size]
        # Modes of one shape crop the sensor differently, so resized images could be of any.
        alike = [(w, h) for w, h in modes if abs(w * size[1] / (h * size[0]) - 1) < 0.02]
        if len(alike) == 1:
            return modes[alike[0]]
        sizes = ", ".join(f"{width}x{height}" for width, height in modes)
        seen = f"The calibration is for images of {sizes}, but these are {size[0]}x{size[1]}"
        cure = "Give images at one of those sizes, and set layout if a frame holds both views"
        raise Fault("calibration size", seen, cure)


def _require_centred(cx: float, cy: float, size: Size) -> None:
    if max(abs(cx / size[0] - 0.5), abs(cy / size[1] - 0.5)) > OFF_CENTRE:
        seen = (
            f"The calibration states no image size, and its principal point ({cx:.0f}, {cy:.0f}) "
            f"suggests about {2 * cx:.0f}x{2 * cy:.0f}, but these images are {size[0]}x{size[1]}"
        )
        cure = "Give images at the calibrated size, or add image_width and image_height to the file"
        raise Fault("calibration size", seen, cure)
