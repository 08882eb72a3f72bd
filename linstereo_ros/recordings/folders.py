"""Folders of frames, paired by name."""

import re
from collections.abc import Callable, Hashable, Iterator
from functools import partial
from pathlib import Path

from linstereo_ros.common.files import natural_order
from linstereo_ros.faults import Fault, warning
from linstereo_ros.io.images import read_image, read_pair_images
from linstereo_ros.recordings.source import Images, Part, Shot, Source, listed, spread

SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".webp")
SIDES = tuple(
    re.compile(rf"{word}|cam_?{number}(?!\d)|(?<![a-z]){word[0]}(?![a-z])", re.IGNORECASE)
    for number, word in enumerate(("left", "right"))
)
Files = tuple[Path, Path | None]


def _images(folder: Path) -> list[Path]:
    files = (f for f in folder.iterdir() if f.suffix.lower() in SUFFIXES and f.name[0] != ".")
    return sorted(files, key=lambda file: (natural_order(file.stem), file.name))


def _require_images(folder: Path) -> list[Path]:
    if not (files := _images(folder)):
        raise Fault("frames", f"The folder {folder} holds no images ({', '.join(SUFFIXES)})")
    return files


def _by_side(paths: list[Path]) -> list[list[Path]]:
    """Those whose names say left, and those whose names say right."""
    said = [[bool(side.search(path.stem)) for side in SIDES] for path in paths]
    return [[p for p, s in zip(paths, said, strict=True) if s[n] > s[1 - n]] for n in (0, 1)]


def sides_in(folder: Path) -> list[list[Path]] | None:
    """The left and right frames, if the folder's subfolders or its names keep them apart."""
    if files := _images(folder):
        sides = _by_side(files)
        return sides if all(sides) else None
    folders = _by_side([path for path in folder.iterdir() if path.is_dir()])
    return (
        [_require_images(side[0]) for side in folders] if [*map(len, folders)] == [1, 1] else None
    )


def _numbers(stem: str, side: int) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", SIDES[side].sub(" ", stem))))


KEYS: tuple[Callable[[str, int], Hashable], ...] = (
    lambda stem, side: stem,
    lambda stem, side: tuple(natural_order(SIDES[side].sub(" ", stem))),
    _numbers,
    lambda stem, side: _numbers(stem, side)[-1:],
)  # from the strictest


def _by_name(left: list[Path], right: list[Path]) -> list[Files]:
    for key in KEYS:
        ours, theirs = ({key(f.stem, n): f for f in files} for n, files in enumerate((left, right)))
        unique = (len(ours), len(theirs)) == (len(left), len(right))
        if unique and (pairs := [(ours[name], theirs[name]) for name in ours if name in theirs]):
            return list(pairs)
    names = " and ".join(listed([file.name for file in side], 2) for side in (left, right))
    cure = "Give each pair a name or number of its own, or pair them in order with --offset 0"
    raise Fault("frames", f"The left and right frames do not pair by name: {names}", cure)


def _read(left: Path, right: Path | None) -> Images:
    return read_pair_images(left, right) if right else (read_image(left), None)


class Folders(Source):
    """A pair's number is its left frame's place in natural order."""

    def __init__(
        self, left: Path, right: Path | None, part: Part, offset: int | None, one_stream: bool
    ) -> None:
        super().__init__(part, f"{left} and {right}" if right else str(left))
        sides = None if right or one_stream else sides_in(left)
        sides = sides or [_require_images(folder) for folder in (left, right) if folder]
        pairs: list[Files] = [(file, None) for file in sides[0]]
        if len(sides) == 2:
            if offset is None:
                pairs = _by_name(*sides)
            else:
                pairs = list(
                    zip(sides[0][max(-offset, 0) :], sides[1][max(offset, 0) :], strict=False)
                )
            self._say_unpaired(sides, pairs)
        numbers = {file: number for number, file in enumerate(sides[0])}
        chosen = [(numbers[files[0]], files) for files in pairs if part.holds(numbers[files[0]])]
        self._chosen = chosen[:: part.every]
        self.total, self.length = len(self._chosen), f"{len(numbers)} frames"

    def _say_unpaired(self, sides: list[list[Path]], pairs: list[Files]) -> None:
        paired = {file for files in pairs for file in files}
        if alone := [
            f"{f.parent.name}/{f.name}" for side in sides for f in side if f not in paired
        ]:
            counts = f"There are {len(sides[0])} left and {len(sides[1])} right frames"
            seen = f"{counts}. Left out for want of a partner: {listed(alone)}"
            self.faults.append(warning("unpaired", seen))

    def shots(self) -> Iterator[Shot]:
        return map(self._shot, range(len(self._chosen)))

    def samples(self, count: int) -> Iterator[Shot]:
        return map(self._shot, spread(len(self._chosen), count))

    def _shot(self, index: int) -> Shot:
        number, files = self._chosen[index]
        return Shot(number, number, partial(_read, *files), f"frame {number} ({files[0].name})")
