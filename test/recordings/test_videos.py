import struct

import av
import numpy as np
import pytest
from bags import cut
from seabed import write_video

from linstereo_ros.faults import Fault, Level
from linstereo_ros.recordings.source import Part
from linstereo_ros.recordings.videos import Videos

NOISE = np.random.default_rng(0).integers(0, 255, (64, 400, 1), np.uint8).repeat(3, 2)
FAST_START = {"muxer": {"movflags": "faststart"}}
FORMATS = {
    "h264.mp4": FAST_START | {"g": "12"},
    "open.mp4": FAST_START | {"x264-params": "open-gop=1:keyint=12:scenecut=0"},
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}, "g": "12"},
    "hevc.mp4": FAST_START | {"codec": "libx265", "x265-params": "log-level=none:keyint=12"},
    "h264.mkv": {"g": "12"},
    "h264.ts": {"g": "12"},
    "bare.h264": {"g": "12"},
    "mpeg4.avi": {"codec": "mpeg4", "b": "400k"},
    "mjpeg.avi": {"codec": "mjpeg", "b": "400k"},
    "vp9.webm": {"codec": "libvpx-vp9", "deadline": "realtime", "b": "400k", "g": "12"},
}


def numbered(numbers):
    """Frames whose top rows give their number in binary."""
    for n in numbers:
        frame = np.roll(NOISE, 3 * n, 1)[:, :128].copy()
        frame[:16] = (255 * (n >> np.arange(8) & 1)).repeat(16)[:, None]
        yield frame


def number_of(image):
    return int((image[8, 8::16, 0] > 127) @ 2 ** np.arange(8))


def read(left, right=None, offset=0, **part):
    source = Videos(left, right, Part(**part), offset)
    found = [[number_of(i) for i in shot.images() if i is not None] for shot in source.shots()]
    return [pair if right else pair[0] for pair in found], source


@pytest.fixture(params=FORMATS)
def video(request, tmp_path):
    path = tmp_path / f"dive #8: {request.param}"
    return write_video(path, numbered(range(60)), **FORMATS[request.param])


def test_a_good_video_is_read_whole_or_in_part_without_complaint(video):
    numbers, source = read(video)
    assert numbers == list(range(60)) and not source.faults and source.total in (60, None)
    assert [number_of(shot.images()[0]) for shot in source.samples(3)] in ([0, 30, 59], [0])
    numbers, source = read(video, start=4.1, end=5.3, every=3)
    assert numbers == [41, 44, 47, 50] and not source.faults and source.total in (4, None)
    numbers, source = read(video, start=5.5)
    assert numbers == list(range(55, 60)) and not source.faults


@pytest.mark.parametrize("harm", ["cut", "zeroed"])
def test_a_damaged_video_gives_the_frames_before_the_damage(video, harm):
    if video.suffix == ".h264":
        harm = "cut"  # zeros are padding there, and no frame has a time by which to miss it
    whole = [shot.images()[0] for shot in Videos(video, None, Part()).shots()]
    with av.open(str(video)) as container:
        middle = [p for p in container.demux() if 0.4 < (p.pos or 0) / container.size < 0.8]
        packet = max(middle, key=lambda packet: packet.size)
        at, size = packet.pos + packet.size // 2, packet.size
    content = video.read_bytes()
    video.write_bytes(content[:at] + (bytes(size) + content[at + size :]) * (harm == "zeroed"))
    source = Videos(video, None, Part())
    found = [shot.images()[0] for shot in source.shots()]
    (fault,) = source.faults
    assert 18 <= len(found) <= 50 and all(map(np.array_equal, found, whole))
    assert fault.level == Level.ERROR and f"{video} is damaged or cut off at frame" in fault.seen


@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "mjpeg.avi"])
def test_a_cut_between_two_frames_is_noticed(tmp_path, name):
    video = write_video(tmp_path / name, numbered(range(30)), **FORMATS[name])
    with av.open(str(video)) as container:
        last = [packet for packet in container.demux() if packet.size][-4]
    video.write_bytes(video.read_bytes()[: last.pos + last.size + 4 * name.endswith("mkv")])
    numbers, source = read(video)
    assert 24 <= len(numbers) <= 27 and "cut off" in source.faults[0].seen


def test_an_mp4_that_lost_its_index_says_so(tmp_path):
    cut(write_video(tmp_path / "a.mp4", numbered(range(30))), 0.5)
    with pytest.raises(Fault, match="index is lost"):
        read(tmp_path / "a.mp4")


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_longer_sound_and_uneven_frames_are_no_damage(tmp_path, suffix):
    times = [0, 1, 2, 5, 6, 7, 12, 13]
    with av.open(str(tmp_path / f"a.{suffix}"), "w") as container:
        video, sound = container.add_stream("libx264", 10), container.add_stream("aac", 8000)
        video.codec_context.width, video.codec_context.height = 128, 64
        for time, image in zip(times, numbered(times), strict=True):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts = time
            container.mux(video.encode(frame))
        silence = av.AudioFrame.from_ndarray(np.zeros((2, 24000), np.float32), "fltp", "stereo")
        silence.sample_rate, silence.pts = 8000, 0
        container.mux([*video.encode(None), *sound.encode(silence), *sound.encode(None)])
    numbers, source = read(tmp_path / f"a.{suffix}")
    assert numbers == times and not source.faults


@pytest.mark.parametrize("offset", [3, -3])
def test_an_offset_pairs_two_videos_and_unequal_counts_are_said(tmp_path, offset):
    left = write_video(tmp_path / "left.mp4", numbered(range(10, 50)))
    right = write_video(tmp_path / "right.mp4", numbered(range(10 - offset, 45)))
    pairs, source = read(left, right, offset)
    assert pairs == [[n, n] for n in range(10 - min(offset, 0), 45)] and source.total == len(pairs)
    assert f"has 40 frames and the right has {35 + offset}" in source.faults[0].seen
    assert all(fault.level == Level.WARN for fault in source.faults)
    assert read(left, right, offset, start=2.8, end=3)[0] == [[38, 38], [39, 39]]


def test_a_camera_mounted_upside_down_is_turned_as_a_player_would(tmp_path):
    video = write_video(tmp_path / "a.mp4", (frame[::-1, ::-1] for frame in numbered([5])))
    upright, turned = (struct.pack(">9i", n, 0, 0, 0, n, 0, 0, 0, 1 << 30) for n in (65536, -65536))
    video.write_bytes(turned.join(video.read_bytes().rsplit(upright, 1)))
    assert read(video)[0] == [5]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_tag_that_is_not_utf_8_does_no_harm(tmp_path, name):
    video = write_video(tmp_path / name, numbered(range(3)), codec="mpeg4", b="400k")
    content = video.read_bytes()
    assert b"Lavf" in content  # the muxer's name
    video.write_bytes(content.replace(b"Lavf", "Côte".encode("latin-1")))
    assert read(video)[0] == [0, 1, 2]


def test_a_dropped_frame_shifts_no_pair(tmp_path):
    kept = [n for n in range(20) if n != 7]
    left = write_video(tmp_path / "left.mp4", numbered(range(20)))
    right = write_video(tmp_path / "right.mp4", numbered(kept), times=kept)
    pairs, source = read(left, right)
    assert pairs == [[n, n] for n in kept] and "left frame 7" in source.faults[0].seen
    pairs, source = read(right, left)
    assert pairs == [[n, n] for n in kept] and "right frame 7" in source.faults[0].seen


def test_a_cut_right_video_ends_the_pairs_and_is_named(tmp_path):
    left, right = (
        write_video(tmp_path / name, numbered(range(40)), **FAST_START)
        for name in ("l.mp4", "r.mp4")
    )
    cut(right, 0.8)
    pairs, source = read(left, right)
    assert 3 < len(pairs) < 40 and [f.seen.split()[0] for f in source.faults] == [str(right)]
    assert not read(left, right, end=0.3)[1].faults
