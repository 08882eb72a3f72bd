"""The node, the demo and the benchmark as processes."""

import re
import select
import signal
import subprocess
import sys

import pytest
from wall import FAST, assert_at, cameras, floats, pair

from linstereo_ros.cli import main
from linstereo_ros.recordings.bag_reader import BagReader
from linstereo_ros.ros.probe import TIMING, running_node, values_of

LINSTEREO = [sys.executable, "scripts/linstereo"]
LISTENER = """
import sys, rclpy
from sensor_msgs.msg import PointCloud2
rclpy.init()
node = rclpy.create_node("listener")
node.create_subscription(PointCloud2, sys.argv[1], lambda _: print("heard", flush=True), 1)
rclpy.spin(node)
"""
COLLECTED = """
import gc, types
from linstereo_ros.ros.main import spin
spin([], types.SimpleNamespace(is_set=lambda: print(len(gc.get_objects())) or True))
"""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_inference_is_a_clean_exit(number, capfd):
    with running_node(FAST | {"iterations": 32}, [TIMING]) as probe:
        probe.warm_up(lambda: probe.inputs(*pair(size=(32, 32)), cameras((32, 32))))
        assert not probe.exchange(probe.inputs(*pair(size=(1600, 1200)), cameras((1600, 1200))), 1)
        probe.child.send_signal(number)
        assert probe.child.wait(15) == 0
    assert "Traceback" not in capfd.readouterr().err


def test_a_spinning_node_leaves_the_garbage_collector_little_to_walk():
    objects = subprocess.check_output([sys.executable, "-c", COLLECTED], text=True, timeout=90)
    assert int(objects) < 30_000  # of the 300,000 or so that it has


@pytest.mark.parametrize(
    ("parameter", "words"),
    [
        ("model:=/nowhere.safetensors", "does not exist"),
        ("model:=LICENSE", "damaged"),
        ("scale:=-1", "scale must be"),
    ],
)
def test_a_node_that_cannot_start_says_why_in_one_line(parameter, words):
    done = subprocess.run(
        [*LINSTEREO, "node", "--ros-args", "-p", parameter],
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.returncode == 1 and words in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_a_paused_subscriber_holds_nobody_up():
    size = (640, 480)
    with running_node(FAST | {"iterations": 1}, ["points2", TIMING]) as probe:
        command = [sys.executable, "-c", LISTENER, f"{probe.get_namespace()}/points2"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as listener:
            try:
                probe.warm_up(lambda: probe.inputs(*pair(), cameras()))
                for _ in range(60):  # clouds sent before the node has found the listener miss it
                    probe.exchange(probe.inputs(*pair(), cameras()), 2)
                    if heard := select.select([listener.stdout], [], [], 0.5)[0]:
                        break
                assert heard and listener.stdout.readline() == b"heard\n"
                listener.send_signal(signal.SIGSTOP)
                for _ in range(12):  # more clouds than the shared memory holds
                    outputs = probe.exchange(probe.inputs(*pair(size=size), cameras(size)), 20)
                    assert_at(floats(outputs["points2"])[..., 2])
            finally:
                listener.kill()


def test_output_goes_on_while_an_engine_is_built():
    with running_node({"backend": "onnxruntime", "max_disparity": 64}, [TIMING]) as probe:
        probe.warm_up(lambda: probe.inputs(*pair(), cameras()))
        served = []
        while served[-1:] != ["onnxruntime"] and len(served) < 2000:
            outputs = probe.exchange(probe.inputs(*pair(size=(96, 64)), cameras((96, 64))), 20)
            served.append(values_of(outputs[TIMING].status[0])["backend"])
            probe.wait(0.05)
    assert (served[0], served[-1]) == ("torch", "onnxruntime")


def test_the_demo_leaves_pictures_a_bag_and_its_figures(tmp_path, capsys):
    assert main(["demo", "-o", str(tmp_path)]) == 0
    text = capsys.readouterr().out
    assert float(re.search(r"depth error: ([\d.]+)%", text)[1]) < 1
    assert "SGBM" in text and "Back end: torch (cpu" not in text
    assert {path.stem for path in tmp_path.glob("*.png")} == {
        "input",
        "disparity",
        "depth",
        "cloud",
    }
    with BagReader(tmp_path / "bag") as bag:
        assert bag.counts["/points2"] == bag.counts["/left/image_rect"] == 1


def test_the_benchmarks_account_for_every_pair(capsys):
    words = "benchmark --parts node soak --sizes 96x64 --frames 2 --minutes 0.1 --backends torch"
    assert main(words.split()) == 0
    text = capsys.readouterr().out
    figures = {
        name.strip(): float(value)
        for name, value in re.findall(r"(?m)^\| ([a-z ]+)\| (\d+) +\|$", text)
    }
    assert figures["received"] == figures["processed"] + figures["dropped"] > 0
    assert "node adds ms" in text
