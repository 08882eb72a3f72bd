import numpy as np
import pytest
import rigs
from rigs import BARREL, assert_flat, calibrations, photographs
from wall import measure

from linstereo_ros.camera.mounting import mounted
from linstereo_ros.camera.rectification import remap_of
from linstereo_ros.settings import PipelineSettings

SEA = (1.34, 0.005, 0.01)
WIDE = rigs.rectified_rig(f=100.0)
TURNED = rigs.rig(turn=(0.01, 0.02, -0.01), f=100.0)


def worst_error(rig, water, shared=False, **settings):
    """Of the depth that a perfect matcher would find, from 0.5 to 5 m and out to 35°."""
    given = PipelineSettings(refractive_index=water[0], shared_port=shared, **settings)
    *optics, view, _ = mounted(calibrations(rig), rigs.SIZE, rig is not WIDE, given)
    maps = [np.dstack(remap_of(each).maps) for each in optics]
    axes, worst, widest = tuple(each.axis for each in optics), 0, 0
    for metres in (0.5, 1, 2, 5):
        disparity, true, angles = np.full((3, 240, 320), np.nan, np.float32)
        for row in range(4, 240, 16):
            seen = [np.flatnonzero((abs(m[row] - (160, 120)) < (157, 117)).all(1)) for m in maps]
            if min(map(len, seen)) > 2:
                ours, theirs = (
                    camera.hits(m[row, columns], metres, water, shared)
                    for camera, m, columns in zip(rig, maps, seen, strict=True)
                )
                landing = np.interp(ours[:, 0], theirs[:, 0], seen[1], np.nan, np.nan)
                disparity[row, seen[0]] = seen[0] - landing - view.offset
                true[row, seen[0]] = ours @ np.reshape(optics[0].camera.r, (3, 3))[2]
                angles[row, seen[0]] = np.degrees(np.arctan(np.hypot(*ours[:, :2].T) / metres))
        counted = (angles <= 35) & np.isfinite(disparity)
        disparity = optics[0].port.from_the_lens(np.nan_to_num(disparity, nan=1), view, axes)
        worst = max(worst, np.abs(view.fx * view.baseline / disparity / true - 1)[counted].max())
        widest = angles[counted].max(initial=widest)
    assert widest > 34.5
    return worst


@pytest.mark.parametrize(("rig", "index"), [(WIDE, 1.34), (TURNED, 1.333)], ids=["for air", "raw"])
def test_against_an_exact_ray_trace(rig, index):
    assert worst_error(rig, (index, 0.005, 0.01)) < 0.02
    for distance, thickness in ((0.005, 0.01), (0.04, 0.02)):
        port = {"port_distance": distance, "port_thickness": thickness}
        assert worst_error(rig, (index, distance, thickness), **port) < 0.01


def test_one_window_for_cameras_that_are_not_parallel():
    assert worst_error(rigs.rig(turn=(0.0, 0.02, 0.0), f=100.0), SEA, shared=True) < 0.02


def test_a_distant_port_is_taken_into_the_published_depth():
    rig, port = rigs.rectified_rig(), {"port_distance": 0.06, "port_thickness": 0.02}
    images = photographs(rig, 0.8, (1.34, *port.values()))
    assert_flat(measure(*images, calibrations(rig), refractive_index=1.34, **port).metres, 0.8)


@pytest.mark.parametrize("rig", [rigs.rectified_rig(), BARREL], ids=["rectified for air", "raw"])
def test_a_wall_in_water_reads_true(rig):
    images, files, raw = photographs(rig, 1.5, SEA), calibrations(rig), rig is BARREL
    assert_flat(measure(*images, files, rectify=raw, refractive_index=1.34).metres, 1.5)
    assert np.nanmedian(measure(*images, files, rectify=raw).metres) < 0.76 * 1.5
