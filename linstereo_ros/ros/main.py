"""Runs the node until it is told to stop."""

import gc
import os
import threading

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.signals import SignalHandlerOptions

from linstereo_ros.faults import Fault, first_line


def spin(arguments: list[str], stop: threading.Event) -> None:
    # Fast DDS then sends from its own thread, so a slow subscriber never delays the next frame.
    os.environ.setdefault("RMW_FASTRTPS_PUBLICATION_MODE", "ASYNCHRONOUS")
    try:
        rclpy.init(args=["linstereo", *arguments], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise Fault("bad setting", f"ROS refused the arguments: {first_line(error)}") from error
    get_logger("linstereo").info("Loading the model.")
    from linstereo_ros.ros.node import StereoNode  # loads torch, which takes seconds

    node, executor = StereoNode(), SingleThreadedExecutor()
    executor.add_node(node)
    # Else a full collection walks all of torch, for 0.2 s in which DDS drops images uncounted.
    gc.collect()
    gc.freeze()
    while not stop.is_set():
        executor.spin_once(timeout_sec=0.1)
    if node.stop():
        node.destroy_node()
        rclpy.shutdown()
