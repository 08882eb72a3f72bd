"""A survey's folder: colour and depth images as Open3D reads them, and the depth video."""

import json
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from linstereo_ros.camera.depth import DepthFrame
from linstereo_ros.camera.geometry import Rig
from linstereo_ros.common.colour import as_rgb
from linstereo_ros.common.files import write_atomically
from linstereo_ros.faults import Fault, warning
from linstereo_ros.io.formats import write_png
from linstereo_ros.recordings.depth_video import ColourScale, DepthVideo
from linstereo_ros.recordings.source import Shot

RESERVE_BYTES = 1 << 21  # held back, to close the video on a full disk


def shown(frame: DepthFrame, metric: bool) -> np.ndarray:
    return frame.metres if metric else frame.measured


def _pinhole(rig: Rig) -> tuple[float, ...]:
    return rig.width, rig.height, rig.fx, rig.fy, rig.cx, rig.cy


class SurveyFolder(ExitStack):
    """Nothing is made before the first frame. However the block ends, what is written opens."""

    def __init__(self, path: Path, scale: ColourScale, rate: float) -> None:
        super().__init__()
        self.path, self.scale, self.written = path, scale, 0
        self._video = self.enter_context(DepthVideo(path / "depth.mp4", scale, rate))
        self._known = self._off_scale = self._too_far = 0

    def _begin(self, rig: Rig) -> None:
        self._rig = rig
        self.path.mkdir(parents=True, exist_ok=True)
        reserve = self.enter_context(TemporaryFile(dir=self.path, buffering=0))  # noqa: SIM115
        reserve.write(bytes(RESERVE_BYTES))
        if self.scale.metric:
            by_columns = [rig.fx, 0, 0, 0, rig.fy, 0, rig.cx, rig.cy, 1]
            entries: dict[str, object] = {"width": rig.width, "height": rig.height}
            entries |= {"intrinsic_matrix": list(map(float, by_columns))}
            write_atomically(self.path / "intrinsic.json", json.dumps(entries, indent=2).encode())

    def add(self, shot: Shot, image: np.ndarray, frame: DepthFrame) -> None:
        try:
            self._add(shot, image, frame)
        except OSError as error:
            seen = f"Cannot write {shot.name} to {self.path}: {error.strerror}"
            cure = "If the disk is full, free some space, or write less with --every or --scale"
            raise Fault("disk", f"{seen}. It holds {self.written} pairs", cure) from error

    def _add(self, shot: Shot, image: np.ndarray, frame: DepthFrame) -> None:
        if not self.written:
            self._begin(frame.rig)
        if not np.allclose(_pinhole(frame.rig), _pinhole(self._rig), atol=0.01):
            seen = (
                f"The images' size or calibration changes at {shot.name}, so the survey ends there"
            )
            raise Fault("calibration", seen, "Survey the rest by itself, with --start")
        name, image, values = (
            f"{shot.number:06}.png",
            as_rgb(image),
            shown(frame, self.scale.metric),
        )
        write_png(self.path / "color" / name, image)
        if self.scale.metric:
            try:
                write_png(self.path / "depth" / name, frame.millimetres)
            except OSError:
                (self.path / "color" / name).unlink()
                raise
        self.written += 1
        self._video.add(image, values, shot.name)
        known = values[::4, ::4][np.isfinite(values[::4, ::4])]
        self._known += known.size
        self._off_scale += int(((known < self.scale.low) | (known > self.scale.high)).sum())
        self._too_far += int((known > 65.535).sum()) * self.scale.metric

    def faults(self) -> list[Fault]:
        faults, known = [], max(self._known, 1)
        if self.written and not self._known:
            faults.append(warning("no depth", "No pixel of any pair has a known depth"))
        if (share := self._off_scale / known) > 0.1:
            seen = f"In depth.mp4, {share:.0%} of the known pixels lie outside {self.scale}"
            faults.append(warning("colours", seen, "Give --color-range to choose the scale"))
        if (share := self._too_far / known) > 0.1:
            seen = f"In depth/, {share:.0%} of the depths are 0, since 16 bits end at 65.535 m"
            faults.append(warning("too far", seen, "Check the baseline's units"))
        return faults
