"""Small stand-ins, in each publisher's folders and formats."""

import cv2
import numpy as np
import pytest
from scipy.io import savemat
from wall import pair

from linstereo_ros.cli import main
from linstereo_ros.datasets.layouts import find_pairs
from linstereo_ros.faults import Fault
from linstereo_ros.io.formats import fixed_point, write_png
from linstereo_ros.matching.contrast import stretched
from linstereo_ros.training.recipe import Recipe
from linstereo_ros.training.recorded import RecordedPairs

LEFT, RIGHT = pair()
TRUTH = np.full((96, 160), 8, np.float32)
TRUTH[0] = np.inf  # unknown, and at the top so that a flipped file shows
PNG = fixed_point(TRUTH)
MASK = np.where(np.indices(TRUTH.shape)[1] < 8, 128, 255).astype(np.uint8)
PFM = b"Pf\n160 96\n-0.003922\n" + TRUTH[::-1].tobytes()
BIG_ENDIAN = b"Pf\n160 96\n1.0\n" + TRUTH[::-1].astype(">f4").tobytes()
CALIB = b"cam0=[100 0 80; 0 100 48; 0 0 1]\ncam1=[100 0 80; 0 100 48; 0 0 1]"
CALIB += b"\nbaseline=100\nwidth=160\nheight=96"
GREY_P = b"P0: 700 0 600 0 0\nP1: 700 0 600 -386 0\nP2: 700 0 600 45 0\nP3: 700 0 600 -335 0\n"
KITTI_P = b"P_rect_02: 1 0 0 4e+01 0\nP_rect_03: 1 0 0 -3.4e+02 0"
SCENEFLOW = "flyingthings3d/{}/TRAIN/A/0000/{}/0006.{}"
# For each: the left and right images, the other files, and focal length x baseline.
SETS = {
    "plain": (
        "a/left.png",
        "a/right.png",
        {"a/disp.png": PNG, "a/noc.png": MASK, "a/calib.txt": CALIB},
        10,
    ),
    "Middlebury": (
        "Q/a/im0.png",
        "Q/a/im1.png",
        {"Q/a/disp0GT.pfm": PFM, "Q/a/mask0nocc.png": MASK, "Q/a/calib.txt": CALIB},
        10,
    ),
    "ETH3D": (
        "two_view_training/a/im0.png",
        "two_view_training/a/im1.png",
        {"two_view_training_gt/a/disp0GT.pfm": PFM},
        np.nan,
    ),
    "KITTI 2015": (
        "training/image_2/000003_10.png",
        "training/image_3/000003_10.png",
        {
            "training/disp_occ_0/000003_10.png": PNG,
            "training/calib_cam_to_cam/000003.txt": KITTI_P,
        },
        380,
    ),
    "KITTI 2012": (
        "training/image_0/000003_10.png",
        "training/image_1/000003_10.png",
        {
            "training/disp_occ/000003_10.png": PNG,
            "training/calib/000003.txt": GREY_P,
            "testing/image_0/000003_10.png": LEFT,
        },
        386,
    ),
    "SceneFlow": (
        SCENEFLOW.format("frames_finalpass", "left", "png"),
        SCENEFLOW.format("frames_finalpass", "right", "png"),
        {SCENEFLOW.format("disparity", "left", "pfm"): BIG_ENDIAN},
        1050,
    ),
    "Booster": (
        "balanced/a/camera_00/im0.png",
        "balanced/a/camera_02/im0.png",
        {"balanced/a/disp_00.npy": PNG / 256},
        np.nan,
    ),
    "TartanAir": (
        "P000/image_left/000000_left.png",
        "P000/image_right/000000_right.png",
        {"P000/depth_left/000000_left_depth.npy": np.where(PNG, 10, 1e4).astype("f4")},
        80,
    ),
}


def lay_out(root, name):
    left, right, others, _ = SETS[name]
    for relative, content in ({left: LEFT, right: RIGHT} | others).items():
        (path := root / relative).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            path.write_bytes(content)
        else:
            (np.save if path.suffix == ".npy" else write_png)(path, content)
    return root


@pytest.mark.parametrize("name", SETS)
def test_each_layout_as_downloaded(tmp_path, name):
    (entry,) = find_pairs(lay_out(tmp_path, name))
    found = entry.load()
    np.testing.assert_equal(
        (found.left, found.right, found.focal_baseline), (LEFT, RIGHT, SETS[name][3])
    )
    assert np.isnan(found.disparity[0]).all() and (found.disparity[1:] == 8).all()


def test_squid_is_rectified_from_its_points(tmp_path):
    size, k = (480, 320), np.array([[400, 0, 240], [0, 400, 160], [0, 0, 1.0]])
    turn = k @ cv2.Rodrigues(np.array([0.02, -0.03, 0.01]))[0] @ np.linalg.inv(k)
    disparity = np.repeat([12, 30, 20, 40], 80)
    left, right = (
        np.array([pair(d, size)[side][row] for row, d in enumerate(disparity)]) for side in (0, 1)
    )
    rows, columns = np.indices(size[::-1])
    points = (
        np.dstack([(columns - 240) / 400, (rows - 160) / 400, np.ones_like(rows)])
        * (40 / disparity)[:, None, None]
    )
    cv2.imwrite(str(tmp_path / "LFT_1resizedUndistort.tif"), left.astype(np.uint16) * 257)
    cv2.imwrite(
        str(tmp_path / "RGT_2resizedUndistort.tif"),
        cv2.warpPerspective(right, turn, size).astype(np.uint16) * 257,
    )
    savemat(tmp_path / "xyzPoints.mat", {"xyzPointsLeft": 1000 * points})
    savemat(tmp_path / "distanceFromCamera.mat", {"dist_map_l": np.linalg.norm(points, axis=2)})
    found = find_pairs(tmp_path)[0].load()
    warped = cv2.remap(
        found.right, (columns - found.disparity).astype("f4"), rows.astype("f4"), cv2.INTER_LINEAR
    )
    assert np.median(cv2.absdiff(warped, found.left)[40:-40, 80:-40]) < 6
    assert np.nanmedian(found.focal_baseline / found.disparity[90:140]) == pytest.approx(
        40 / 30, rel=0.02
    )


def test_a_damaged_or_empty_folder_is_named(tmp_path):
    with pytest.raises(Fault, match="no stereo pair"):
        find_pairs(tmp_path)
    (lay_out(tmp_path, "Middlebury") / "Q/a/disp0GT.pfm").write_bytes(PFM[:999])
    with pytest.raises(Fault, match=r"Q/a/im0.*cut off"):
        find_pairs(tmp_path)[0].load()


def test_training_crops_keep_disparity_and_images_together(tmp_path):
    source = RecordedPairs([lay_out(tmp_path, "SceneFlow")], Recipe(crop=(128, 128)), 0, 3)
    for sample in source(0)[0]:
        shift = round(float(np.median(sample.disparity)))
        assert sample.left.shape == (128, 128, 3) and not sample.visible[:, : shift - 1].any()
        assert (
            np.corrcoef(sample.left[:, shift:].ravel(), sample.right[:, :-shift].ravel())[0, 1]
            > 0.8
        )


def test_evaluate_prints_tables_and_draws_the_errors(tmp_path, capsys):
    folder = lay_out(tmp_path / "mine", "plain")
    assert main(["evaluate", str(folder), "--pictures", str(tmp_path / "errors")]) == 0
    rows = [line.split("|") for line in capsys.readouterr().out.splitlines() if "LinStereo" in line]
    assert len(rows) == 5 and float(rows[0][3]) < 0.3
    assert cv2.imread(str(tmp_path / "errors/1-mine/a/left.png")).shape == (192, 320, 3)


@pytest.mark.parametrize("condition", ["--water", "--obstacle=net"])
def test_evaluate_can_make_a_set_harder(tmp_path, capsys, condition):
    def sgbm_error(*more):
        assert main(["evaluate", str(tmp_path), *more]) == 0
        text = capsys.readouterr().out
        assert "seen through %" in text
        return float(next(line for line in text.splitlines() if "SGBM" in line).split("|")[3])

    lay_out(tmp_path, "plain")
    assert sgbm_error(condition) > sgbm_error()


def test_evaluate_can_leave_a_part_out(tmp_path, capsys):
    def tables(*more):
        assert main(["evaluate", str(tmp_path), *more]) == 0
        return capsys.readouterr().out.split("\n", 1)

    lay_out(tmp_path, "plain")
    title, figures = tables("--without", "updater4")
    assert "without updater4" in title and figures != tables()[1]


def test_training_crops_get_the_matchers_contrast_stretch(tmp_path):
    for side, view in (("left", LEFT), ("right", RIGHT)):
        write_png(tmp_path / f"{side}.png", view // 4 + 90)
    write_png(tmp_path / "disp.png", fixed_point(np.full((96, 160), 8.0)))
    sample = RecordedPairs([tmp_path], Recipe(crop=(96, 160), augment=False), 0, 1)(0)[0][0]
    np.testing.assert_array_equal(sample[:2], stretched(LEFT // 4 + 90, RIGHT // 4 + 90))
    assert sample.left.std() > 2 * (LEFT // 4).std()
