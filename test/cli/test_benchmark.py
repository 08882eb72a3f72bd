import pytest

from linstereo_ros.cli import main


def test_the_table_has_a_row_for_each_contender(capsys):
    words = "benchmark --parts matchers updaters rectification --sizes 128x64 --frames 2"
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
