"""Image messages and files to uint8 arrays, HxW grey or HxWx3 RGB."""

import io
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from PIL import Image

from linstereo_ros.common.colour import grey
from linstereo_ros.faults import Fault, first_line
from linstereo_ros.io.levels import to_eight_bits
from linstereo_ros.settings import MAX_PIXELS, check_size

ToRows = Callable[[Any, int, int, int], np.ndarray]
MAX_FILE_BYTES = 10 * MAX_PIXELS
FILE_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "PPM", "WEBP")
_CURE = "Check the camera driver or the link"
_TWO_PLANES = {
    "nv12": cv2.COLOR_YUV2RGB_NV12, "NV12": cv2.COLOR_YUV2RGB_NV12,
    "nv21": cv2.COLOR_YUV2RGB_NV21, "NV21": cv2.COLOR_YUV2RGB_NV21,
}  # fmt: skip


class Layout(NamedTuple):
    channels: int
    sample_bytes: int
    to_rgb: int | None


def _layouts() -> dict[str, Layout]:
    # OpenCV names a Bayer pattern by its second row.
    kinds = {
        "mono{}": (1, None), "{}UC1": (1, None), "rgb{}": (3, None),
        "bgr{}": (3, cv2.COLOR_BGR2RGB), "{}UC3": (3, cv2.COLOR_BGR2RGB),
        "rgba{}": (4, cv2.COLOR_RGBA2RGB),
        "bgra{}": (4, cv2.COLOR_BGRA2RGB), "{}UC4": (4, cv2.COLOR_BGRA2RGB),
        "bayer_rggb{}": (1, cv2.COLOR_BayerBG2RGB), "bayer_bggr{}": (1, cv2.COLOR_BayerRG2RGB),
        "bayer_gbrg{}": (1, cv2.COLOR_BayerGR2RGB), "bayer_grbg{}": (1, cv2.COLOR_BayerGB2RGB),
    }  # fmt: skip
    layouts = {
        name.format(8 * size): Layout(channels, size, code)
        for name, (channels, code) in kinds.items()
        for size in (1, 2)
    }
    layouts |= dict.fromkeys(("yuv422", "uyvy"), Layout(2, 1, cv2.COLOR_YUV2RGB_UYVY))
    layouts |= {name: Layout(1, 1, code) for name, code in _TWO_PLANES.items()}
    return layouts | dict.fromkeys(("yuv422_yuy2", "yuyv"), Layout(2, 1, cv2.COLOR_YUV2RGB_YUY2))


LAYOUTS = _layouts()
_YUV = {name for name, layout in LAYOUTS.items() if layout.channels == 2 or name in _TWO_PLANES}


def to_rows(data: Any, height: int, length: int, step: int) -> np.ndarray:
    """uint8 [height, length] from a buffer whose rows start `step` bytes apart."""
    return np.frombuffer(data, np.uint8, height * step).reshape(height, step)[:, :length]


def decode(message: Any, name: str, rows: ToRows = to_rows) -> np.ndarray:
    """A sensor_msgs Image or CompressedImage, from rclpy or from a bag."""
    return to_eight_bits(_samples(message, name, rows))[0]


def decode_pair(left: Any, right: Any, rows: ToRows = to_rows) -> tuple[np.ndarray, np.ndarray]:
    """As `decode`, with one mapping from 16 to 8 bits for both views."""
    first, second = to_eight_bits(
        _samples(left, "left image", rows), _samples(right, "right image", rows)
    )
    # YUV's coarse colour may lie half a pixel off, which cancels only if both views have it.
    # With one view grey, the pair is matched by brightness.
    yuv = [getattr(message, "encoding", "") in _YUV for message in (left, right)]
    return first, grey(second) if yuv[0] != yuv[1] else second


def decompress(content: bytes, name: str, encoding: str = "") -> np.ndarray:
    return to_eight_bits(_decompressed(content, name, encoding))[0]


def read_image(path: Path) -> np.ndarray:
    return to_eight_bits(_read(path))[0]


def read_pair_images(left: Path, right: Path) -> tuple[np.ndarray, np.ndarray]:
    """As `read_image`, with one mapping from 16 to 8 bits for both views."""
    first, second = to_eight_bits(_read(left), _read(right))
    return first, second


def _samples(message: Any, name: str, rows: ToRows) -> np.ndarray:
    """Grey or RGB, of 8 or 16 bits."""
    if hasattr(message, "format"):
        encoding, _, packing = message.format.partition(";")
        made_grey = "compressed mono" in packing  # so it is no longer a Bayer mosaic
        return _decompressed(bytes(message.data), name, "" if made_grey else encoding.strip())
    width, height, step = message.width, message.height, message.step
    check_size(width, height, name)
    if (layout := LAYOUTS.get(message.encoding)) is None:
        seen = f"The {name} has the unknown encoding {message.encoding[:40]!r}"
        raise Fault("bad image", seen, "Use mono, rgb, bgr, Bayer, YUV 4:2:2, NV12 or NV21")
    length = width * layout.channels * layout.sample_bytes
    described = f"{width}x{height} {message.encoding}"
    if message.encoding in _TWO_PLANES:  # half as many rows of colour follow those of brightness
        if width % 2 or height % 2:
            raise Fault("bad image", f"The {name} is {described}, which needs even sides", _CURE)
        if 2 * step >= 3 * width and len(message.data) == height * step:
            step = step * 2 // 3  # some drivers count the colour in, so that height x step fits
        height += height // 2
    if step < length:
        seen = f"The {name} has a step of {step} bytes, but a row of {described} needs {length}"
        raise Fault("bad image", seen, _CURE)
    if len(message.data) < height * step:
        sizes = f"{len(message.data)} bytes, but {described} with step {step} needs {height * step}"
        raise Fault("bad image", f"The {name}'s data buffer is too short: {sizes}", _CURE)
    samples = np.ascontiguousarray(rows(message.data, height, length, step))
    if layout.sample_bytes == 2:
        samples = samples.view(">u2" if message.is_bigendian else "<u2").astype(np.uint16)
    return _converted(samples.reshape(height, width, layout.channels), layout.to_rgb, name)


def _decompressed(content: bytes, name: str, encoding: str = "") -> np.ndarray:
    """The size is read from the header, and checked before anything is allocated."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's own, laxer size limit
            header = Image.open(io.BytesIO(content), formats=FILE_FORMATS)
    except Image.DecompressionBombError as error:
        seen = f"The {name} is too large: past the limit of {MAX_PIXELS / 1e6:.1f} megapixels"
        raise Fault("bad image", seen, "Bin, crop or shrink it first") from error
    except (OSError, ValueError) as error:
        seen = f"Cannot decode the {name}: its {len(content)} bytes are corrupt, or not JPEG or PNG"
        raise Fault("bad image", seen, _CURE) from error
    check_size(*header.size, name)
    # OpenCV paints the rest of a cut-off JPEG grey, so look for the end marker after the scan.
    cut_off = header.format == "JPEG" and content.rfind(b"\xff\xd9") < content.rfind(b"\xff\xda")
    image = (
        None if cut_off else cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED)
    )
    if image is None or image.dtype not in (np.uint8, np.uint16):
        seen = (
            f"Cannot decode the {name}: the {header.format} is corrupt, cut off, or not 8 or 16 bit"
        )
        raise Fault("bad image", seen, _CURE)
    image = np.atleast_3d(image)
    if not (encoding.startswith("bayer") and encoding in LAYOUTS and image.shape[2] == 1):
        encoding = f"8UC{image.shape[2]}"
    return _converted(image, LAYOUTS[encoding].to_rgb, name)


def _read(path: Path) -> np.ndarray:
    if not path.is_file():
        raise Fault("bad image", f"The image file {path} does not exist")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Fault("bad image", f"{path} is past the limit of {MAX_FILE_BYTES >> 20} MB")
    try:
        return _decompressed(path.read_bytes(), f"image {path}")
    except Fault as fault:
        raise Fault(fault.cause, fault.seen, "" if fault.cure == _CURE else fault.cure) from fault


def _converted(samples: np.ndarray, to_rgb: int | None, name: str) -> np.ndarray:
    if to_rgb is not None:
        try:
            samples = cv2.cvtColor(samples, to_rgb)
        except cv2.error as error:  # such as YUV with an odd width
            seen = f"The {name}'s size does not suit its encoding ({first_line(error)[-90:]})"
            raise Fault("bad image", seen, _CURE) from error
    return samples[..., 0] if samples.shape[2] == 1 else samples
