"""Label formats, one module each. A module's `read` gives `Labels`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from beltguard.core.errors import Problem

MAX_LABEL_MB = 10


@dataclass(frozen=True)
class Labelled:
    """One picture and its boxes."""

    path: Path
    held_out: bool
    names: Sequence[str] | None = None
    """Each box's class. None: the picture has no label file."""
    xyxy: Sequence[Sequence[float]] = ()
    in_pixels: bool = False
    stated_size: tuple[float, float] | None = None
    file: str = ""
    """Where the labels came from."""


@dataclass
class Labels:
    format: str
    classes: list[str] = field(default_factory=list)
    pictures: list[Labelled] = field(default_factory=list)
    notes: list[Problem] = field(default_factory=list)
    """What was worked around."""
    faults: list[Problem] = field(default_factory=list)
    """What the user must correct."""


def closest(candidates: Sequence[Path], wanted: Path) -> Path | None:
    """Of files with one name, the one whose path is most like `wanted`. None if there is a tie."""

    def likeness(path: Path) -> tuple[int, int]:
        return len(set(path.parts) & set(wanted.parts)), len(os.path.commonpath([path, wanted]))

    ranked = sorted(candidates, key=likeness, reverse=True)
    return ranked[0] if len(ranked) == 1 or (ranked and likeness(ranked[0]) > likeness(ranked[1])) else None
