import pytest

from linstereo_ros.faults import Fault
from linstereo_ros.io.text import read_yaml


def nested(form, first):
    levels = (f"a{n + 1}: &a{n + 1} {form % ', '.join([f'*a{n}'] * 9)}" for n in range(12))
    return "\n".join([f"a0: &a0 {first}", *levels])


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (nested("[%s]", "x"), "aliases"),
        (nested("[%s]", "[]"), "aliases"),
        (nested("{<<: [%s]}", "{x: 1}"), "aliases"),
        (f"a: &a {'x' * 9000}\nb: [{'*a, ' * 20}]", "aliases"),
        ("a: &a [*a]", "aliases"),
        ("a: 1" + ":1" * 9000, "digits"),
        ("[" * 2000, "recursion"),
        *((f"a: !!{tag} ''", "not valid YAML") for tag in ("int", "float", "bool", "timestamp")),
    ],
    ids=range(11),
)
def test_what_would_not_end_or_would_crash_is_one_line(tmp_path, text, words):
    (tmp_path / "any.yaml").write_text(text)
    with pytest.raises(Fault, match=words):
        read_yaml(tmp_path / "any.yaml", "test")


def test_ordinary_aliases_and_merges_work(tmp_path):
    (tmp_path / "any.yaml").write_text("a: &a {x: 1, y: [2]}\nb: {<<: *a, x: 3}")
    assert read_yaml(tmp_path / "any.yaml", "test")[0]["b"] == {"x": 3, "y": [2]}
