"""Reads a video's frames with PyAV, up to any damage."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import numpy as np

from linstereo_ros.faults import Fault, first_line
from linstereo_ros.settings import check_size

SEEK_MARGIN = 2.0  # seconds: some containers land late
# Before version 19, PyAV refuses a file whose tags are not UTF-8, unless it is given this.
ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
)


def to_rgb(frame: Any) -> np.ndarray:
    """Turned as a player would show it."""
    turns = round(getattr(frame, "rotation", 0) / 90)
    return np.ascontiguousarray(np.rot90(frame.to_ndarray(format="rgb24"), turns))


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or first_line(error)


class Video:
    """`damage` says why `frames` stopped early."""

    def __init__(self, path: Path) -> None:
        self.path, self.damage = path, ""
        with self._open() as (container, stream):
            check_size(stream.codec_context.width, stream.codec_context.height, f"video {path}")
            # Frames that a camera drops lower the average, and a field rate doubles the guess.
            average, guessed = (float(r or 0) for r in (stream.average_rate, stream.guessed_rate))
            self.rate = (guessed if 0 < guessed < 1.9 * average else average or guessed) or 25.0
            self._indexed = "mp4" in container.format.name
            ticks = stream.frames if container.format.name == "avi" else stream.duration
            seconds = (container.duration or 0) / av.time_base
            self._own_length = bool(ticks)  # or else it is that of the longest stream
            self.seconds = float(ticks * stream.time_base) if ticks else seconds
            self._count = stream.frames

    @contextmanager
    def _open(self) -> Iterator[tuple[Any, Any]]:
        try:
            # An absolute path cannot be taken for a protocol, and nothing but files may be opened.
            container = av.open(
                str(self.path.absolute()),
                container_options={"protocol_whitelist": "file"},
                **ANY_TAGS,
            )
        except av.FFmpegError as error:
            seen = f"Cannot open {self.path} as a video ({_reason(error)})"
            cure = "If the recording was cut short, its index is lost: untrunc can rebuild it"
            mp4 = self.path.suffix.lower() in (".mp4", ".mov", ".m4v")
            raise Fault(
                "video", seen, cure if mp4 and not isinstance(error, OSError) else ""
            ) from error
        with container:
            if not container.streams.video or not container.streams.video[0].codec_context:
                raise Fault("video", f"{self.path} holds no video that PyAV can decode")
            yield container, container.streams.video[0]

    def frames(self, start: float = 0.0) -> Iterator[tuple[float, Any]]:
        """Each frame with its time, from `start` or before."""
        if start > SEEK_MARGIN:
            frames = self._frames(start - SEEK_MARGIN)
            if (first := next(frames, None)) and first[0] <= start:
                yield first
                yield from frames
                return
        yield from self._frames(0.0)

    def _frames(self, start: float) -> Iterator[tuple[float, Any]]:
        self.damage, time = "", -1 / self.rate
        with self._open() as (container, stream):
            origin = stream.start_time or 0
            try:
                if start:
                    container.seek(origin + int(start / stream.time_base), stream=stream)
                for frame in self._decode(container, stream):
                    if frame.pts is None and start:
                        return
                    stamped = (
                        float((frame.pts - origin) * stream.time_base)
                        if frame.pts is not None
                        else time
                    )
                    time = stamped if stamped > time else time + 1 / self.rate
                    yield time, frame
            except (av.FFmpegError, EOFError) as error:
                at = time + 1 / self.rate
                where = f"frame {round(at * self.rate)} ({at:.2f} s)"
                self.damage = f"{self.path} is damaged or cut off at {where}: {_reason(error)}"

    def _decode(self, container: Any, stream: Any) -> Iterator[Any]:
        decoder = stream.codec_context
        decoder.thread_count = 1  # threads report damage late, or not at all
        if decoder.name != "h264":  # which marks a frame that it has patched up
            decoder.options = {"err_detect": "explode"}
        broken, failure = None, None
        try:
            for broken in self._packets(container, stream):
                if broken.is_corrupt:
                    raise EOFError("a frame is incomplete")
                yield from _sound(decoder.decode(broken))
                broken = None
        except (av.FFmpegError, EOFError) as error:
            failure = error
        if isinstance(failure, _Patched):
            raise failure
        # The decoder holds back a few frames. Those before the damage are sound.
        for frame in _sound(decoder.decode(None)):
            if broken is None or (frame.pts or 0) < (broken.pts or 0):
                yield frame
        if failure:
            raise failure

    def _packets(self, container: Any, stream: Any) -> Iterator[Any]:
        """From the first keyframe, since a good recording may begin between two."""
        origin = float((stream.start_time or 0) * stream.time_base)
        count, reached, first, played = 0, 0.0, None, 0
        for packet in _demux(container):
            if packet.pts is not None and (packet.stream is stream or not self._own_length):
                reached = max(
                    reached, float((packet.pts + (packet.duration or 0)) * packet.time_base)
                )
            if packet.stream is not stream or not packet.size:
                continue
            count += 1
            if first is None and packet.is_keyframe:
                first = packet.pts or 0
            if first is not None:
                played += packet.duration or 0
                if packet.pts is None or packet.pts >= first:
                    yield packet
        slack = 1.5 / self.rate if self._own_length else 0.1 + 1 / self.rate
        if self._indexed and self._count:
            if count >= self._count:
                return
            reached, slack = float(((first or 0) + played) * stream.time_base), 0.5 / self.rate
        if reached and reached - origin * self._own_length < self.seconds - slack:
            raise EOFError(f"it should last {self.seconds:.2f} s")


class _Patched(EOFError):
    """The frames that follow one that the decoder has patched up are drawn from it."""


def _sound(frames: list[Any]) -> Iterator[Any]:
    for frame in frames:
        if frame.is_corrupt:
            raise _Patched("a frame is corrupt")
        yield frame


def _demux(container: Any) -> Iterator[Any]:
    """Matroska's reader jumps over damage, and says so only in the log.

    The damage has probably begun in the packet before, which may decode all the same.
    """
    packets = container.demux()
    held: list[Any] = []
    while True:
        level, repeats = av.logging.get_level(), av.logging.get_skip_repeated()
        av.logging.set_level(av.logging.ERROR)
        av.logging.set_skip_repeated(False)
        try:
            with av.logging.Capture() as log:
                packet = next(packets, None)
        finally:
            av.logging.set_level(level)
            av.logging.set_skip_repeated(repeats)
        for _, name, text in log:
            if name.startswith("matroska"):
                if "ended prematurely" in text:
                    yield from held
                raise EOFError(text.strip().rstrip("."))
        yield from held
        if packet is None:
            return
        held = [packet]
