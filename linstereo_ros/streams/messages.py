"""Builds the output messages, with rclpy's classes or with a bag library's."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from linstereo_ros.camera.depth import DepthFrame
from linstereo_ros.camera.geometry import Calibration
from linstereo_ros.faults import Fault
from linstereo_ros.io.pictures import Preview

Make = Callable[..., Any]  # (type name, **fields); arrays are given as flat NumPy arrays
ToCloud = Callable[[Make, Any, np.ndarray], Any]
FLOAT32 = 7  # in sensor_msgs/PointField
IMAGE, INFO = "sensor_msgs/msg/Image", "sensor_msgs/msg/CameraInfo"
COMPRESSED = "sensor_msgs/msg/CompressedImage"
OUTPUTS = {
    "disparity": "stereo_msgs/msg/DisparityImage",
    "depth/image_rect": IMAGE,
    "depth/camera_info": INFO,
    "points2": "sensor_msgs/msg/PointCloud2",
    "confidence": IMAGE,
    "disparity/preview": IMAGE,
    "depth/error": IMAGE,
    "depth/left_image": IMAGE,
}


def _bytes(array: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(array).reshape(-1).view(np.uint8)


def header_message(make: Make, stamp: int, frame_id: str) -> Any:
    if not -(2**31) <= stamp // 10**9 < 2**31:
        seen = f"The stamp {stamp // 10**9} s is past the last that a ROS time can hold"
        raise Fault("stamps", seen, "Make the driver keep nanosec under 1000000000")
    time = make("builtin_interfaces/msg/Time", sec=stamp // 10**9, nanosec=stamp % 10**9)
    return make("std_msgs/msg/Header", stamp=time, frame_id=frame_id)


def image_message(make: Make, header: Any, array: np.ndarray, encoding: str) -> Any:
    height, width = array.shape[:2]
    shape = {"height": height, "width": width, "step": array.nbytes // height}
    return make(
        IMAGE, header=header, encoding=encoding, is_bigendian=0, data=_bytes(array), **shape
    )


def _region(make: Make, x: int, y: int, width: int, height: int) -> Any:
    box = {"x_offset": x, "y_offset": y, "width": width, "height": height}
    return make("sensor_msgs/msg/RegionOfInterest", do_rectify=False, **box)


def info_message(make: Make, header: Any, camera: Calibration) -> Any:
    """Without K, D and R, the camera is the undistorted one that P describes."""
    p = np.array(camera.p, float)
    return make(
        INFO,
        header=header,
        width=camera.width,
        height=camera.height,
        distortion_model=camera.distortion_model,
        d=np.array(camera.d or np.zeros(5)),
        k=np.array(camera.k or p.reshape(3, 4)[:, :3].ravel()),
        r=np.array(camera.r or np.eye(3).ravel()),
        p=p,
        binning_x=camera.binning[0],
        binning_y=camera.binning[1],
        roi=_region(make, *camera.roi),
    )


def point_field(make: Make, name: str, word: int) -> Any:
    return make("sensor_msgs/msg/PointField", name=name, offset=4 * word, datatype=FLOAT32, count=1)


def to_cloud(make: Make, header: Any, words: np.ndarray) -> Any:
    """A PointCloud2 of one row from float32 [N, words]; the caller names its fields."""
    shape = {
        "height": 1,
        "width": len(words),
        "point_step": words[0].nbytes,
        "row_step": words.nbytes,
    }
    flags = {"is_bigendian": False, "is_dense": False}
    return make(OUTPUTS["points2"], header=header, fields=[], data=_bytes(words), **shape, **flags)


@dataclass(frozen=True)
class Outputs:
    """One frame's messages, by topic."""

    make: Make
    header: Any
    frame: DepthFrame
    colour: Callable[[], np.ndarray]  # called only for a coloured cloud
    cloud: ToCloud = to_cloud
    # The last cloud, by its layout. Frames that share this overwrite it, so send each one first.
    reused: dict[tuple[int, ...], Any] = field(default_factory=dict)
    left: np.ndarray | None = None  # the rectified left image, if `colour` gives another
    preview: Preview = field(default_factory=Preview)  # frames that share it keep their colours

    def __getitem__(self, topic: str) -> Any:
        builders: dict[str, Callable[[], Any]] = {
            "disparity": self._disparity,
            "depth/image_rect": self._depth,
            "depth/camera_info": self._info,
            "points2": self._points,
            "confidence": lambda: self._image(self.frame.confidence, "32FC1"),
            "disparity/preview": self._preview,
            "depth/error": lambda: self._image(self.frame.error_metres, "32FC1"),
            "depth/left_image": self._left,
        }
        return builders[topic]()

    def _image(self, array: np.ndarray, encoding: str) -> Any:
        return image_message(self.make, self.header, array, encoding)

    def _disparity(self) -> Any:
        rig = self.frame.rig
        return self.make(
            OUTPUTS["disparity"],
            header=self.header,
            image=self._image(self.frame.disparity, "32FC1"),
            f=float(rig.fx),
            t=float(rig.baseline),
            valid_window=_region(self.make, 0, 0, rig.width, rig.height),
            min_disparity=0.0,
            max_disparity=float(self.frame.max_disparity),
            delta_d=1 / 16,
        )

    def _depth(self) -> Any:
        encoding = self.frame.settings.depth_encoding
        return self._image(
            self.frame.metres if encoding == "32FC1" else self.frame.millimetres, encoding
        )

    def _left(self) -> Any:
        left = self.colour() if self.left is None else self.left
        return self._image(left, "mono8" if left.ndim == 2 else "rgb8")

    def _info(self) -> Any:
        return info_message(self.make, self.header, replace(self.frame.rig.camera, binning=(0, 0)))

    def _blank_cloud(self, height: int, width: int, words: int) -> Any:
        cloud = self.cloud(self.make, self.header, np.zeros((width, words), np.float32))
        if isinstance(cloud.data, np.ndarray):  # a bag library's
            cloud.data = np.tile(cloud.data, height)
        else:
            cloud.data *= height
        cloud.height, cloud.width, cloud.row_step = height, width, width * cloud.point_step
        return cloud

    def _points(self) -> Any:
        frame = self.frame
        colour = self.colour() if frame.settings.use_color else None
        shape = frame.cloud_shape(colour is not None)
        layout = (*shape, frame.colour_word)
        if layout not in self.reused:
            self.reused.clear()
            self.reused[layout] = self._blank_cloud(*shape)
        # The points are written where they are sent from: copying them would cost as much again.
        cloud = self.reused[layout]
        cloud.header = self.header
        frame.points(colour, np.frombuffer(cloud.data, np.float32).reshape(shape))
        places = {"x": 0, "y": 1, "z": 2} | ({} if colour is None else {"rgb": frame.colour_word})
        cloud.fields = [point_field(self.make, name, word) for name, word in places.items()]
        return cloud

    def _preview(self) -> Any:
        rig = self.frame.rig
        metres = np.float32(rig.fx * rig.baseline) / self.frame.measured  # past the limits too
        return self._image(self.preview(metres), "rgb8")
