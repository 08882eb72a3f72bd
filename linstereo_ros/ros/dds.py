"""Environment variables that set up DDS, and what on this computer would defeat them."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from linstereo_ros.common.files import shipped, write_atomically
from linstereo_ros.faults import Fault, first_line, warning

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
SHARED_MEMORY = Path("/dev/shm")
SEGMENT, SMALL_SEGMENT = 64 << 20, 16 << 20  # bytes, for each process
ROOM = 150 << 20  # two full segments and their queues: the camera's and the node's


def large_message_environment() -> dict[str, str]:
    """Names the shipped Fast DDS profile that suits this computer, unless the user has one."""
    if any(name in os.environ for name in PROFILE_VARIABLES):
        return {}
    return _shipped_environment(_localhost_only())


def local_environment() -> dict[str, str]:
    """Keeps a demo, benchmark or test off the network that the robots are on."""
    local = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}
    local["ROS_DOMAIN_ID"] = os.environ.get("ROS_DOMAIN_ID") or "87"
    if os.environ.get("ROS_DISTRO") == "humble":
        local["ROS_LOCALHOST_ONLY"] = "1"
        return local | _shipped_environment(localhost_only=True)  # another may open the network
    return local | large_message_environment()


def shared_memory_faults() -> list[Fault]:
    """Too little shared memory, and a profile of the user's that is missing or leaks."""
    faults = []
    if (free := _free_bytes()) < ROOM:
        seen = (
            f"{SHARED_MEMORY} has {free >> 20} MB free, and the Fast DDS profile takes 70 MB in "
            "each process, so large images and clouds may be lost or slow"
        )
        cure = "Pass --shm-size=512m or --ipc=host to docker run, or run `fastdds shm clean`"
        faults.append(warning("shared memory", seen, cure))
    for path in sorted({os.environ.get(name, "") for name in PROFILE_VARIABLES} - {""}):
        try:
            transports = ElementTree.parse(path).findall(".//{*}transport_descriptor")
        except (OSError, ElementTree.ParseError) as error:
            seen = f"Cannot read the Fast DDS profile {path}: {first_line(error)}"
            cure = f"Correct or unset {' and '.join(PROFILE_VARIABLES)}"
            faults.append(warning("DDS profile", seen, cure))
            continue
        if _localhost_only() and any(map(_on_every_interface, transports)):
            seen = f"{path} opens every network interface, which defeats ROS_LOCALHOST_ONLY"
            cure = f"Name {shipped('config/fastdds_localhost.xml')} instead"
            faults.append(warning("DDS profile", seen, cure))
    return faults


def _shipped_environment(localhost_only: bool) -> dict[str, str]:
    path = shipped("config/fastdds_localhost.xml" if localhost_only else "config/fastdds.xml")
    if _free_bytes() < ROOM:  # a segment that does not fit leaves a process with none at all
        profile = path.read_text().replace(str(SEGMENT), str(SMALL_SEGMENT))
        cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
        small = cache / "linstereo_ros" / "dds" / path.name
        with suppress(OSError):  # with no home to write in, the warning has to do
            write_atomically(small, profile.encode())
            path = small
    return dict.fromkeys(PROFILE_VARIABLES, str(path))


def _localhost_only() -> bool:
    """Distributions after Jazzy ignore the variable."""
    heeded = os.environ.get("ROS_DISTRO", "") <= "jazzy"
    return heeded and os.environ.get("ROS_LOCALHOST_ONLY") == "1"


def _on_every_interface(transport: ElementTree.Element) -> bool:
    networked = transport.findtext("{*}type", "").strip() != "SHM"
    return networked and transport.find("{*}interfaceWhiteList") is None


def _free_bytes() -> int:
    return shutil.disk_usage(SHARED_MEMORY).free if SHARED_MEMORY.is_dir() else ROOM
