import os
from pathlib import Path

import pytest

from beltguard.core.errors import DataError
from beltguard.core.files import list_files


def test_files_come_in_natural_order_without_litter_or_loops():
    for name in ("a/10.jpg", "a/2.JPG", "a/3/x.jpg", "a/._2.jpg", "a/$RECYCLE.BIN/old.jpg", "a/notes.txt"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path("a/3/up").symlink_to(Path("a").resolve())
    assert [path.as_posix() for path in list_files(Path("a"), [".jpg"])] == ["a/2.JPG", "a/3/x.jpg", "a/10.jpg"]


def test_a_folder_that_cannot_be_opened_is_named(monkeypatch):
    def refuse(folder):
        raise PermissionError

    Path("locked").mkdir()
    with monkeypatch.context() as patch, pytest.raises(DataError, match="locked: cannot be opened"):
        patch.setattr(os, "listdir", refuse)
        list_files(Path("locked"), [".jpg"])
