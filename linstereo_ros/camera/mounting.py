"""From the settings and a calibration to each view's optics, and the rig that they make."""

import math
from dataclasses import replace
from functools import lru_cache

from linstereo_ros.camera.geometry import Calibration, Rig, pinhole, rig_of
from linstereo_ros.camera.rectification import Optics
from linstereo_ros.camera.refraction import Port
from linstereo_ros.camera.remap import Size
from linstereo_ros.faults import Fault
from linstereo_ros.settings import PipelineSettings, check_size


@lru_cache(maxsize=2)
def mounted(
    cameras: tuple[Calibration, Calibration] | None,
    size: Size,
    raw: bool,
    settings: PipelineSettings,
) -> tuple[Optics, Optics, Rig, tuple[Fault, ...]]:
    """Without cameras the rig is nominal: good for disparity, and with a baseline of NaN."""
    working = max(round(size[0] * settings.scale), 1), max(round(size[1] * settings.scale), 1)
    try:
        check_size(*working, f"{size[0]}x{size[1]} image at scale {settings.scale:g}")
    except Fault as fault:
        raise Fault("bad setting", fault.seen, "Lower scale") from None
    port = None
    if settings.refractive_index != 1:
        glass = settings.port_distance, settings.port_thickness, settings.shared_port
        port = Port(settings.refractive_index, *glass)
    if cameras is None:
        if raw or port:
            seen = "rectify and refractive_index need a calibration"
            raise Fault("bad setting", seen, "Give calibration, or the two calibration files")
        nominal = Optics(
            pinhole(size, size[0], (size[0] - 1) / 2, (size[1] - 1) / 2), size, working
        )
        return nominal, nominal, replace(nominal.view, baseline=math.nan), ()
    rig, doubts = rig_of(*cameras, size, settings.baseline, settings.rescale_camera_info)
    left, right = (
        Optics(camera if camera.usable else cameras[0], size, working, raw, port)
        for camera in cameras
    )
    if port:  # both views get the left one's focal length
        port = replace(port, gain=port.widest_gain(left.air))
        left, right = replace(left, port=port), replace(right, port=port)
    rig = rig.resized(*working)
    return left, right, port.virtual(rig) if port else rig, tuple(doubts)


def assumption(left: Optics) -> str:
    """Which kind of image is assumed, for the log."""
    if left.raw:
        text = "The images are taken to be raw, and are rectified here"
    elif left.camera.distorted:
        text = (
            "The images are taken to be rectified already, so the calibration's distortion is not "
            "used. If they are raw, set rectify"
        )
    else:
        text = "The images are taken to be rectified already"
    if left.port:
        text += f". They are corrected for a flat port, in water of index {left.port.index:g}"
    return f"{text}."
