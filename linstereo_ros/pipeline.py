"""From a camera's images to metric depth, or to a fault. Every front end goes through it."""

from collections.abc import Callable, Collection
from dataclasses import fields, replace
from pathlib import Path

import cv2
import numpy as np

from linstereo_ros.camera import alignment
from linstereo_ros.camera.depth import DepthFrame
from linstereo_ros.camera.frozen import FrozenViews, same
from linstereo_ros.camera.geometry import Calibration
from linstereo_ros.camera.knock import Knock
from linstereo_ros.camera.layout import split
from linstereo_ros.camera.mask import Mask
from linstereo_ros.camera.mounting import assumption, mounted
from linstereo_ros.camera.realignment import Realigner
from linstereo_ros.camera.rectification import remap_of
from linstereo_ros.camera.remap import Remap, Remapped, View, resized, size_of
from linstereo_ros.camera.stereo_calibration import StereoCalibration
from linstereo_ros.camera.views import Views
from linstereo_ros.common.colour import grey
from linstereo_ros.faults import Fault, Level, first_line, warning
from linstereo_ros.io.calibration import read_pair, read_stereo
from linstereo_ros.io.images import read_image
from linstereo_ros.matching.matcher import (
    EVERYTHING,
    StereoMatcher,
    StereoResult,
    require_equal_sizes,
)
from linstereo_ros.model.frame.options import Geometry
from linstereo_ros.settings import MatcherSettings, PipelineSettings

__all__ = ["Cameras", "Pipeline", "Views", "resized"]
Cameras = tuple[Calibration, Calibration]
Measured = tuple[DepthFrame, StereoResult]
REALIGN_PAIRS = 5  # without `background`, one pair in so many is searched for a knock


class Pipeline:
    """`measure(prepare(left, right))`, for one camera's pairs in order.

    With `background` nothing slow happens in those two: torch serves while the network compiles,
    and a knock is looked for only by `check`, which another thread may call.
    """

    def __init__(self, settings: PipelineSettings, background: bool = False) -> None:
        self.settings = settings  # replace it to change the live ones
        self._background, self._files, self._mask = background, _read_files(settings), None
        if settings.mask:
            image = read_image(Path(settings.mask).expanduser())
            self._mask = Mask(image, settings.mask, settings.layout)
        self.realigner, self._frozen = Realigner(), FrozenViews()
        options = {entry.name: getattr(settings, entry.name) for entry in fields(MatcherSettings)}
        self.matcher = StereoMatcher(background=background, **options)
        self.remaps_on_device = self.matcher.device != "cpu"

    @property
    def has_calibration(self) -> bool:
        """From files."""
        return self._files is not None

    @property
    def calibration_files(self) -> Cameras | None:
        """Their cameras, if the files state the images' size."""
        return self._files.cameras(self._files.size) if self._files and self._files.size else None

    def prepare(
        self,
        left: np.ndarray,
        right: np.ndarray | None = None,
        cameras: Cameras | None = None,
        frame_id: str = "",
        rectify: bool = False,
        stamp: int | None = None,
    ) -> Views:
        """Splits, checks and rectifies a pair: all that comes before the network.

        `cameras` replaces the files'. With neither, the views are good for disparity alone.
        Pairs that have a `stamp` are a stream, in which a frozen view is refused.
        """
        settings = self.settings
        left, right = split(left, right, settings.layout)
        require_equal_sizes(left, right)
        identical = same(left, right)
        if stamp is not None and not identical:
            self._frozen.check(left, right)
        cameras, raw, notes = self._calibration(cameras, size_of(left))
        raw = raw or rectify or settings.rectify
        both = (cameras[0], cameras[1]) if cameras else None
        ours, theirs, rig, found = mounted(both, size_of(left), raw, settings)
        faults = [*found, *(note for note in notes if note.level != Level.OK)]
        notices = (*(str(note) for note in notes if note.level == Level.OK), assumption(ours))
        if identical and np.ptp(grey(left)) > 0:  # two covered lenses are no wiring mistake
            seen = "The left and right images are identical, so there is no depth"
            faults.append(Fault("same image", seen, "Give each input its own camera's topic"))
        frame_id = settings.frame_id or frame_id or ours.camera.frame_id
        if not frame_id:
            seen = "The left image and its calibration have no frame_id, so RViz drops the cloud"
            faults.append(warning("frame_id", seen, "Set the frame_id parameter"))
        remap = remap_of(ours)
        unmasked = self._mask.unmasked(ours.size, remap) if self._mask else remap.seen
        first = self._remapped(left, remap)

        def with_knock(knock: Knock) -> Views:
            optics = replace(theirs, knock=knock)
            pair = first, self._remapped(right, remap_of(optics))
            doubts = [*faults, *alignment.knocked(optics)]
            return Views.of(
                *pair, rig, settings, frame_id, unmasked, identical, doubts, (ours, optics), notices
            )

        if not settings.realign:
            return with_knock(Knock())
        views = with_knock(knock := self.realigner.knock_of(theirs))
        if not self._background and self.realigner.pairs % REALIGN_PAIRS == 1:
            self._look_for_a_knock(views)
        return views if self.realigner.knock == knock else with_knock(self.realigner.knock)

    def measure(self, views: Views) -> tuple[DepthFrame, StereoResult]:
        return self.start(views)()

    def start(self, views: Views, wanted: Collection[str] = EVERYTHING) -> Callable[[], Measured]:
        """The device's part of `measure`. What it returns does the rest, on any thread."""
        rig, settings = views.rig, views.settings
        plain = Geometry(
            rig.fx * rig.baseline, rig.shift + rig.offset, settings.min_range, settings.max_range
        )
        geometry = plain if views.plain_depth else None
        try:
            finish = self.matcher.start(*views.shifted(), settings, wanted, geometry)
        except (MemoryError, RuntimeError, cv2.error) as error:
            seen = f"The {self.matcher.backend} back end failed on a frame ({first_line(error)})"
            cure = "If it ran out of memory, lower scale or max_disparity"
            raise Fault("back end", seen, cure) from error
        return lambda: _measured(views, finish())

    def check(self, views: Views) -> list[Fault]:
        """What sparse features say against a pair: swapped, raw, not rectified, or too near."""
        if self._background and views.settings.realign:
            self._look_for_a_knock(views)
        return alignment.doubts(views)

    def _remapped(self, image: np.ndarray, remap: Remap) -> View:
        later = self.remaps_on_device and remap.maps is not None
        return Remapped(image, remap) if later else remap.apply(image)

    def _look_for_a_knock(self, views: Views) -> None:
        if views.optics and not views.identical and (knock := alignment.knock_in(views)):
            self.realigner.add(views.optics[1], knock)

    def _calibration(
        self, given: Cameras | None, size: tuple[int, int]
    ) -> tuple[Cameras | None, bool, list[Fault]]:
        """The cameras; whether their files describe raw images; and what reading those noted."""
        if self._files is None or given not in (None, self.calibration_files):
            return given, False, []
        return self._files.cameras(size), self._files.is_raw(size), self._files.notices


def _measured(views: Views, result: StereoResult) -> Measured:
    frame = DepthFrame(
        views.rig,
        views.settings,
        views.measured(result.disparity, result.valid),
        views.unshifted(result.confidence),
        lambda: views.unshifted(result.error),
    )
    if result.metres is not None:
        frame.take_metres(views.unshifted(result.metres))
    return frame, result


def _read_files(settings: PipelineSettings) -> StereoCalibration | None:
    if settings.calibration:
        return read_stereo(Path(settings.calibration).expanduser())
    if settings.left_calibration:
        paths = settings.left_calibration, settings.right_calibration
        return read_pair(*(Path(path).expanduser() for path in paths))
    return None
