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
from linstereo_ros.io.images import LAYOUTS, decode


def mosaic(rgb, pattern):
    raw = np.zeros(rgb.shape[:2], rgb.dtype)
    for (y, x), colour in zip(np.ndindex(2, 2), pattern, strict=True):
        raw[y::2, x::2] = rgb[y::2, x::2, "rgb".index(colour)]
    return raw


def yuv(rgb, luma_first):
    y, u, v = np.moveaxis(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)[..., [0, 2, 1]], 2, 0)
    chroma = np.where(np.arange(y.shape[1]) % 2, v, u)
    return np.dstack([(16 + y * 0.859).astype(np.uint8), chroma][:: 1 if luma_first else -1])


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
    left, right = (decode((COLOUR | GREY)[name](view), "image") for view in pair())
    assert_at(measure(left, right).metres)
    assert_at(measure(left, pair()[1]).metres)


@pytest.mark.parametrize("name", COLOUR)
def test_colours_keep_their_order(name):
    orange = np.full((16, 16, 3), (200, 120, 40), np.uint8)
    np.testing.assert_allclose(decode(COLOUR[name](orange), "image")[8, 8], (200, 120, 40), atol=16)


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
