"""Recognises each data set by the name and place of its left images."""

import os
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from linstereo_ros.common.colour import as_rgb
from linstereo_ros.datasets import squid
from linstereo_ros.datasets.pairs import Entry, LabelledPair, known_only
from linstereo_ros.faults import Fault
from linstereo_ros.io.calibration import read_middlebury
from linstereo_ros.io.formats import read_fixed_point, read_pfm
from linstereo_ros.io.images import read_image
from linstereo_ros.io.text import read_text

# Given a left image's path: what reads its pair, or None if it has no ground truth.
Loader = Callable[[Path], Callable[[], LabelledPair] | None]
Labels = tuple[np.ndarray, np.ndarray | None, float, float]  # as in LabelledPair
UNKNOWN = float("nan")
TARTANAIR_FOCAL_BASELINE = 80.0  # 320 px and 0.25 m
TARTANAIR_SKY = 1000.0  # metres


def _reader(
    left: Path, right: Path, truth: Path, labels: Callable[[], Labels]
) -> Callable[[], LabelledPair] | None:
    def read() -> LabelledPair:
        disparity, *rest = labels()
        images = as_rgb(read_image(left)), as_rgb(read_image(right))
        return LabelledPair(*images, known_only(disparity), *rest)  # type: ignore[arg-type]

    return read if truth.exists() else None


def _white(mask: Path) -> np.ndarray | None:
    return as_rgb(read_image(mask))[..., 0] == 255 if mask.exists() else None


def _scene_labels(truth: Path, mask: Path, calibration: Path) -> Labels:
    disparity = read_pfm(truth) if truth.suffix == ".pfm" else read_fixed_point(truth)
    if not calibration.exists():
        return disparity, _white(mask), UNKNOWN, 0.0
    left, right = read_middlebury(calibration)
    return disparity, _white(mask), -right.p[3], right.p[2] - left.p[2]


def plain(left: Path) -> Callable[[], LabelledPair] | None:
    at = left.with_name
    truth = at("disp.pfm") if at("disp.pfm").exists() else at("disp.png")
    labels = partial(_scene_labels, truth, at("noc.png"), at("calib.txt"))
    return _reader(left, at("right.png"), truth, labels)


def middlebury(left: Path) -> Callable[[], LabelledPair] | None:
    """ETH3D has the same files, but unpacks its ground truth into a folder of its own."""
    scene = left.parent
    apart = scene.parent.parent / f"{scene.parent.name}_gt" / scene.name
    places = scene / "disp0GT.pfm", scene / "disp0.pfm", apart / "disp0GT.pfm"
    truth = next((place for place in places if place.exists()), places[0])
    labels = partial(_scene_labels, truth, truth.with_name("mask0nocc.png"), scene / "calib.txt")
    return _reader(left, scene / "im1.png", truth, labels)


def kitti(left: Path) -> Callable[[], LabelledPair] | None:
    """The ground truth of 2015 is for the colour cameras, and that of 2012 for the grey ones."""
    root, is_2015 = left.parent.parent, left.parent.name == "image_2"
    names = ("image_3", "_0", "calib_cam_to_cam") if is_2015 else ("image_1", "", "calib")
    truth, unoccluded = (root / f"disp_{kind}{names[1]}" / left.name for kind in ("occ", "noc"))
    calibration = root / names[2] / f"{left.name[:6]}.txt"

    def labels() -> Labels:
        text = read_text(calibration, "bad data") if calibration.exists() else ""
        rows = "P_rect_0[23]" if is_2015 else "P[01]"
        tx = [float(n) for n in re.findall(rows + r":(?: +\S+){3} +(\S+)", text)]
        mask = read_fixed_point(unoccluded) > 0 if unoccluded.exists() else None
        return read_fixed_point(truth), mask, tx[0] - tx[1] if len(tx) == 2 else UNKNOWN, 0.0

    return _reader(left, root / names[0] / left.name, truth, labels)


def sceneflow(left: Path) -> Callable[[], LabelledPair] | None:
    """Its lengths are in Blender's units, with a baseline of 1."""
    truth = Path(
        re.sub(r"(.*)frames_(clean|final)pass(_webp)?", r"\1disparity", str(left))
    ).with_suffix(".pfm")
    focal = 450.0 if "15mm_focallength" in left.parts else 1050.0
    right = left.parent.with_name("right") / left.name
    return _reader(left, right, truth, lambda: (np.abs(read_pfm(truth)), None, focal, 0.0))


def booster(left: Path) -> Callable[[], LabelledPair] | None:
    """One ground truth serves all of a scene's lightings."""
    scene = left.parent.parent
    truth = scene / "disp_00.npy"

    def labels() -> Labels:
        return np.load(truth, allow_pickle=False), _white(scene / "mask_00.png"), UNKNOWN, 0.0

    return _reader(left, scene / "camera_02" / left.name, truth, labels)


def tartanair(left: Path) -> Callable[[], LabelledPair] | None:
    truth = left.parent.with_name("depth_left") / f"{left.stem}_depth.npy"

    def labels() -> Labels:
        depth = np.load(truth, allow_pickle=False)
        disparity = cv2.divide(TARTANAIR_FOCAL_BASELINE, depth) * (depth < TARTANAIR_SKY)
        return disparity, None, TARTANAIR_FOCAL_BASELINE, 0.0

    right = left.parent.with_name("image_right") / left.name.replace("left", "right")
    return _reader(left, right, truth, labels)


LAYOUTS: dict[str, tuple[str, Loader]] = {
    "plain": (r"/left\.png", plain),
    "Booster": (r"/camera_00/im\d+\.png", booster),
    "Middlebury or ETH3D": (r"/im0\.png", middlebury),
    "KITTI": (r"/image_[02]/\d{6}_10\.png", kitti),
    "SceneFlow": (r"frames_(clean|final)pass.*/left/\d+\.(png|webp)", sceneflow),
    "TartanAir": (r"/image_left/\d+_left\.png", tartanair),
    "SQUID": (r"/LFT_[^/]*resizedUndistort\.tif", squid.loader),
}


def find_pairs(root: Path) -> list[Entry]:
    """Every pair with ground truth at or under the folder, in the order of their paths."""
    if not root.is_dir():
        raise Fault("bad data", f"The folder {root} does not exist")
    entries, root = [], root.absolute()
    tree = os.walk(root, followlinks=True)  # data sets are often linked in
    for path in sorted(Path(folder, name) for folder, _, names in tree for name in names):
        layout = next(
            (n for n, (rule, _) in LAYOUTS.items() if re.search(f"{rule}$", str(path))), None
        )
        if layout and (read := LAYOUTS[layout][1](path)):
            name = str(path.relative_to(root).with_suffix(""))
            entries.append(
                Entry(layout, name, read, layout == "SceneFlow" and "TEST" in path.parts)
            )
    if not entries:
        cure = f"The layouts that can be read are {', '.join(LAYOUTS)}: see docs/training.md"
        raise Fault("bad data", f"Found no stereo pair with ground truth under {root}", cure)
    return entries
