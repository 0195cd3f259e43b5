"""YOLO labels: a text file for each picture, with a box or a polygon in each row."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from beltguard.core.errors import DataError, Problem
from beltguard.core.files import list_files, read_text
from beltguard.core.parts import in_test_part
from beltguard.core.yaml_file import read_yaml
from beltguard.tear.formats import MAX_LABEL_MB, Labelled, Labels
from beltguard.vision.images import IMAGE_SUFFIXES

MAX_CLASSES = 1000
YAML_SUFFIXES = (".yaml", ".yml")
_NAME_FILES = ("classes.txt", "obj.names", "labels.txt", "_darknet.labels")
_NOT_LABELS = ("classes", "labels", "train", "val", "valid", "test", "readme", "license", "notes")
_SLACK = 0.5  # tools let a box hang over the edge; a number far beyond that is in pixels


def read(path: Path, classes: Sequence[str] | None, encoding: str | None) -> Labels:
    """Read a data.yaml, or a folder. `classes` names the numbers where no file does."""
    names: dict[int, str] | None
    if path.is_dir():
        pictures = {one: in_test_part(one, path) for one in list_files(path, IMAGE_SUFFIXES)}
        names = _names_near(path, encoding) or (dict(enumerate(classes)) if classes else None)
    else:
        index = read_yaml(path, as_text=True, encoding=encoding)
        if (names := _names(index, path)) is None:
            raise DataError(Problem("has no `names:`, so it is not a YOLO data file.", str(path)))
        pictures = _listed(index, path, encoding)
    labels = Labels("YOLO", list(names.values()) if names else [])
    texts = [one for folder in _label_folders(path, list(pictures)) for one in list_files(folder, (".txt",))]
    unclaimed = {str(one).casefold(): one for one in texts}
    by_name = dict(unclaimed)
    for picture, held_out in pictures.items():
        file = next(filter(None, (by_name.get(str(one).casefold()) for one in _label_paths(picture))), None)
        if file is None:
            labels.pictures.append(Labelled(picture, held_out))
            continue
        unclaimed.pop(str(file).casefold(), None)
        rows = _rows(file, names, encoding, labels.faults)
        labels.pictures.append(
            Labelled(picture, held_out, [name for name, _ in rows], [xyxy for _, xyxy in rows], file=str(file))
        )
    labels.notes += [
        Problem("labels no picture. It belongs beside its picture, or in the matching `labels` folder.", str(one))
        for one in unclaimed.values()
        if may_be_labels(one)
    ]
    if names is None and any(one.names for one in labels.pictures):
        highest = max(int(name.split()[1]) for one in labels.pictures for name in one.names or ())
        labels.classes = [f"class {number}" for number in range(highest + 1)]
        labels.notes.append(Problem("has no class names. Add a classes.txt, or set data.classes.", str(path)))
    return labels


def may_be_labels(text_file: Path) -> bool:
    return text_file.name.casefold().split(".")[0] not in _NOT_LABELS


def index_in(folder: Path, encoding: str | None) -> Path | None:
    """The YOLO data file of a folder, whatever it is called."""
    for file in sorted(folder.glob("*.y*ml"), key=lambda file: (file.stem != "data", file.name)):
        try:
            if file.suffix in YAML_SUFFIXES and _names(read_yaml(file, as_text=True, encoding=encoding), file):
                return file
        except DataError:
            if file.stem in ("data", "dataset"):
                raise
    return None


def parse_row(row: str) -> tuple[int, list[float]]:
    """The class number and corners of `class cx cy w h`, or of `class x1 y1 x2 y2 x3 y3 ...`.

    >>> parse_row("0 .1 .1 .3 .1 .3 .3")
    (0, [0.1, 0.1, 0.3, 0.3])
    """
    try:
        number, *values = (float(cell.replace(",", ".")) for cell in row.split())
    except ValueError:
        raise ValueError("holds something that is not a number") from None
    if not number.is_integer() or not 0 <= number < MAX_CLASSES:
        raise ValueError(f"must start with a class number from 0 to {MAX_CLASSES - 1}")
    if len(values) != 4 and (len(values) < 6 or len(values) % 2):
        raise ValueError(f"has {len(values)} numbers after the class; a box has 4, and a polygon 3 or more pairs")
    if not all(math.isfinite(value) and -_SLACK <= value <= 1 + _SLACK for value in values):
        raise ValueError("has a coordinate outside 0 to 1. Divide pixels by the picture's width and height")
    if len(values) == 4:
        x, y, width, height = values
        return int(number), [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    return int(number), [min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])]


def _rows(
    file: Path, names: dict[int, str] | None, encoding: str | None, faults: list[Problem]
) -> list[tuple[str, list[float]]]:
    try:
        text = read_text(file, MAX_LABEL_MB)
    except DataError:
        try:
            text = read_text(file, MAX_LABEL_MB, encoding)
        except DataError as error:
            faults += error.problems
            return []
    rows = []
    for at, row in enumerate(text.splitlines(), 1):
        try:
            if row.strip():
                number, xyxy = parse_row(row)
                if names is not None and number not in names:
                    raise ValueError(f"has class {number}, but the names run from {min(names)} to {max(names)}")
                rows.append((names[number] if names else f"class {number}", xyxy))
        except ValueError as error:
            faults.append(Problem(f"{error}.", str(file), at))
    return rows


def _names(index: Any, path: Path) -> dict[int, str] | None:
    names = index.get("names") if isinstance(index, dict) else None
    if not names:
        return None
    pairs = list(names.items() if isinstance(names, dict) else enumerate(names))
    if isinstance(names, str) or not all(str(key).isdecimal() and isinstance(name, str) for key, name in pairs):
        raise DataError(Problem("`names:` must be a list of classes, or map class numbers to them.", str(path)))
    return dict(sorted((int(key), name) for key, name in pairs))


def _names_near(folder: Path, encoding: str | None) -> dict[int, str] | None:
    """Class names from this folder or, since it may be one part of a set, from the two above."""
    for place in (folder, folder / "labels", folder / "images", *folder.parents[:2]):
        if index := index_in(place, encoding):
            return _names(read_yaml(index, as_text=True, encoding=encoding), index)
        for file in (place / name for name in _NAME_FILES):
            if file.is_file():
                rows = read_text(file, MAX_LABEL_MB, encoding).splitlines()
                return {at: row.strip() for at, row in enumerate(rows) if row.strip()} or None
    return None


def _listed(index: dict[str, Any], path: Path, encoding: str | None) -> dict[Path, bool]:
    """Each picture of a data file, and whether it is held out. One that is also listed for training is not."""
    roots = [path.parent / str(index.get("path") or "").replace("\\", "/"), path.parent]
    pictures: dict[Path, bool] = {}
    for part in ("train", "val", "valid", "test"):
        entries = index.get(part) or []
        for entry in entries if isinstance(entries, list) else [entries]:
            place = _locate(str(entry), roots)
            if place is None and part != "test" and entry not in ("null", "~"):  # exports name a test part regardless
                raise DataError(Problem(f"`{part}: {entry}` is not there. Give it relative to this file.", str(path)))
            if place is None:
                continue
            if place.is_dir():
                found = list_files(place, IMAGE_SUFFIXES)
            else:
                rows = [row.strip() for row in read_text(place, MAX_LABEL_MB, encoding).splitlines() if row.strip()]
                found = [_locate(row, [place.parent, *roots]) or place.parent / row for row in rows]
            for picture in found:
                pictures.setdefault(picture, part != "train")
    return pictures


def _locate(entry: str, roots: Sequence[Path]) -> Path | None:
    """Find a path, dropping its first folders if need be: exports keep `../` and paths of other machines."""
    parts = Path(entry.replace("\\", "/")).parts
    starts = [start for start in range(len(parts)) if parts[start] != ".."] or [0]
    tries = [starts[0], 0, *starts[1:]]
    places = (root.joinpath(*parts[start:]) for start in tries for root in roots)
    place = next((place for place in places if place.exists()), None)
    return place and (place.parent.resolve() / place.name if ".." in place.parts else place)


def _label_paths(picture: Path) -> list[Path]:
    """Where a picture's labels may be: under `labels` in place of the last `images`, beside it, or in a `labels`."""
    parts, name = list(picture.parent.parts), f"{picture.stem}.txt"
    paths = [picture.with_name(name), picture.parent / "labels" / name]
    if at := [at for at, part in enumerate(parts) if part.casefold() == "images"]:
        parts[at[-1]] = "labels"
        paths.insert(0, Path(*parts, name))
    return paths


def _label_folders(path: Path, pictures: Sequence[Path]) -> list[Path]:
    one_of_each = {picture.parent: picture for picture in pictures}.values()
    folders = {label.parent for picture in one_of_each for label in _label_paths(picture)}
    folders |= {folder.with_name("Labels") for folder in folders if folder.name == "labels"}
    folders |= {path} if path.is_dir() else {path.parent / "labels"}
    return sorted(folder for folder in folders if not folders & set(folder.parents))
