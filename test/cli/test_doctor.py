import re

from linstereo_ros.cli import main
from linstereo_ros.evaluation import installation

SMALL = ["--size", "96x64", "--max-disparity", "32", "--device", "cpu"]


def test_the_report_has_versions_the_device_and_each_back_end(capsys):
    assert main(["doctor", *SMALL]) == 0
    report = capsys.readouterr().out
    assert re.search(r"torch \d.*numpy \d", report) and "Shared memory:" in report
    assert re.search(r"openvino \(cpu, \w+\): agrees with torch, \d+ ms", report)
    assert "not for this device: tensorrt" in report


def test_a_failure_comes_with_its_cure_and_a_non_zero_exit(capsys, monkeypatch, tmp_path):
    monkeypatch.setattr(installation, "_isolated", lambda function, *more: function(*more))
    monkeypatch.setenv("FASTDDS_DEFAULT_PROFILES_FILE", str(tmp_path / "none.xml"))
    assert main(["doctor", *SMALL, "--model", str(tmp_path / "none")]) == 1
    report = capsys.readouterr()
    assert re.search(r"ERROR: The weights file .* does not exist. Give a model", report.out)
    assert re.search(r"WARN: Cannot read the Fast DDS profile .*Correct or unset", report.out)
    assert "3 of the checks failed" in report.err
