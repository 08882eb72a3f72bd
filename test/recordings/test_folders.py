import pytest

from linstereo_ros.faults import Fault
from linstereo_ros.recordings import folders
from linstereo_ros.recordings.source import Part


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "_read", lambda *files: [f and f.name for f in files])

    def run(names, *given, offset=None, **part):
        for name in names:
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).touch()
        left, right, *_ = [tmp_path / name for name in given or [""]] + [None]
        source = folders.Folders(left, right, Part(**part), offset, False)
        return [shot.images() for shot in source.shots()], source.faults

    return run


@pytest.mark.parametrize(
    ("left", "right", "given"),
    [
        ("a/{}.png", "b/{}.png", ("a", "b")),
        ("a/f{}.PNG", "b/f{}.jpg", ("a", "b")),
        ("a/left_{}.png", "b/right_{}.png", ("a", "b")),
        ("a/port{}.png", "b/starboard{:04}.png", ("a", "b")),
        ("a/GOPR1_{}.png", "b/GOPR2_{}.png", ("a", "b")),
        ("left/{}.png", "right/{}.png", ()),
        ("left{}.png", "right{}.png", ()),
        ("{}_L.png", "{}_R.png", ()),
        ("{}_cam0.png", "{}_cam1.png", ()),
    ],
)
def test_frames_pair_by_name_in_natural_order_and_a_gap_shifts_nothing(read, left, right, given):
    names = [left.format(n) for n in (1, 2, 3, 10)] + [right.format(n) for n in (1, 3, 10, 11)]
    pairs, (fault,) = read([*names, "._1.png", "notes.txt"], *given)
    assert pairs == [[side.format(n).split("/")[-1] for side in (left, right)] for n in (1, 3, 10)]
    assert names[1] in fault.seen and names[-1] in fault.seen


def test_a_part_is_chosen_in_frames(read):
    pairs, faults = read([f"{n}.png" for n in range(12)], start=2, end=11, every=3)
    assert pairs == [[f"{n}.png", None] for n in (2, 5, 8)] and not faults


def test_names_that_do_not_pair_need_an_offset(read):
    names = ["a/1.png", "a/2.png", "b/7.png", "b/8.png", "b/9.png"]
    with pytest.raises(Fault, match="--offset 0"):
        read(names, "a", "b")
    pairs, (fault,) = read(names, "a", "b", offset=1)
    assert pairs == [["1.png", "8.png"], ["2.png", "9.png"]] and "2 left and 3 right" in fault.seen


def test_an_empty_folder_is_not_called_missing(read):
    with pytest.raises(Fault, match="holds no images"):
        read(["notes.txt"])
