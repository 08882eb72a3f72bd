import struct
import zlib
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from wall import assert_at, compressed, image, measure, packed, pair

from linstereo_ros.common.colour import grey
from linstereo_ros.faults import Fault
from linstereo_ros.io.formats import write_png
from linstereo_ros.io.images import LAYOUTS, decode, decode_pair, read_pair_images


def mosaic(rgb, pattern):
    raw = np.zeros(rgb.shape[:2], rgb.dtype)
    for (y, x), colour in zip(np.ndindex(2, 2), pattern, strict=True):
        raw[y::2, x::2] = rgb[y::2, x::2, "rgb".index(colour)]
    return raw


def yuv(rgb, luma_first):
    y, u, v = np.moveaxis(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]], 2, 0)
    chroma = np.where(np.arange(y.shape[1]) % 2, v, u)
    return np.dstack([(16 + y * 0.859).astype(np.uint8), chroma][:: 1 if luma_first else -1])


def two_planes(rgb, encoding, padding=0):
    height, width = rgb.shape[:2]
    planes = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    chroma = planes[height:].reshape(2, -1)[:: 1 if encoding == "nv12" else -1].T
    rows = np.pad(np.vstack([planes[:height], chroma.reshape(-1, width)]), ((0, 0), (0, padding)))
    return replace(image(rows, encoding), width=width, height=height)


def wide(array, bits=16):
    return array.astype("<u2") << (bits - 8)


def alpha(array):
    return np.dstack([array, np.full_like(array[..., 0], np.iinfo(array.dtype).max)])


def padded(rgb):
    rows = np.pad(rgb.reshape(len(rgb), -1), ((0, 0), (0, 5)), constant_values=255)
    return replace(image(rows), width=rgb.shape[1])


COLOUR = {
    "rgb8": image,
    "bgr8": lambda a: image(a[..., ::-1], "bgr8"),
    "8UC3": lambda a: image(a[..., ::-1], "8UC3"),
    "rgba8": lambda a: image(alpha(a), "rgba8"),
    "bgra8": lambda a: image(alpha(a[..., ::-1]), "bgra8"),
    "rgb16": lambda a: image(wide(a), "rgb16"),
    "bgra16 with 12 bits": lambda a: image(alpha(wide(a[..., ::-1], 12)), "bgra16"),
    "big-endian": lambda a: replace(image(wide(a, 12).astype(">u2"), "rgb16"), is_bigendian=1),
    **{
        p: lambda a, p=p: image(mosaic(a, p), f"bayer_{p}8")
        for p in ("rggb", "bggr", "gbrg", "grbg")
    },
    "bayer16": lambda a: image(mosaic(wide(a), "rggb"), "bayer_rggb16"),
    "uyvy": lambda a: image(yuv(a, False), "yuv422"),
    "yuyv": lambda a: image(yuv(a, True), "yuv422_yuy2"),
    "nv12": lambda a: two_planes(a, "nv12"),
    "nv21 with padded rows": lambda a: two_planes(a, "nv21", 32),
    "nv12 whose step counts colour": lambda a: replace(two_planes(a, "nv12"), step=a[0].size // 2),
    "jpeg": lambda a: compressed(packed(a, ".jpg"), "rgb8; jpeg compressed bgr8"),
    "png": lambda a: compressed(packed(a, ".png"), "png"),
    "padded rows": padded,
}
GREY = {
    "mono8": lambda a: image(grey(a), "mono8"),
    "8UC1": lambda a: image(grey(a), "8UC1"),
    "16UC1": lambda a: image(wide(grey(a)), "16UC1"),
    **{f"{n} bits": lambda a, n=n: image(wide(grey(a), n), "mono16") for n in (10, 12, 16)},
}


@pytest.mark.parametrize("name", COLOUR | GREY)
def test_every_encoding_gives_the_right_depth_alone_and_beside_another(name):
    left, right = map((COLOUR | GREY)[name], pair())
    assert_at(measure(*decode_pair(left, right)).metres)
    assert_at(measure(*decode_pair(left, image(pair()[1]))).metres)
    assert_at(measure(*decode_pair(image(pair()[0]), right)).metres)


@pytest.mark.parametrize("name", COLOUR | GREY)
def test_a_view_decoded_alone_gives_the_right_depth_beside_rgb(name):
    assert_at(measure(decode((COLOUR | GREY)[name](pair()[0]), "image"), pair()[1]).metres)


@pytest.mark.parametrize("name", COLOUR)
def test_colours_keep_their_order(name):
    orange = np.full((16, 16, 3), (200, 120, 40), np.uint8)
    np.testing.assert_allclose(decode(COLOUR[name](orange), "image")[8, 8], (200, 120, 40), atol=16)


def thermal(view, offset=22000):
    return (offset + grey(view) * (600 / 255)).astype(np.uint16)


def stuck(samples, value=65535):
    samples[40, 70] = value
    return samples


def with_margin(samples):
    samples[:4] = 0
    return samples


SIXTEEN = {
    "a narrow band": lambda a, b: (thermal(a), thermal(b)),
    "a band with black margins": lambda a, b: (with_margin(thermal(a)), with_margin(thermal(b))),
    "a band with a dead pixel": lambda a, b: (stuck(thermal(a), 9), thermal(b)),
    "a stuck pixel": lambda a, b: (stuck(wide(grey(a), 10)), wide(grey(b), 10)),
    "a hot pixel": lambda a, b: (wide(grey(a), 10), stuck(wide(grey(b), 10), 65520)),
}
APART = {
    "two bands": lambda a, b: (thermal(a), thermal(b, 30000)),
    "10 bits beside 16": lambda a, b: (wide(grey(a), 10), wide(grey(b))),
}


@pytest.mark.parametrize("name", SIXTEEN | APART)
def test_sixteen_bits_are_as_good_as_eight(name):
    views, eight = (SIXTEEN | APART)[name](*pair()), [grey(view) for view in pair()]
    messages = [image(view, "mono16") for view in views]
    ways = [decode_pair(*messages), [decode(message, "image") for message in messages]]
    if name in SIXTEEN:
        ways.append(np.hsplit(decode(image(np.hstack(views), "mono16"), "image"), 2))
    share = np.isfinite(measure(*eight).metres[8:]).mean()
    for left, right in ways:
        assert min(left.std(), right.std()) > 0.9 * eight[0].std()
        assert_at(measure(left, right).metres[8:], share=share - 0.02)


def test_both_views_get_one_mapping(tmp_path):
    left = thermal(pair()[0])
    right = np.vstack([left[:48], left[48:] + 200])
    write_png(tmp_path / "left.png", left)
    write_png(tmp_path / "right.png", right)
    for first, second in (
        decode_pair(image(left, "mono16"), image(right, "mono16")),
        read_pair_images(tmp_path / "left.png", tmp_path / "right.png"),
    ):
        assert np.array_equal(first[:48], second[:48]) and np.ptp(first) > 128


@pytest.mark.parametrize("unused", [0, 4, 8])
def test_a_blank_views_noise_is_not_magnified(unused):
    noise = np.random.default_rng(0).normal(22000 >> unused, 2, (96, 160)).astype(np.uint16)
    assert decode(image(noise << unused, "mono16"), "image").std() < 2.2


def test_a_bayer_image_that_its_transport_made_grey_stays_grey():
    data = cv2.imencode(".png", grey(pair()[0]))[1].ravel()
    assert decode(compressed(data, "bayer_rggb8; jpeg compressed mono8"), "image").ndim == 2
    assert decode(compressed(data, "bayer_rggb8; png compressed "), "image").ndim == 3


def test_odd_sizes():
    assert_at(measure(*(decode(padded(view), "image") for view in pair(size=(157, 91)))).metres)


def png_claiming(side):
    content = bytearray(packed(pair()[0], ".png"))
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    return compressed(np.frombuffer(content, np.uint8))


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (replace(image(pair()[0]), data=np.zeros(9, np.uint8)), "too short: 9 bytes"),
        (replace(image(pair()[0]), step=100), "step of 100"),
        (image(grey(pair()[0]), "nv12"), "too short"),
        (replace(two_planes(pair()[0], "nv21"), height=95), "even sides"),
        (image(pair()[0], "nv99"), "unknown encoding 'nv99'"),
        (replace(image(pair()[0]), width=0), "zero size"),
        (replace(image(pair()[0]), width=60000, height=60000), "too large"),
        (png_claiming(9000), "too large"),
        (png_claiming(60000), "too large"),
        (compressed(packed(pair()[0], ".jpg")[:3000]), "cut off"),
        (compressed(np.arange(200, dtype=np.uint8)), "corrupt"),
    ],
)
def test_a_bad_image_says_why(message, words):
    with pytest.raises(Fault, match=words):
        decode(message, "left image")


@given(
    st.sampled_from([*LAYOUTS, "", "32FC1"]),
    *[st.integers(0, 6)] * 2,
    st.integers(0, 50),
    st.binary(min_size=60, max_size=400),
    st.booleans(),
)
def test_any_raw_image_decodes_or_is_a_fault(encoding, width, height, step, data, big):
    shape = {"width": width, "height": height, "step": step, "is_bigendian": big}
    with suppress(Fault):
        array = decode(replace(image(pair()[0], encoding), data=data, **shape), "image")
        assert array.dtype == np.uint8 and array.shape in ((height, width), (height, width, 3))


@given(
    st.sampled_from([".jpg", ".png", ".tiff"]),
    st.dictionaries(st.integers(0, 250), st.integers(0, 255), max_size=6),
    st.integers(0, 2000),
)
def test_any_damaged_file_decodes_or_is_a_fault(extension, changes, length):
    data = packed(pair(size=(16, 16))[0], extension)
    data[list(changes)] = list(changes.values())
    with suppress(Fault):
        assert decode(compressed(data[:length]), "image").dtype == np.uint8
