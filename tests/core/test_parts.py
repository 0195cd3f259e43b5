from pathlib import Path

import pytest

from beltguard.core.parts import held_out, part_of


@pytest.mark.parametrize(
    ("part", "names"),
    [
        ("train", ["train", "Training", "train2017"]),
        ("val", ["val", "Valid", "validation", "eval", "val_2017"]),
        ("test", ["test", "TESTING"]),
        (None, ["test1", "trainval", "valve", "latest", ""]),
    ],
)
def test_the_names_of_parts(part, names):
    assert {part_of(name) for name in names} == {part}


def test_only_folders_below_the_root_count_and_never_all_files():
    root = Path("test")
    files = [root / "a/test.csv", root / "a/Val/b.csv", root / "test/c.csv"]
    assert held_out(files, root).tolist() == [False, True, True]
    assert not held_out(files[1:], root).any()
