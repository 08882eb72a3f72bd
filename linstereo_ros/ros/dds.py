"""Environment variables that set up DDS."""

import os

from linstereo_ros.common.files import shipped

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")


def large_message_environment() -> dict[str, str]:
    """Names the shipped Fast DDS profile, unless the user has one."""
    if any(name in os.environ for name in PROFILE_VARIABLES):
        return {}
    return dict.fromkeys(PROFILE_VARIABLES, str(shipped("config/fastdds.xml")))


def local_environment() -> dict[str, str]:
    """Keeps a demo, benchmark or test off the network that the robots are on."""
    local = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_STATIC_PEERS": ""}
    local["ROS_DOMAIN_ID"] = os.environ.get("ROS_DOMAIN_ID") or "87"
    if os.environ.get("ROS_DISTRO") == "humble":
        local["ROS_LOCALHOST_ONLY"] = "1"
    return local | large_message_environment()
