"""Checks a pair with sparse features. A network gives a convincing map of a swapped pair."""

from functools import lru_cache

import numpy as np

from linstereo_ros.camera.features import FEWEST_MATCHES, Matches, match_features
from linstereo_ros.camera.geometry import Calibration
from linstereo_ros.camera.knock import Knock, fit_knock
from linstereo_ros.camera.rectification import Optics, rectified_points, remap_of
from linstereo_ros.camera.remap import size_of
from linstereo_ros.camera.views import Views
from linstereo_ros.faults import Fault, warning

MOST_RESIDUAL = 1.5  # pixels
LEAST_CONTRADICTION = 0.4  # pixels of residual


def misalignment(left: np.ndarray, right: np.ndarray, offset: float) -> list[Fault]:
    """`offset` is cx_left - cx_right. A pair with too few features raises no doubt."""
    return _misaligned(match_features(left, right), offset)


def _misaligned(matches: Matches, offset: float) -> list[Fault]:
    if len(matches.left) < FEWEST_MATCHES:
        return []
    faults = []
    if (behind := np.mean(matches.disparities - offset < -1.5)) > 0.7:
        seen = f"Left and right look swapped: {behind:.0%} of features have a negative disparity"
        faults.append(warning("swapped", seen, "Exchange the left and right topics"))
    if (residual := np.median(np.abs(matches.drops))) > MOST_RESIDUAL:
        rounded = round(2 * residual) / 2  # finer figures follow the scene, not the rig
        seen = f"The views are not rectified: the vertical residual is {rounded:.1f} px"
        cure = "Set rectify if they are raw, and calibrate again if a camera was knocked"
        faults.append(warning("rectification", seen, cure))
    return faults


def doubts(views: Views) -> list[Fault]:
    """All that the features say against a pair."""
    if len(views.matches.left) < FEWEST_MATCHES:
        return []
    return (_wrong_kind(views) or _misaligned(views.matches, views.rig.offset)) + _too_near(views)


def knock_in(views: Views) -> Knock | None:
    """The whole of it, whatever was corrected already. None if this pair cannot tell."""
    if not views.optics or len(views.matches.left) < FEWEST_MATCHES or _wrong_kind(views):
        return None
    right = views.optics[1]
    uncorrected = right.knock.moved(views.matches.right, right.view)
    zoom = right.searched.width / right.view.width
    ours, theirs = ((points + 0.5) * zoom - 0.5 for points in (views.matches.left, uncorrected))
    return fit_knock(Matches(ours, theirs), right.searched)


@lru_cache(maxsize=2)
def knocked(right: Optics) -> tuple[Fault, ...]:
    """The warning that goes with a correction, in the pixels of the images as they come."""
    if not any(right.knock):
        return ()
    view = right.view.resized(*right.size)
    seen = (
        f"The right view is out of line and is being realigned ({right.knock.described(view)}): "
        f"uncorrected, the vertical residual is {right.knock.apart(Knock(), view):.1f} px. "
        "Yaw cannot be seen this way, and would make every depth wrong"
    )
    return (warning("realigned", seen, "Check a known distance, and calibrate again"),)


def against_the_driver(views: Views, reported: Calibration) -> list[Fault]:
    """Images can only have been rectified to the P that their own camera_info gives."""
    if not views.optics or not reported.usable:
        return []
    camera = views.optics[0].camera
    ours, theirs = (np.divide(c.p[:3], max(c.width, 1)) for c in (camera, reported))
    if views.optics[0].raw or not camera.distorted or np.allclose(ours, theirs, 0.005):
        return []
    seen = (
        "The images are taken to be rectified, but not with the calibration files: those have "
        f"distortion and fx {camera.p[0]:g}, cx {camera.p[2]:g}, and the driver's camera_info has "
        f"fx {reported.p[0]:g}, cx {reported.p[2]:g}"
    )
    return [warning("rectify", seen, "Set rectify to true")]


def _too_near(views: Views) -> list[Fault]:
    matches, limit = views.matches, views.settings.max_disparity
    searched = matches.disparities + views.rig.shift
    beyond = (searched >= limit - 1) & (np.abs(matches.drops) < 2 * MOST_RESIDUAL)
    share = matches.weights(size_of(views.left))[beyond].sum()
    if share < 0.3 or beyond.sum() < FEWEST_MATCHES:
        return []
    needed = np.percentile(searched[beyond], 90)
    seen = (
        f"Much of the scene is too near to measure: {share:.0%} of features have a disparity past "
        f"max_disparity {limit}, up to {needed:.0f} px"
    )
    cure = f"Raise max_disparity above {needed:.0f}, lower scale, or move back"
    return [warning("too near", seen, cure)]


def _wrong_kind(views: Views) -> list[Fault]:
    """Whether the features line up far better with `rectify` the other way."""
    if not views.optics or not any(each.camera.distorted for each in views.optics):
        return []
    (left, right), matches = views.optics, views.matches
    given = [_as_given(matches.left, left), _as_given(matches.right, right)]
    try:
        done = [
            rectified_points(p, o.camera, o.size) for p, o in zip(given, views.optics, strict=True)
        ]
    except Fault:  # a model that only the driver can rectify with
        return []
    plain, rectified = (_residual(Matches(*points)) for points in (given, done))
    now, otherwise = (rectified, plain) if left.raw else (plain, rectified)
    if not now > max(2 * otherwise, LEAST_CONTRADICTION):
        return []
    figures = f"the vertical residual is {rectified:.1f} px with rectify and {plain:.1f} px without"
    if left.raw:
        cure = "Give the raw images, or the rectified ones' calibration without rectify"
        return [warning("rectify", f"The images look rectified already: {figures}", cure)]
    seen = f"The images look raw, but are taken to be rectified: {figures}"
    return [warning("rectify", seen, "Set rectify to true")]


def _as_given(points: np.ndarray, optics: Optics) -> np.ndarray:
    """A view's pixels in the camera's own image."""
    remap = remap_of(optics)
    if remap.maps is not None:
        corner = np.floor(points).astype(int).clip(0, np.subtract(optics.working, 2))
        (x, y), (across, down) = corner.T, (points - corner).T
        points = np.column_stack(
            [
                m[y, x] + across * (m[y, x + 1] - m[y, x]) + down * (m[y + 1, x] - m[y, x])
                for m in remap.maps
            ]
        )
    return (points + 0.5) * np.divide(optics.size, remap.source) - 0.5


def _residual(matches: Matches) -> float:
    """Distortion shows towards the corners, which a median would pass over."""
    return float(np.percentile(np.abs(matches.drops), 75))
