"""Installation, and the files that restate the settings."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from dataclasses import asdict, fields
from pathlib import Path
from unittest import mock

import pytest
import yaml
from packaging.requirements import Requirement

from linstereo_ros.settings import NodeSettings, allowed
from linstereo_ros.streams.messages import OUTPUTS

REFERENCE = Path("docs/reference.md")


def test_the_parameter_file_holds_every_default():
    stored = yaml.safe_load(Path("config/stereo.yaml").read_text())
    defaults = asdict(NodeSettings())
    del defaults["plane_fit"]  # stating it would override the choice of generation 1's weights
    assert stored == {"/**": {"ros__parameters": defaults}}


@pytest.mark.parametrize("entry", fields(NodeSettings), ids=lambda entry: entry.name)
def test_the_reference_lists_each_parameter_as_it_is(entry):
    live = "yes" if entry.metadata["live"] else ""
    cells = (
        f"`{entry.name}`",
        f"`{json.dumps(getattr(NodeSettings(), entry.name))}`",
        allowed(entry),
        live,
        entry.metadata["text"],
    )
    assert f"| {' | '.join(cells)} |" in REFERENCE.read_text()


def test_the_reference_lists_every_topic_and_launch_argument():
    text, launch = REFERENCE.read_text(), Path("launch/stereo.launch.py").read_text()
    for topic, kind in OUTPUTS.items():
        assert f"| `{topic}` | {kind.split('/')[-1]} |" in text
    arguments = re.findall(r'(?m)^    "(\w+)": \(', launch)
    assert len(arguments) > 10 and [name for name in arguments if f"`{name}`" not in text] == []


def test_links_between_pages_lead_somewhere():
    for page in [Path("README.md"), *Path("docs").glob("*.md"), *Path("models").glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page} links to {target}"


def test_rviz_shows_topics_that_exist():
    displays = yaml.safe_load(Path("config/stereo.rviz").read_text())["Visualization Manager"][
        "Displays"
    ]
    shown = {display["Topic"]["Value"][1:] for display in displays if "Topic" in display}
    assert "points2" in shown and shown < set(OUTPUTS)


def test_an_installed_wheel_finds_its_weights(tmp_path):
    shutil.copytree(
        ".", tmp_path / "source", ignore=shutil.ignore_patterns(".*", "runs", "*_output*", "build")
    )
    pip = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "-q",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
    ]
    subprocess.run([*pip, "--prefix", tmp_path / "prefix", tmp_path / "source"], check=True)
    (site,) = (path.parent for path in tmp_path.glob("prefix/**/*-packages/linstereo_ros"))
    code = (
        "from linstereo_ros import StereoMatcher; print(StereoMatcher(backend='torch').runner.path)"
    )
    found = subprocess.check_output(
        [sys.executable, "-c", code], cwd=site, env=os.environ | {"PYTHONPATH": ""}, text=True
    )
    assert Path(found.strip()).is_relative_to(tmp_path / "prefix")
    assert os.access(next(tmp_path.glob("prefix/**/lib/linstereo_ros/linstereo")), os.X_OK)


def test_an_interpreter_without_torch_is_named(tmp_path):
    done = subprocess.run(
        [sys.executable, "-S", "scripts/linstereo", "infer", "a", "b"],
        capture_output=True,
        text=True,
    )
    assert (
        done.returncode == 1
        and sys.executable in done.stderr
        and "virtual environment" in done.stderr
    )


def accepts(name, version, machine, python):
    with mock.patch("setuptools.setup") as setup:
        runpy.run_path("setup.py")
    computer = {"platform_machine": machine, "python_version": python}
    return all(
        needed.specifier.contains(version, prereleases=True)
        for needed in map(Requirement, setup.call_args.kwargs["install_requires"])
        if needed.name == name and (not needed.marker or needed.marker.evaluate(computer))
    )


def test_a_jetsons_torch_and_numpy_stay():
    for version in ("2.2.0a0+81ea7a4", "2.5.0a0+872d972e41.nv24.8", "2.8.0", "3.0"):
        assert accepts("torch", version, "aarch64", "3.10")
    assert not accepts("torch", "2.1.2", "aarch64", "3.10")
    assert accepts("numpy", "1.21.5", "aarch64", "3.10")
    for name, version in (("numpy", "2.0"), ("opencv-python-headless", "4.12.0.88")):
        assert not accepts(name, version, "aarch64", "3.10")
        assert accepts(name, version, "aarch64", "3.12")
        assert accepts(name, version, "x86_64", "3.10")


def test_package_xml_names_what_the_launch_file_starts():
    started = set(re.findall(r'package="(\w+)"', Path("launch/stereo.launch.py").read_text()))
    named = set(re.findall(r"<(?:exec_depend|name)>(\w+)<", Path("package.xml").read_text()))
    assert len(started) == 3 and started | {"ros2bag"} <= named


def test_bags_need_no_ros():
    code = "import sys, linstereo_ros.recordings.bag_processor, linstereo_ros.cli.bag; "
    code += "print([m for m in sys.modules if m.startswith(('rclpy', 'sensor_msgs'))])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
