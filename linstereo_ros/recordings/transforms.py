"""A bag's TF: where one frame was in another at a stamp."""

from array import array
from typing import Any

import cv2
import numpy as np

from linstereo_ros.faults import Fault
from linstereo_ros.streams.pairing import stamp_of

LONGEST_GAP = 10**9  # ns between two transforms, across which a pose is still interpolated
OVERHANG = 10**7  # ns before the first transform or after the last, for which it still holds


def quaternion(rotation: np.ndarray) -> np.ndarray:
    """x, y, z, w."""
    vector = cv2.Rodrigues(np.ascontiguousarray(rotation))[0].ravel()
    angle = np.linalg.norm(vector)
    return np.append(vector * 0.5 * np.sinc(angle / (2 * np.pi)), np.cos(angle / 2))


def _matrix(values: np.ndarray) -> np.ndarray:
    """From a translation and a quaternion of any length."""
    x, y, z, w = values[3:] / np.linalg.norm(values[3:])
    cross, pose = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]), np.eye(4)
    pose[:3, :3] += 2 * w * cross + 2 * cross @ cross
    pose[:3, 3] = values[:3]
    return pose


class _Link:
    def __init__(self, parent: str, static: bool) -> None:
        self.parent, self.static = parent, static
        self.stamps, self.values = array("q"), array("d")
        self._order = np.zeros(0, int)

    def at(self, stamp: int) -> np.ndarray | None:
        values = np.array(self.values[-7:]) if self.static else self._between(stamp)
        return None if values is None else _matrix(values)

    def _between(self, stamp: int) -> np.ndarray | None:
        stamps, values = (
            np.frombuffer(self.stamps, np.int64),
            np.frombuffer(self.values).reshape(-1, 7),
        )
        if len(self._order) != len(stamps):
            self._order = np.argsort(stamps, kind="stable")
        after = np.searchsorted(stamps, stamp, sorter=self._order)
        around = self._order[np.clip([after - 1, after], 0, len(stamps) - 1)]
        (begin, end), (first, second) = stamps[around], values[around]
        if not 0 < end - begin <= LONGEST_GAP:
            distances = abs(stamps[around] - stamp)
            return values[around[distances.argmin()]] if distances.min() <= OVERHANG else None
        if first[3:] @ second[3:] < 0:  # the same turn, the short way round
            second[3:] *= -1
        return first + (stamp - begin) / (end - begin) * (second - first)


class Transforms:
    def __init__(self) -> None:
        self._links: dict[str, _Link] = {}  # by child

    def add(self, message: Any, static: bool) -> None:
        for entry in message.transforms:
            parent, child = entry.header.frame_id.lstrip("/"), entry.child_frame_id.lstrip("/")
            link = self._links.setdefault(child, _Link(parent, static))
            t, q = entry.transform.translation, entry.transform.rotation
            values = t.x, t.y, t.z, q.x, q.y, q.z, q.w
            sound = all(abs(v) < 1e9 for v in values) and 0.9 < sum(v * v for v in values[3:]) < 1.1
            if sound and parent == link.parent:
                link.stamps.append(stamp_of(entry))
                link.values.extend(values)

    def _chain(self, frame: str) -> list[str]:
        """The frame and its ancestors."""
        chain = [frame.lstrip("/")]
        while (link := self._links.get(chain[-1])) and link.stamps and link.parent not in chain:
            chain.append(link.parent)
        return chain

    def fixed_frames(self, frame: str) -> list[str]:
        """The ancestors in which this frame moves."""
        chain = self._chain(frame)
        moving = [n for n, child in enumerate(chain[:-1]) if not self._links[child].static]
        return chain[moving[0] + 1 :] if moving else []

    def pose(self, frame: str, fixed: str, stamp: int) -> np.ndarray | None:
        """None if TF has a gap there."""
        chains = self._chain(frame), self._chain(fixed)
        own = [
            [name for name in chain if name not in chains[1 - n]] for n, chain in enumerate(chains)
        ]
        if chains[0][-1] != chains[1][-1] or all(self._links[n].static for n in own[0] + own[1]):
            seen = f"The bag's TF does not say how the frame {frame!r} moves in {fixed!r}"
            others = " or ".join(self.fixed_frames(frame))
            cure = (
                f"Give --fixed-frame {others}"
                if others
                else "Leave out --fixed-frame, or give --frame-id"
            )
            raise Fault("transforms", seen, cure)
        poses = [np.eye(4), np.eye(4)]
        for n, names in enumerate(own):
            for name in names:
                if (step := self._links[name].at(stamp)) is None:
                    return None
                poses[n] = step @ poses[n]
        return np.linalg.inv(poses[1]) @ poses[0]
