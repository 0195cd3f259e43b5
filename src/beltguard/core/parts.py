"""The folder names by which data marks its own training and test parts."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from beltguard.core.names import fold

# A year may follow, as in COCO's val2017. Other numbers do not count: test1 and test2 are an engineer's trials.
_PART = re.compile(
    r"(?:(?P<train>train(?:ing)?)|(?P<val>val(?:id(?:ation)?)?|eval(?:uation)?)|(?P<test>test(?:ing)?))(?:20\d\d)?"
)


def part_of(name: str) -> str | None:
    """The part that a folder of this name is: "train", "val", "test" or None."""
    match = _PART.fullmatch(fold(name))
    return match.lastgroup if match else None


def is_test_name(name: str) -> bool:
    """Whether a folder of this name is held out of training."""
    return part_of(name) in ("val", "test")


def in_test_part(path: Path, root: Path) -> bool:
    """Whether a folder between `root` and this file is held out of training."""
    return path.is_relative_to(root) and any(map(is_test_name, path.relative_to(root).parts[:-1]))


def held_out(paths: Iterable[Path], root: Path) -> np.ndarray:
    """A mask of the files in a test part. If all of them are in one, it marks nothing off."""
    held = np.array([in_test_part(path, root) for path in paths], bool)
    return held & ~held.all()
