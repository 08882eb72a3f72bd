"""Which Fast DDS profile is named, and what is said about the computer."""

import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from linstereo_ros.ros import dds

SEND_AND_HEAR = """
import rclpy, time
from rclpy.qos import qos_profile_sensor_data as qos
from sensor_msgs.msg import Image
rclpy.init()
node, heard, image = rclpy.create_node("peer"), [], Image()
image.data.frombytes(bytes(640 * 480 * 3))
publisher = node.create_publisher(Image, "{}", qos)
node.create_subscription(Image, "{}", heard.append, qos)
started = time.monotonic()
while time.monotonic() < started + 60:
    publisher.publish(image)
    rclpy.spin_once(node, timeout_sec=0.05)
    time.sleep(0.05)
    if len(heard) >= 5 and {}:
        raise SystemExit(0)
raise SystemExit(1)
"""


@pytest.fixture
def computer(monkeypatch):
    def set_up(free=1 << 30, **environment):
        for name in (*dds.PROFILE_VARIABLES, "ROS_LOCALHOST_ONLY", "ROS_DISTRO"):
            monkeypatch.delenv(name, raising=False)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(dds.shutil, "disk_usage", lambda _: SimpleNamespace(free=free))

    return set_up


def declared(environment, tag):
    (path,) = {environment[name] for name in dds.PROFILE_VARIABLES}
    return [element.text for element in ElementTree.parse(path).findall(f".//{{*}}{tag}")]


def test_a_robot_keeps_the_network(computer):
    for ignored in ({}, {"ROS_DISTRO": "kilted", "ROS_LOCALHOST_ONLY": "1"}):
        computer(**ignored)
        assert declared(dds.large_message_environment(), "type") == ["SHM", "UDPv4"]
        assert dds.shared_memory_faults() == []


def test_localhost_only_holds_on_humble(computer):
    computer(ROS_DISTRO="humble", ROS_LOCALHOST_ONLY="1")
    assert declared(dds.large_message_environment(), "type") == ["SHM"]
    computer(ROS_DISTRO="humble", FASTRTPS_DEFAULT_PROFILES_FILE="config/fastdds.xml")
    assert declared(dds.local_environment(), "type") == ["SHM"]


@pytest.mark.parametrize(
    ("profile", "words"),
    [
        ("config/fastdds.xml", "defeats ROS_LOCALHOST_ONLY"),
        ("config/none.xml", "Cannot read"),
        ("config/stereo.yaml", "Cannot read"),
        ("config/fastdds_localhost.xml", None),
    ],
)
def test_the_users_profile_stays_and_is_checked(computer, profile, words):
    computer(ROS_DISTRO="humble", ROS_LOCALHOST_ONLY="1", FASTRTPS_DEFAULT_PROFILES_FILE=profile)
    assert dds.large_message_environment() == {}
    assert [words in str(fault) for fault in dds.shared_memory_faults()] == [True] * bool(words)


def test_dockers_shared_memory_holds_three_processes_and_the_cure_is_said(computer):
    computer(free=64 << 20)
    (segment,) = declared(dds.large_message_environment(), "segment_size")
    assert 640 * 480 * 32 < int(segment) < (64 << 20) / 3.5
    (fault,) = dds.shared_memory_faults()
    assert "64 MB free" in str(fault) and "--shm-size" in str(fault)


def test_the_small_localhost_profile_carries_best_effort_images(computer):
    computer(free=64 << 20, ROS_LOCALHOST_ONLY="1")
    environment = os.environ | dds.large_message_environment()
    assert Path(environment[dds.PROFILE_VARIABLES[0]]).name == "fastdds_localhost.xml"
    there, back = (f"dds_{os.getpid()}/{name}" for name in ("there", "back"))
    commands = [
        [sys.executable, "-c", SEND_AND_HEAR.format(*words)]
        for words in ((there, back, False), (back, there, True))
    ]
    with subprocess.Popen(commands[0], env=environment, stderr=subprocess.DEVNULL) as camera:
        try:
            subprocess.run(commands[1], env=environment, check=True)
        finally:
            camera.terminate()
