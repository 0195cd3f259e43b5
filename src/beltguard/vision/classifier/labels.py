"""Pictures and videos with one class each, from class folders or from a table."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from beltguard.core.config import TABLE_SUFFIXES
from beltguard.core.dataset import Dataset
from beltguard.core.errors import DataError, Problem
from beltguard.core.names import fold
from beltguard.core.parts import part_of
from beltguard.core.tables import read_table
from beltguard.vision.catalogue import catalogue
from beltguard.vision.config import ImageData
from beltguard.vision.frames import media_files

MAX_CLASSES = 50
COLUMNS = {
    "file": ("path", "image", "filename", "picture", "photo"),
    "label": ("class", "category"),
    "group": (),
    "region": (),
}


def load_classes(settings: ImageData) -> Dataset:
    """The samples have the columns of a catalogue, `label`, and `region` (empty unless a table names one)."""
    problems: list[Problem] = []
    is_table = settings.path.suffix.lower() in TABLE_SUFFIXES
    resolved = {}
    if is_table and settings.groups and settings.groups != "folder" and not settings.groups_table:
        # Kept as a column's name, so that the model can later be evaluated on folders too.
        resolved = {"data.groups": None, "data.columns": settings.columns | {"group": settings.groups}}
    files = _from_table(settings, bool(resolved), problems) if is_table else _from_folders(settings.path, problems)
    files["label"] = files["stratum"] = files["label"].groupby(files["label"].map(fold)).transform("first")
    found = catalogue(files, settings)
    data = Dataset(**found.fields())
    data = replace(data, problems=problems + data.problems, resolved=data.resolved | resolved)
    data.problems.extend(_contradictions(data.samples))
    return data if settings.groups or "group" in files else _videos_whole(data)


def class_numbers(labels: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """The position of each label among `classes`, in any spelling; -1 where it is none of them."""
    return pd.Index([fold(name) for name in classes]).get_indexer([fold(label) for label in labels])


def training_classes(data: Dataset, path: Path) -> list[str]:
    """The classes of `data`, sorted, if a classifier can learn from them."""
    counts = data.samples["label"].value_counts().sort_index()
    problems = [f"class '{name}' has one picture. Add more, or remove it." for name in counts.index[counts < 2]]
    if len(counts) < 2:
        problems = [f"has only the class '{counts.index[0]}'. Put each class in a folder, such as clean/ and dirty/."]
    if len(counts) > MAX_CLASSES:
        problems = [f"has {len(counts)} classes, past the limit of {MAX_CLASSES}. Is each top folder a class?"]
    if "unknown" in map(fold, counts.index):
        problems.append("has a class called 'unknown', the label of a picture that cannot be judged. Rename it.")
    if problems:
        raise DataError([Problem(problem, str(path)) for problem in problems])
    return list(counts.index)


def _from_folders(root: Path, problems: list[Problem]) -> pd.DataFrame:
    """`<class>/...`, or `<train, val or test>/<class>/...`. A folder of loose files is one class, of its own name."""
    places = {file: file.relative_to(root).parts[:-1] for file in media_files(root)}
    tops = {part_of(folders[0]) for folders in places.values() if folders}
    if not tops:
        return pd.DataFrame({"path": list(places), "label": [file.parent.name for file in places], "region": ""})
    depth, scored = int(None not in tops), "test" if "test" in tops else "val"
    rows = []
    for file, folders in places.items():
        if len(folders) > depth:
            held_out = bool(depth) and part_of(folders[0]) == scored
            rows.append({"path": file, "label": folders[depth], "region": "", "held_out": held_out})
        else:
            problems.append(Problem("is in no class folder, so it is left out.", str(file)))
    if not rows:
        raise DataError(Problem("has no class folders. Sort the pictures into, say, clean/ and dirty/.", str(root)))
    return pd.DataFrame(rows)


def _from_table(settings: ImageData, group_column: bool, problems: list[Problem]) -> pd.DataFrame:
    """Paths count from the table's folder."""
    columns = settings.columns | ({"group": str(settings.groups)} if group_column else {})
    table = read_table(settings.path, settings.model_copy(update={"columns": columns}), COLUMNS)
    table.require("file", "label", *(["group"] if group_column else []))
    rows = table.convert({"file": "text", "label": "name", "group": "name", "region": "name"})
    empty = (rows["file"] == "") | (rows["label"] == "")
    problems += [Problem("has no file or no label, so it is left out.", table.name, row) for row in rows.index[empty]]
    rows = rows[~empty].assign(region=rows.get("region", ""))
    rows["path"] = [settings.path.parent / file.replace("\\", "/") for file in rows["file"]]
    absent = np.array([not path.is_file() for path in rows["path"]], bool)
    for row, file in rows["file"][absent].items():
        problems.append(Problem(f"'{file}' does not exist. Paths count from the table's folder.", table.name, row))
    if absent.all():
        raise DataError(problems)
    rows = rows[~absent]
    if "group" in rows:
        named = rows.pop("group")
        if (named != "").any():
            note = "has no group, so it is a group of its own."
            problems += [Problem(note, table.name, row) for row in rows.index[named == ""]]
            rows["group"] = named.where(named != "", rows["file"])
    return rows.drop(columns="file").drop_duplicates(["path", "region", "label"])


def _contradictions(samples: pd.DataFrame) -> list[Problem]:
    first = samples.groupby(["key", "region"])[["label", "path"]].transform("first")
    clashes = samples.join(first.add_suffix("_first"))[samples["label"] != first["label"]].drop_duplicates("path")
    return [
        Problem(f"is '{row.label}', but the same picture is '{row.label_first}' as {row.path_first}.", str(row.path))
        for row in clashes.itertuples()
    ]


def _videos_whole(data: Dataset) -> Dataset:
    """A labelled video shows one thing throughout, so it is one group wherever its class has another."""
    samples = data.samples
    whole = samples["time_s"].notna() & (samples.groupby("label")["path"].transform("nunique") > 1)
    if not whole.any():
        return data
    groups = samples["group"].astype(str).where(~whole, samples["path"].astype(str))
    grouped_by = "videos" if whole.all() else f"videos and {data.grouped_by}"
    return replace(data, samples=samples.assign(group=groups), grouped_by=grouped_by)
