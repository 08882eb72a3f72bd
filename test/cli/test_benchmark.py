import pytest

from linstereo_ros.cli import main


def test_the_table_has_a_row_for_each_contender(capsys):
    words = "benchmark --parts matchers updaters rectification --sizes 128x64 --frames 15"
    assert main([*words.split(), "--backends", "torch"]) == 0
    rows = [
        [cell.strip() for cell in line.split("|")]
        for line in capsys.readouterr().out.splitlines()
        if "128x64" in line
    ]
    assert [(row[2].split()[0], row[3]) for row in rows[:3]] == [
        ("SGBM", "-"),
        ("torch", "2"),
        ("torch", "8"),
    ]
    assert all(0 < float(row[4]) <= float(row[5]) for row in rows[:3])
    added, theirs, ratio = map(float, rows[3][2:5])
    assert added > 0 and ratio == pytest.approx(added / theirs, rel=0.2)
    assert rows[4][2] == "512" and all(float(ms) > 0 for ms in rows[4][3:6])


def test_the_hosts_share_and_its_ceiling_are_timed_over_dds(capsys):
    words = "benchmark --parts node host --sizes 128x64 --frames 2 --backends torch"
    assert main(words.split()) == 0
    text = capsys.readouterr().out
    lines = [
        [cell.strip() for cell in line.split("|")] for line in text.splitlines() if "|" in line
    ]
    node, host = (dict(zip(lines[n], lines[n + 2], strict=True)) for n in (0, 3))
    assert float(node["host / SGBM"]) > 0 and "not a GPU's" in text
    assert 0 < float(host["clouds received Hz"]) <= float(host["sent Hz"]) <= 60
    assert float(host["median age ms"]) > 10
