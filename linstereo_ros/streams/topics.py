"""Finds a stereo camera among a bag's topics."""

import posixpath
from collections.abc import Mapping
from typing import NamedTuple

from linstereo_ros.faults import Fault
from linstereo_ros.streams.messages import COMPRESSED, IMAGE, INFO

SIDE_NAMES = (("left", "right"), ("infra1", "infra2"), ("cam0", "cam1"))
Sides = tuple[str, str]


class StereoTopics(NamedTuple):
    images: Sides
    infos: Sides

    @property
    def namespace(self) -> str:
        return posixpath.commonpath([posixpath.dirname(topic) for topic in self.images])


def _absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")


def _listed(types: Mapping[str, str], *kinds: str) -> str:
    return ", ".join(sorted(topic for topic in types if types[topic] in kinds)) or "none"


def _partner(topic: str, sides: Sides) -> str:
    return sides[1].join(topic.rsplit(sides[0], 1))


def _images(types: Mapping[str, str], left: str, right: str, raw: bool) -> Sides:
    images = [topic for topic in sorted(types) if types[topic] in (IMAGE, COMPRESSED)]
    pairs = [(t, _partner(t, s)) for t in images for s in SIDE_NAMES if s[0] in t]
    pairs = [(left, right)] if left and right else pairs
    pairs = [
        p for p in pairs if set(p) <= set(images) and left in ("", p[0]) and right in ("", p[1])
    ]
    pairs = [pair for pair in pairs if ("rect" in pair[0]) != raw] or pairs
    if len(pairs) == 1:
        return pairs[0]
    if pairs:
        seen = "The bag has several stereo pairs: " + "; ".join(map(" and ".join, pairs))
    else:
        asked = f" as {left} {right}".rstrip() if left or right else ""
        seen = f"Found no stereo pair{asked} among the images: {_listed(types, IMAGE, COMPRESSED)}"
    raise Fault("topics", seen, "Name two with --left and --right")


def find_topics(
    types: Mapping[str, str], images: Sides, infos: Sides, raw: bool, need_infos: bool
) -> StereoTopics:
    """`types` maps each topic to its message type. Empty names are to be found."""
    left, right, *named = (topic and _absolute(topic) for topic in (*images, *infos))
    images = _images(types, left, right, raw)
    left, right = (
        name or posixpath.join(posixpath.dirname(image.removesuffix("/compressed")), "camera_info")
        for name, image in zip(named, images, strict=True)
    )
    for topic in (left, right):
        if need_infos and (types.get(topic) != INFO or left == right):
            seen = f"Found no calibration of its own on {topic}. The bag's: {_listed(types, INFO)}"
            cure = (
                "Give --left-info and --right-info, or --left-calibration and --right-calibration"
            )
            raise Fault("topics", seen, cure)
    return StereoTopics(images, (left, right))
