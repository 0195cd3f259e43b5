"""Where labels and groups come from: columns, a table of files, class folders or file names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from beltguard.core.errors import DataError, Problem
from beltguard.core.files import match_files
from beltguard.core.names import fold
from beltguard.core.parts import part_of
from beltguard.core.tables import Table, read_table
from beltguard.rfid.config import RfidData
from beltguard.rfid.measurements import usual_targets

GROUP = "_group"
LABELS_STEM = "labels"
_OCCASION = re.compile(r"(day|session|run|rep)\d*|\d{8}.*")
_USUAL_GROUPS = ("group", "recording", "session", "day", "belt", "sensor", "epc")
_LEAST_GROUPS = 3


def quantities(targets: Sequence[str], settings: RfidData) -> list[str]:
    """The targets that are numbers."""
    if settings.quantities is None:
        return [name for name in targets if re.search(r"[\W_]mm\W?$", name.lower())]
    return [name for name in targets if fold(name) in map(fold, settings.quantities)]


def label_columns(table: Table, settings: RfidData) -> pd.DataFrame:
    """The table's own targets by row, as text or numbers; and its groups, if `data.groups` names a column."""
    targets = settings.targets or usual_targets(table, settings)
    numeric = quantities(targets, settings)
    labels = table.convert({name: "number" if name in numeric else "name" for name in targets}).reindex(table.rows)
    if settings.groups and settings.groups != "folder" and not settings.groups_table and settings.groups in table:
        labels[GROUP] = table.convert({settings.groups: "name"})[settings.groups]
    return labels


def usual_groups(table: Table) -> pd.Series | None:
    """A column whose name says that its rows belong together."""
    for name in filter(table.__contains__, _USUAL_GROUPS):
        if (column := table.convert({name: "name"})[name]).nunique() >= _LEAST_GROUPS:
            return column
    return None


@dataclass(frozen=True)
class FileLabels:
    """What is known of each file from outside it."""

    root: Path
    files: Sequence[Path]
    settings: RfidData

    def classes_from(self) -> str | None:
        in_folders = any(map(self._class_folder, self.files))
        return self.settings.classes_from or ("folders" if in_folders else "names" if self.files[1:] else None)

    def labels(self, listing: Path | None) -> pd.DataFrame:
        """A row for each file, from the table `listing`; else its class folder; else its name."""
        if listing is not None:
            table = read_table(listing, self.settings, ["file", *(self.settings.targets or ["label"])])
            return self._by_file(table, label_columns(table, self.settings))
        classes = [self._class_folder(file) for file in self.files]
        if self.classes_from() == "folders":
            classes = classes if any(classes) else [self.root.name] * len(classes)
        elif self.classes_from() == "names":
            unnumbered = [re.sub(r"([\s_-]+\(?\d+\)?)+$", "", file.stem) for file in self.files]
            # Where the number is all that differs, it is the class.
            classes = [file.stem for file in self.files] if self.files[1:] and len(set(unnumbered)) == 1 else unnumbered
        target = (self.settings.targets or ["label"])[0]
        if quantities([target], self.settings):
            numbers = pd.Series(classes).str.extract(r"(\d+(?:[.,]\d+)?)")[0].str.replace(",", ".")
            return pd.DataFrame({target: numbers.astype(float)})
        return pd.DataFrame({target: classes})

    def groups(self) -> np.ndarray | None:
        """Each file's group, where `data.groups` is `folder` or a table."""
        if self.settings.groups == "folder":
            return np.array(["/".join(self._folders(file)) for file in self.files])
        if self.settings.groups_table is None:
            return None
        table = read_table(self.settings.groups_table, self.settings, ["file", "group"])
        table.require("group")
        return self._by_file(table, table.convert({"group": "name"}))["group"].to_numpy()

    def _folders(self, file: Path) -> tuple[str, ...]:
        return file.relative_to(self.root).parts[:-1]

    def _class_folder(self, file: Path) -> str:
        return next((name for name in self._folders(file) if not _is_occasion(name)), "")

    def _by_file(self, table: Table, rows: pd.DataFrame) -> pd.DataFrame:
        table.require("file")
        names = table.convert({"file": "text"})["file"]
        row_of = {file: at for at, file in enumerate(match_files(names, self.files))}
        found = [row_of.get(file) for file in self.files]
        if lacking := [file for file, at in zip(self.files, found, strict=True) if at is None]:
            raise DataError([Problem(f"has no row for {file}. Add one.", table.name) for file in lacking])
        return rows.iloc[found].reset_index(drop=True)


def _is_occasion(folder: str) -> bool:
    """Folders such as day1, train or test2 say when a file was recorded, not what it shows."""
    return bool(_OCCASION.fullmatch(fold(folder)) or part_of(folder.rstrip("0123456789")))


def one_spelling(labels: pd.Series) -> pd.Series:
    """Classes that differ only in case or spacing, as between files, take their first spelling."""
    first: dict[str, str] = {}
    return labels.map({name: first.setdefault(fold(name), name) for name in labels.unique()})
