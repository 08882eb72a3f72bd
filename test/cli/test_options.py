import time
from argparse import ArgumentParser

import pytest

from linstereo_ros.cli.options import add_settings, read_settings, saying
from linstereo_ros.faults import Fault
from linstereo_ros.settings import PipelineSettings


@pytest.fixture
def read(tmp_path):
    def settings(text, *words, defaults=None):
        (tmp_path / "p.yaml").write_text(text.replace("PARAMETERS", "ros__parameters"))
        parser = ArgumentParser()
        add_settings(parser, PipelineSettings)
        args = parser.parse_args(["--params-file", str(tmp_path / "p.yaml"), *words])
        return read_settings(args, PipelineSettings, defaults)

    return settings


@pytest.mark.parametrize(
    "keys", ["/**: {%s}", "linstereo: {%s}", "/rov/linstereo: {%s}", "rov: {linstereo: {%s}}"]
)
def test_a_nodes_file_applies_under_the_flags(read, keys, capsys):
    ours = "PARAMETERS: {max_range: 6, scale: 0.5, max_rate: 9.0, use_sim_time: true, P1: 200}"
    text = keys % ours + "\ndriver: {PARAMETERS: {baseline: 120, scael: 2}}"
    found = read(text, "--scale", "0.25", defaults={"max_range": 1.0, "queue_size": 9})
    assert found == PipelineSettings(max_range=6.0, scale=0.25, queue_size=9)
    assert not capsys.readouterr().err


def test_the_nodes_own_section_wins_and_a_near_miss_is_named(read, capsys):
    text = "linstereo: {PARAMETERS: {scale: 0.5}}\n/**: {PARAMETERS: {scale: 2, max_rnage: 5}}"
    assert read(text) == PipelineSettings(scale=0.5)
    assert "meant to be max_range?" in capsys.readouterr().err


def test_a_calibration_flag_replaces_the_files_other_kind(read):
    text = "/**: {PARAMETERS: {left_calibration: a, right_calibration: b}}"
    assert read(text, "--calibration", "c") == PipelineSettings(calibration="c")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("scale: 0.5", "no ros__parameters"),
        ("depth: {PARAMETERS: {scale: 0.5}}", "only for /depth"),
        ("/a/linstereo: {PARAMETERS: {}}\n/b/linstereo: {PARAMETERS: {}}", "several cameras"),
        ("/**: {PARAMETERS: [scale]}", "names with values"),
        ("/**: {PARAMETERS: {scale: big}}", "scale must be a number"),
    ],
)
def test_a_file_that_cannot_apply_says_why(read, text, words):
    with pytest.raises(Fault, match=words):
        read(text)


def test_only_slow_work_is_announced(capsys):
    with saying("Quick", 30), saying("Slow", 0.01):
        time.sleep(0.3)
    assert capsys.readouterr().err == "Slow...\n"
