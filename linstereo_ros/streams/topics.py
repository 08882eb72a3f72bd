"""Finds a stereo camera among a bag's topics."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from linstereo_ros.faults import Fault
from linstereo_ros.streams.messages import COMPRESSED, IMAGE, INFO

SIDE_NAMES = (
    ("left", "right"), ("Left", "Right"), ("infra1", "infra2"), ("cam0", "cam1"),
    ("fisheye1", "fisheye2"),
)  # fmt: skip
Sides = tuple[str, str]


class StereoTopics(NamedTuple):
    """The names are the bag's own. A stream that holds both views has no right images."""

    images: Sides
    infos: Sides

    @property
    def namespace(self) -> str:
        return posixpath.commonpath([posixpath.dirname(absolute(t)) for t in self.images if t])


def absolute(topic: str) -> str:
    return topic and "/" + topic.lstrip("/")


def _listed(types: Mapping[str, str], *kinds: str) -> str:
    return ", ".join(sorted(topic for topic in types if types[topic] in kinds)) or "none"


def _partners(topic: str) -> Iterator[str]:
    """The topic with some of its `left`s made `right`, in every way."""
    for sides in SIDE_NAMES:
        first, *rest = topic.split(sides[0], 6)
        for words in product(sides[::-1], repeat=len(rest)):
            if sides[1] in words:
                yield first + "".join(map(str.__add__, words, rest))


def _images(types: Mapping[str, str], left: str, right: str, raw: bool, one: bool) -> Sides:
    images = [topic for topic in sorted(types) if types[topic] in (IMAGE, COMPRESSED)]
    if one:
        pairs = [(topic, "") for topic in images]
    elif left and right:
        pairs = [(left, right)] if {left, right} <= set(images) else []
    else:
        pairs = [(t, other) for t in images for other in _partners(t) if other in images]
    pairs = [pair for pair in pairs if left in ("", pair[0]) and right in ("", pair[1])]
    # Of two rigs named left and right, each one's own cameras go together.
    pairs = [pair for pair in pairs if _differs_last(*pair)] or pairs
    pairs = [pair for pair in pairs if ("rect" in pair[0]) != raw] or pairs
    if len(pairs) == 1:
        return pairs[0]
    if pairs:
        listed = "; ".join(" and ".join(filter(None, pair)) for pair in pairs)
        seen = f"The bag has several {'image topics' if one else 'stereo pairs'}: {listed}"
    else:
        asked = f" as {left} {right}".rstrip() if left or right else ""
        seen = f"Found no stereo pair{asked} among the images: {_listed(types, IMAGE, COMPRESSED)}"
    both = "Name two with --left and --right, or give --layout if one topic holds both views"
    raise Fault("topics", seen, "Name the one that holds both views with --left" if one else both)


def _differs_last(left: str, right: str) -> bool:
    return any(a in left and b.join(left.rsplit(a, 1)) == right for a, b in SIDE_NAMES)


def _beside(image: str) -> str:
    return posixpath.join(posixpath.dirname(image.removesuffix("/compressed")), "camera_info")


def _infos(types: Mapping[str, str], images: Sides, named: Sequence[str]) -> Sides:
    found = [_beside(image) for image in images]
    if not images[1]:  # one stream: its cameras' infos are wherever there is such a pair
        infos = [topic for topic in types if types[topic] == INFO]
        pairs = [[t, other] for t in infos for other in _partners(t) if other in infos]
        found = pairs[0] if len(pairs) == 1 else [found[0], found[0]]
    return named[0] or found[0], named[1] or found[1]


def find_topics(
    types: Mapping[str, str],
    images: Sides,
    infos: Sides,
    raw: bool,
    need_infos: bool,
    one_stream: bool = False,
) -> StereoTopics:
    """`types` maps each topic to its message type. Empty names are to be found."""
    own = {absolute(topic): topic for topic in types}
    types = {name: types[topic] for name, topic in own.items()}
    left, right, *named = map(absolute, (*images, *infos))
    images = _images(types, left, right, raw, one_stream)
    infos = _infos(types, images, named)
    for topic in infos:
        if need_infos and (types.get(topic) != INFO or infos[0] == infos[1]):
            seen = f"Found no calibration of its own on {topic}. The bag's: {_listed(types, INFO)}"
            files = "--calibration, or --left-calibration and --right-calibration"
            raise Fault("topics", seen, f"Give --left-info and --right-info, {files}")
    return StereoTopics(*((own.get(a, a), own.get(b, b)) for a, b in (images, infos)))
