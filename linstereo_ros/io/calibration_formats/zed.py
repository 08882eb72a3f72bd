"""A ZED's factory calibration, SN<serial>.conf: a pair of sections for each resolution."""

import configparser

from linstereo_ros.camera.field_of_view import Lens
from linstereo_ros.camera.stereo_calibration import Raw, StereoCalibration
from linstereo_ros.faults import Fault, first_line
from linstereo_ros.io.calibration_formats import values as read

SIZES = {
    "4K": (3840, 2160), "QHDPLUS": (3200, 1800), "2K": (2208, 1242), "FHD1200": (1920, 1200),
    "FHD": (1920, 1080), "HD": (1280, 720), "SVGA": (960, 600), "VGA": (672, 376),
}  # fmt: skip
Sections = dict[str, dict[str, str]]


def from_text(text: str) -> StereoCalibration:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_file(line.strip() for line in text.splitlines())
    except configparser.Error as error:
        raise ValueError(first_line(error).replace("'<???>'", "it")) from error
    sections = {
        title.strip().upper(): {name: value.strip('"') for name, value in parser[title].items()}
        for title in parser.sections()
    }
    notices: list[Fault] = []
    modes = [_mode(sections, mode, notices) for mode in SIZES if f"LEFT_CAM_{mode}" in sections]
    if not modes:
        raise ValueError(f"it has no [LEFT_CAM_...] for any of {', '.join(SIZES)}")
    return StereoCalibration(modes, notices)


def _numbers(sections: Sections, title: str, *names: str) -> tuple[float, ...]:
    given = [read.required(sections.get(title, {}), name, f"[{title}]") for name in names]
    return read.finite(f"[{title}]", given, len(names))


def _mode(sections: Sections, mode: str, notices: list[Fault]) -> Raw:
    """Stereolabs' calibration tool writes OpenCV's T as -Baseline, TY and TZ."""
    lenses = _lens(sections, "LEFT", mode), _lens(sections, "RIGHT", mode)
    vector = _numbers(sections, "STEREO", *(f"{axis}_{mode}" for axis in ("RX", "CV", "RZ")))
    (baseline,), stereo = _numbers(sections, "STEREO", "Baseline"), sections["STEREO"]
    others = [stereo.get(f"{name}_{mode.lower()}", stereo.get(name, 0)) for name in ("ty", "tz")]
    shift = -baseline, *read.finite("[STEREO]", others, 2)
    pose = read.pose("T (-Baseline, TY, TZ)", read.rotation("R", vector), shift, notices)
    return Raw(SIZES[mode], lenses, pose)


def _lens(sections: Sections, side: str, mode: str) -> Lens:
    """Newer files have a finer model for all resolutions, in a section of its own."""
    title = f"{side}_CAM_{mode}"
    terms = _numbers(sections, title, "fx", "fy", "cx", "cy")
    for source in (f"{side}_DISTO", title):
        given = sections.get(source, {})
        fisheye = "k4" in given and not given.keys() & {"p1", "p2", "k5"}
        names = "k1 k2 k3 k4" if fisheye else "k1 k2 p1 p2 k3" + " k4 k5 k6" * ("k4" in given)
        d = read.finite(f"[{source}]", [given.get(name, 0) for name in names.split()], 4, 5, 8)
        if any(d):
            break
    _numbers(sections, source, "k1", "k2")  # the oldest files have just these
    return read.lens(f"[{title}]", terms, d, read.FISHEYE if fisheye else "plumb_bob")
