import pytest

from linstereo_ros.faults import Fault
from linstereo_ros.streams.messages import IMAGE, INFO
from linstereo_ros.streams.topics import find_topics


def types(*cameras):
    kinds = {"image_rect": IMAGE, "camera_info": INFO}
    return {f"{camera}/{name}": kind for camera in cameras for name, kind in kinds.items()}


@pytest.mark.parametrize(
    ("left", "right", "namespace"),
    [
        ("left", "right", "/"),
        ("rov/left", "/rov/right", "/rov"),
        ("/left_camera/left", "/right_camera/right", "/"),
        ("/left_camera/left", "/left_camera/right", "/left_camera"),
        ("/left/leftover", "/right/leftover", "/"),
        ("/rov/CamLeft", "/rov/CamRight", "/rov"),
    ],
)
def test_a_pair_is_found_under_the_bags_own_names(left, right, namespace):
    found = find_topics(types(left, right), ("", ""), ("", ""), False, True)
    assert found.images == (f"{left}/image_rect", f"{right}/image_rect")
    assert found.infos == (f"{left}/camera_info", f"{right}/camera_info")
    assert found.namespace == namespace


@pytest.mark.parametrize("name", ["image_rect", "image_raw"])
def test_of_raw_and_rectified_images_the_wanted_kind_is_taken(name):
    bag = types("/left", "/right") | {"/left/image_raw": IMAGE, "/right/image_raw": IMAGE}
    found = find_topics(bag, ("", ""), ("", ""), name == "image_raw", True)
    assert found.images == (f"/left/{name}", f"/right/{name}")


def test_two_rigs_named_for_their_sides_are_not_mixed():
    bag = types(*(f"/{rig}_rig/{eye}" for rig in ("left", "right") for eye in ("left", "right")))
    with pytest.raises(Fault, match="several"):
        find_topics(bag, ("", ""), ("", ""), False, True)
    found = find_topics(bag, ("left_rig/left/image_rect", ""), ("", ""), False, True)
    assert found.images[1] == "/left_rig/right/image_rect"


def test_one_stream_takes_a_pair_of_infos_from_wherever_they_are():
    bag = {"/rov/image_raw": IMAGE, "/rov/left/camera_info": INFO, "/rov/right/camera_info": INFO}
    found = find_topics(bag, ("", ""), ("", ""), False, True, one_stream=True)
    assert found == (("/rov/image_raw", ""), ("/rov/left/camera_info", "/rov/right/camera_info"))
    with pytest.raises(Fault, match="--layout"):
        find_topics(bag, ("", ""), ("", ""), False, True)
