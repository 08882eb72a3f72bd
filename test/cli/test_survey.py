import builtins
import json
import signal

import av
import bags
import cv2
import numpy as np
import pytest
from seabed import BASELINE, WATER, Seabed, poses, require_open3d, write_video
from wall import assert_at, calibration_files, cameras, pair

from linstereo_ros.camera.geometry import pinhole
from linstereo_ros.cli import main
from linstereo_ros.io.formats import write_png
from linstereo_ros.pipeline import Pipeline
from linstereo_ros.recordings.depth_video import ColourScale
from linstereo_ros.recordings.transforms import quaternion

BOTH = np.hstack(pair())


@pytest.fixture
def survey(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("linstereo_ros.cli.survey.SAMPLES", 2)

    def run(*words, calibrated=True):
        files = calibration_files(tmp_path).items() if calibrated else ()
        flags = [f"--{name.replace('_', '-')}={path}" for name, path in files]
        flags += ["--backend", "torch", "--max-disparity", "32", "-o", tmp_path / "out"]
        return main(["survey", *map(str, [*flags, *words])]), "".join(capsys.readouterr())

    return run


def played(folder):
    with av.open(str(folder / "depth.mp4")) as container:
        stream = container.streams.video[0]
        assert (stream.codec_context.name, stream.codec_context.pix_fmt) == ("h264", "yuv420p")
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(stream)]


def numbers(folder):
    """Of the pairs written, each of which is in both folders and in the video."""
    found = [sorted(int(f.stem) for f in (folder / n).iterdir()) for n in ("color", "depth")]
    assert found[0] == found[1] and len(played(folder)) == len(found[0])
    return found[0]


def source(kind, folder):
    if kind == "video":
        return [write_video(folder / "a #1.mp4", [BOTH] * 6), "--start", 0.1, "--end", 0.5]
    if kind == "stacked":
        video = write_video(folder / "a.mkv", [np.vstack(pair())] * 5)
        return [video, "--layout", "top_bottom", "--start", 0.1]
    if kind == "videos":
        views = zip(("l.mp4", "r.mp4"), pair(), strict=True)
        return [*(write_video(folder / name, [view] * 5) for name, view in views), "--start", 0.1]
    if kind in ("folder", "folders"):
        images = {"both": BOTH} if kind == "folder" else dict(zip("lr", pair(), strict=True))
        for name, image in images.items():
            for n in range(8, 14):
                write_png(folder / name / f"{n}.png", image)
        return [*(folder / name for name in images), "--start", 1, "--end", 5]
    write = bags.write_ros1 if kind == "ros1" else bags.write
    path = folder / ("dive.bag" if kind == "ros1" else "dive")
    write(path, bags.stereo(range(6)))
    return [path, "--start", 0.1, "--end", 0.5]


@pytest.mark.parametrize(
    "kind", ["video", "stacked", "videos", "folder", "folders", "ros1", "ros2"]
)
def test_each_source_gives_its_chosen_pairs_in_millimetres(tmp_path, survey, kind):
    status, said = survey(*source(kind, tmp_path), "--every", 2, calibrated="ros" not in kind)
    out = tmp_path / "out"
    assert status == 0 and numbers(out) == [1, 3] and "2/2" in said and "0 faults" in said
    depth = cv2.imread(str(out / "depth/000003.png"), cv2.IMREAD_UNCHANGED)
    assert depth.dtype == np.uint16
    assert_at(np.where(depth, depth / 1000, np.nan))
    colour = cv2.imread(str(out / "color/000003.png"))[..., ::-1]
    assert abs(colour.mean(2) - pair()[0].mean(2)).mean() < 5
    matrix = json.loads((out / "intrinsic.json").read_text())["intrinsic_matrix"]
    assert matrix == [100, 0, 0, 0, 100, 0, 80, 48, 1]


def test_the_video_has_one_scale_for_near_and_far(tmp_path, survey):
    for n, disparity in enumerate((4, 8, 16)):
        write_png(tmp_path / f"in/{n}.png", np.hstack(pair(disparity)))
    assert survey(tmp_path / "in")[0] == 0
    frames = played(tmp_path / "out")
    bar = frames[0][192 + 5, 320:].astype(int)
    places = [abs(bar - frame[96, 500]).sum(1).argmin() / 320 for frame in frames]
    assert places == pytest.approx([0.94, 0.5, 0.06], abs=0.06)  # 2.5, 1.25 and 0.625 m
    assert ColourScale.fitting([np.full(99, 2.0), np.full(99, np.nan)], True) == ColourScale(
        1.8, 2.2
    )


def test_without_a_calibration_nothing_is_metric(tmp_path, survey):
    video = write_video(tmp_path / "a.mp4", [BOTH] * 2)
    for flag in (["--fuse"], ["--max-range", 3]):
        status, said = survey(video, *flag, calibrated=False)
        assert status == 1 and "needs a calibration" in said and not (tmp_path / "out").exists()
    status, said = survey(video, "--params-file", "underwater", calibrated=False)
    assert status == 0 and "shows disparity" in said
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["color", "depth.mp4"]
    assert played(tmp_path / "out")[0][96, 500].max() > 100
    assert "already exists" in survey(video)[1]


def test_a_bag_of_uncalibrated_cameras_shows_disparity(tmp_path, survey):
    bags.write(tmp_path / "in", bags.stereo([0], rig=cameras(f=0.0, tx=0.0)))
    status, said = survey(tmp_path / "in", calibrated=False)
    assert status == 0 and "shows disparity" in said and not (tmp_path / "out/depth").exists()


def test_a_cut_video_gives_the_frames_before_the_cut(tmp_path, survey):
    frames = (np.roll(BOTH, 7 * n, 0) for n in range(8))
    video = write_video(tmp_path / "a.mp4", frames, muxer={"movflags": "faststart"}, g="1")
    bags.cut(video, 0.45)
    status, said = survey(video)
    assert status == 1 and numbers(tmp_path / "out") == [0, 1, 2]
    assert "cut off at frame 3" in said.splitlines()[-1] and "0 faults" not in said


def test_a_bad_frame_costs_only_its_pair(tmp_path, survey):
    words = source("folders", tmp_path)
    bags.cut(tmp_path / "r/10.png", 0.5)
    status, said = survey(*words)
    assert status == 1 and numbers(tmp_path / "out") == [1, 3, 4] and "10.png" in said


def test_a_calibration_that_changes_ends_the_survey(tmp_path, survey):
    later = bags.stereo([2], rig=cameras(f=120.0))
    bags.write(tmp_path / "in", [*bags.stereo([0, 1]), *later])
    status, said = survey(tmp_path / "in", calibrated=False)
    assert status == 1 and numbers(tmp_path / "out") == [0, 1] and "changes at pair 2" in said


def test_a_bag_that_lacks_a_split_says_so(tmp_path, survey):
    bags.write_splits(tmp_path / "in", "mcap", each=1)[1].unlink()
    status, said = survey(tmp_path / "in")
    assert status == 1 and len(numbers(tmp_path / "out")) == 2 and "dive_1.mcap is missing" in said


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["nothing.mp4"], "does not exist"),
        (["a.mp4", "--start", "9"], "which has 0.2 s"),
        (["a.mp4", "--start", "2", "--end", "1"], "before --end"),
        (["a.mp4", "--offset", "2"], "needs two videos"),
        (["a.mp4", "--voxel-size", "0.01"], "needs --fuse"),
        (["a.mp4", "a.mp4"], "--rescale-camera-info"),
        (["a.mp4", "."], "not two videos"),
        (["left.yaml"], "Cannot open left.yaml as a video"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(tmp_path, survey, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    write_video("a.mp4", [BOTH] * 2)
    status, said = survey(*words)
    assert status == 1 and message in said.splitlines()[-1] and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("error", "cure"),
    [
        (ModuleNotFoundError("No module named 'open3d'"), "pip install open3d-cpu"),
        (ImportError("libEGL.so.1: cannot open shared object file"), "Run sudo apt install libusb"),
    ],
)
def test_fusing_without_open3d_says_what_to_install(tmp_path, survey, monkeypatch, error, cure):
    def lacking(name, *more, real=builtins.__import__, **named):
        if name == "open3d":
            raise error
        return real(name, *more, **named)

    monkeypatch.setattr(builtins, "__import__", lacking)
    status, said = survey(write_video(tmp_path / "a.mp4", [BOTH]), "--fuse")
    assert status == 1 and cure in said and "libusb-1.0-0 libgl1 libegl1" in said
    assert not (tmp_path / "out").exists()


def test_a_pass_through_water_and_a_flat_port_gives_a_true_model(tmp_path, survey):
    open3d, scene, path, out = require_open3d(), Seabed(), list(poses(12, 0.12)), tmp_path / "out"
    video = write_video(tmp_path / "pass.mp4", map(scene.side_by_side, path))
    lens = "--calibration", scene.calibration(tmp_path / "air.yaml"), "--refractive-index", WATER
    status, said = survey(video, "--fuse", *lens, "--max-disparity", 64, calibrated=False)
    length, mesh = scene.errors(out, path)
    assert status == 0 and abs(length) < 0.03 and np.mean(mesh < 0.02) > 0.9 and len(mesh) > 20000
    rows, last = np.loadtxt(out / "trajectory.txt"), np.linalg.inv(path[0]) @ path[-1]
    assert rows[0].tolist() == [0, 0, 0, 0, 0, 0, 0, 1] and "Fused 12 pairs" in said
    assert rows[-1, :4] == pytest.approx([1.1, *last[:3, 3]], abs=0.03)
    turn = open3d.geometry.get_rotation_matrix_from_quaternion(np.roll(rows[-1, 4:], 1))
    assert turn == pytest.approx(last[:3, :3], abs=0.02)
    images = (open3d.io.read_image(str(out / name / "000000.png")) for name in ("color", "depth"))
    cloud = open3d.geometry.PointCloud.create_from_rgbd_image(
        open3d.geometry.RGBDImage.create_from_color_and_depth(*images, 1000, 9, False),
        open3d.io.read_pinhole_camera_intrinsic(str(out / "intrinsic.json")),
    )
    model = open3d.io.read_triangle_mesh(str(out / "fused.ply"))
    assert abs(np.median(np.asarray(cloud.transform(path[0]).points)[:, 2])) < 0.02
    assert np.mean(model.vertex_colors, 0) == pytest.approx(np.mean(cloud.colors, 0), abs=0.04)
    assert (out / "fused.ply").read_bytes().startswith(b"ply\nformat binary")


def dive(folder, shown, told):
    """A bag of the views from `shown`, with `told` as their poses in TF."""
    scene, messages = Seabed((192, 144), water=1), []
    rig = [pinhole(scene.size, scene.f, 95.5, 71.5, -scene.f * BASELINE * n) for n in (0, 1)]
    for n, (pose, said) in enumerate(zip(shown, told, strict=True)):
        values, stamp = (*said[:3, 3], *quaternion(said[:3, :3])), (n + 1) * 10**8
        messages += bags.stereo([n], views=[scene.view(pose, side) for side in (0, 1)], rig=rig)
        messages.append(("/tf", stamp + 99, bags.transforms(stamp, "odom", "eye", values)))
    bags.write(folder, messages)
    return scene


@pytest.mark.parametrize("by", ["tracking", "tf"])
def test_a_view_whose_place_is_not_sure_is_named_and_left_out(tmp_path, survey, by):
    require_open3d()
    path = list(poses(6, 0.15))
    astray = [*path[:3], path[3].copy(), *path[3:]]
    astray[3][:3, 3] += (0, 0, 0.3) if by == "tf" else (0, 2.5, 0)
    repeated = [*path[:4], *path[3:]]
    scene = dive(tmp_path / "in", *((repeated, astray) if by == "tf" else (astray, repeated)))
    flags = ["--fixed-frame", "odom"] * (by == "tf")
    if by == "tf":
        said = survey(tmp_path / "in", "--fuse", "--fixed-frame", "map", calibrated=False)[1]
        assert "Give --fixed-frame odom" in said and not (tmp_path / "out").exists()
    status, said = survey(tmp_path / "in", "--fuse", *flags, calibrated=False)
    assert status == 0 and "1 pairs, which the model leaves out: pair 3 (0.30 s)" in said
    times = np.loadtxt(tmp_path / "out/trajectory.txt")[:, 0]
    assert times.tolist() == [0.1, 0.2, 0.3, 0.5, 0.6, 0.7]
    length, mesh = scene.errors(tmp_path / "out", path)
    assert abs(length) < (1e-5 if by == "tf" else 0.05) and np.mean(mesh < 0.04) > 0.9


def test_a_model_that_reaches_its_limit_is_written_and_says_so(tmp_path, survey, monkeypatch):
    require_open3d()
    monkeypatch.setattr("linstereo_ros.recordings.fusion.MOST_BLOCKS", 10)
    status, said = survey(write_video(tmp_path / "a.mp4", [BOTH] * 2), "--fuse")
    assert status == 1 and "ends at frame 1" in said and (tmp_path / "out/fused.ply").exists()


def test_a_voxel_size_in_millimetres_is_refused(tmp_path, survey):
    require_open3d()
    status, said = survey(write_video(tmp_path / "a.mp4", [BOTH]), "--fuse", "--voxel-size", 5)
    assert status == 1 and "Give it in metres" in said


@pytest.mark.parametrize("fuse", [[], ["--fuse"]], ids=str)
def test_after_ctrl_c_all_that_is_written_opens(tmp_path, survey, monkeypatch, fuse):
    def interrupted(self, views, measure=Pipeline.measure):
        if (tmp_path / "out/depth/000001.png").exists():
            signal.raise_signal(signal.SIGINT)
        return measure(self, views)

    open3d = fuse and require_open3d()
    monkeypatch.setattr(Pipeline, "measure", interrupted)
    assert survey(write_video(tmp_path / "a.mp4", [BOTH] * 6), *fuse)[0] == 130
    assert numbers(tmp_path / "out") == [0, 1, 2]
    if fuse:
        assert len(np.loadtxt(tmp_path / "out/trajectory.txt")) == 3
        mesh = open3d.io.read_triangle_mesh(str(tmp_path / "out/fused.ply"))
        assert np.median(np.asarray(mesh.vertices)[:, 2]) == pytest.approx(1.25, rel=0.03)
