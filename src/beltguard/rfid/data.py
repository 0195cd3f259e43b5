"""Loading labelled data: feature tables, Touchstone files or reader logs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from beltguard.core.config import TABLE_SUFFIXES
from beltguard.core.dataset import Dataset
from beltguard.core.errors import DataError, Problem, UsageError, nearest
from beltguard.core.files import list_files
from beltguard.core.parts import held_out
from beltguard.core.progress import track
from beltguard.core.tables import Table
from beltguard.rfid import features, labels, layout, measurements, touchstone
from beltguard.rfid.config import RfidConfig, RfidData
from beltguard.rfid.features import Reference
from beltguard.rfid.labels import GROUP, FileLabels
from beltguard.rfid.reads import in_radians, is_log, open_table, parse_reads, phase_unit, read_log, tag_name

T = TypeVar("T")

SUFFIXES = (*TABLE_SUFFIXES, touchstone.SUFFIX)
_STRETCHES = 5
_COARSE = 3
_NO_LABELS = (
    "has no labels. Name the column to predict in data.targets, put the files in one folder a class, "
    "or list them in a labels.csv with `file` and `label` columns."
)


@dataclass(frozen=True, kw_only=True)
class Measurements(Dataset):
    """`samples` adds `source` and `sample`. Its index picks the rows of `truth` and of the features."""

    truth: pd.DataFrame
    """A column for each target: text, empty where it does not apply; or numbers for a quantity."""
    settings: RfidData
    table: pd.DataFrame | None = None
    """The features, if the data gives them."""
    reads: pd.DataFrame | None = None
    """Otherwise the reads, cut into windows."""
    remarks: list[str] = field(default_factory=list)

    @property
    def labels(self) -> pd.DataFrame:
        return self.truth.loc[self.samples.index]

    def features(self, kinds: Sequence[str] = (), reference: Reference | None = None) -> pd.DataFrame:
        """These samples' features. For logs they are of the given `kinds`, and end with the column `silent`."""
        if self.reads is None:
            assert self.table is not None
            return self.table.loc[self.samples.index]
        key = (*kinds, reference and reference.table.to_numpy().tobytes())
        if key not in self.cache:
            self.cache[key] = features.measure(self.reads, self.settings, kinds, reference)
        return self.cache[key].loc[self.samples.index]

    def own_reads(self, samples: pd.Index) -> pd.DataFrame:
        assert self.reads is not None
        return self.reads[self.reads["sample"].isin(samples)]


def data_files(path: Path, settings: RfidData) -> list[Path]:
    """The measurements at `path`, without the tables that label or group them."""
    if not path.is_dir():
        return [path]
    return [
        file
        for file in list_files(path, SUFFIXES)
        if file.stem.lower() not in (labels.LABELS_STEM, "readme", "notes") and file != settings.groups_table
    ]


def read_reference(settings: RfidData) -> Reference:
    """The healthy state of each tag, from the logs at `data.reference`."""
    assert settings.reference is not None
    if not (files := data_files(settings.reference, settings)):
        raise DataError(Problem("holds no reader logs for data.reference.", str(settings.reference)))
    return Reference.of(pd.concat(_each(files, lambda file: read_log(file, settings))), settings)


def load(config: RfidConfig) -> Measurements:
    settings, path = config.data, config.data.path
    if settings.reference and (settings.reference.is_relative_to(path) or path.is_relative_to(settings.reference)):
        raise UsageError(
            f"data.reference overlaps {path}. A log would be compared with itself, which flatters the scores. "
            "Keep some healthy logs of each tag in a folder of their own."
        )
    if not (files := data_files(path, settings)):
        raise DataError(Problem(f"holds no data files ({', '.join(SUFFIXES)}).", str(path)))
    tables = _each(files, lambda file: None if file.suffix.lower() == touchstone.SUFFIX else open_table(file, settings))
    problems = [Problem("has no rows, and is left out.", t.name) for t in tables if t is not None and not len(t)]
    filled = [at for at, table in enumerate(tables) if table is None or len(table)]
    files, tables = [files[at] for at in filled], [tables[at] for at in filled]
    if not files:
        raise DataError(problems)
    outside = FileLabels(path if path.is_dir() else path.parent, files, settings)
    rows = _labelled_rows(outside, tables)
    targets = [name for name in rows if name not in ("file", "row", GROUP)]
    if lacking := [name for name in settings.targets or () if name not in targets]:
        problems.append(Problem(f"has no column {', '.join(lacking)}; that target is left out.", str(path)))
    first = tables[0]
    form = settings.format or ("reads" if first is not None and is_log(first) else "table")
    resolved: dict[str, Any] = {"format": form, "targets": settings.targets or targets}
    resolved["classes_from"] = outside.classes_from()
    build = _from_logs if form == "reads" else _from_tables
    samples, parts = build(rows, targets, tables, outside, resolved, problems)

    truth = samples[targets]
    labelled = (truth.notna() & (truth != "")).any(axis=1)
    if not labelled.any():
        raise DataError(Problem(_NO_LABELS, str(path)))
    if not labelled.all():
        problems.append(Problem(f"{(~labelled).sum():,} samples have no label, and are left out.", str(path)))
    classes = truth.select_dtypes(exclude="number")
    stratum = classes[classes.nunique().idxmax()] if classes.shape[1] else ""
    file = samples["file"].to_numpy()
    columns = {
        "source": np.array(list(map(str, files)))[file],
        "held_out": held_out(files, outside.root)[file],
        "stratum": stratum,
    }
    samples = samples[["sample", "key"]].assign(group=samples[GROUP], **columns)
    return Measurements(
        samples=samples[labelled],
        truth=truth,
        settings=settings.model_copy(update=resolved),
        problems=problems,
        resolved={f"data.{name}": value for name, value in resolved.items()},
        **parts,
    )


def _each(items: Sequence[Any], read: Callable[[Any], T]) -> list[T]:
    """Read everything, so that one error names the faults of all files."""
    results, problems = [], []
    for item in track(items, "Reading"):
        try:
            results.append(read(item))
        except DataError as error:
            problems += error.problems
    if problems:
        raise DataError(problems)
    return results


def _labelled_rows(outside: FileLabels, tables: Sequence[Table | None]) -> pd.DataFrame:
    """The `file` number, `row`, targets and any named group of every row. A Touchstone file is one row."""
    settings = outside.settings
    own = _each(tables, lambda t: pd.DataFrame(index=[1]) if t is None else labels.label_columns(t, settings))
    rows = pd.concat(own, keys=range(len(own)), names=["file", "row"]).reset_index()
    file = rows["file"].to_numpy()
    if set(rows) <= {"file", "row", GROUP}:
        listings = (outside.root / f"{labels.LABELS_STEM}{suffix}" for suffix in TABLE_SUFFIXES)
        given = outside.labels(next(filter(Path.is_file, listings), None))
        rows = rows.assign(**{name: given[name].to_numpy()[file] for name in given})
    if (groups := outside.groups()) is not None:
        rows[GROUP] = groups[file]
    elif settings.groups and GROUP not in rows:
        headers = [header for table in tables[:1] if table is not None for header in table.headers]
        raise UsageError(f"data.groups: there is no column '{settings.groups}'. {nearest(settings.groups, headers)}")
    for name in rows.select_dtypes(exclude="number"):
        rows[name] = labels.one_spelling(rows[name].fillna(""))
    return rows


def _keys(values: pd.DataFrame) -> np.ndarray:
    return (pd.util.hash_pandas_object(values, index=False).to_numpy() >> 1).astype(np.int64)


def _row_keys(values: pd.DataFrame, truth: pd.DataFrame) -> np.ndarray:
    """Equal for copies of a row. Coarse values, such as RSSI in whole dB, repeat by chance: there the place counts."""
    identity = pd.concat([values, truth], axis=1, ignore_index=True)
    keys = _keys(identity)
    return _keys(identity.reset_index()) if len(np.unique(keys)) < len(keys) / _COARSE else keys


def _from_tables(
    rows: pd.DataFrame,
    targets: list[str],
    tables: Sequence[Table | None],
    outside: FileLabels,
    resolved: dict[str, Any],
    problems: list[Problem],
) -> tuple[pd.DataFrame, dict[str, Any]]:
    settings, first = outside.settings, tables[0]
    resolved |= measurements.choose_columns(first, settings, targets)
    settings = settings.model_copy(update=resolved)

    def read(at: int) -> pd.DataFrame:
        if (table := tables[at]) is None:
            return measurements.sweep_features(outside.files[at], settings)
        return measurements.table_features(table, settings)

    table = pd.concat(_each(range(len(tables)), read), ignore_index=True)
    if blank := int(table.isna().any(axis=1).sum()):
        problems.append(Problem(f"{blank:,} rows lack a feature; training takes its median.", str(settings.path)))
    others = pd.concat([measurements.other_numbers(one, settings, targets) for one in tables], ignore_index=True)
    keys = _row_keys(pd.concat([table, others], axis=1).astype(np.float32), rows[targets])
    samples = rows.assign(sample=rows["row"].astype(str), key=keys)
    grouped_by = "groups"
    if GROUP not in samples:
        if len(tables) >= _STRETCHES:
            samples[GROUP], grouped_by = samples["file"], "files"
        elif len(tables) == 1 and first is not None and (column := labels.usual_groups(first)) is not None:
            samples[GROUP], grouped_by = column.to_numpy(), f"groups of '{first.header(str(column.name))}'"
        else:
            samples[GROUP], grouped_by = samples["key"], "distinct rows"
    return samples, {"table": table, "grouped_by": grouped_by}


def _from_logs(
    rows: pd.DataFrame,
    targets: list[str],
    tables: Sequence[Table | None],
    outside: FileLabels,
    resolved: dict[str, Any],
    problems: list[Problem],
) -> tuple[pd.DataFrame, dict[str, Any]]:
    settings = outside.settings
    if sweeps := [file for file, table in zip(outside.files, tables, strict=True) if table is None]:
        raise DataError([Problem("is a Touchstone file among reader logs. Move it.", str(file)) for file in sweeps])
    logs = [table for table in tables if table is not None]
    reads = pd.concat(_each(logs, lambda table: parse_reads(table, settings)), ignore_index=True)
    unit = resolved["phase_unit"] = settings.phase_unit or phase_unit(
        logs[0].header("phase"), reads["phase"].to_numpy()
    )
    phases = np.split(reads["phase"].to_numpy(), np.cumsum([len(table) for table in logs])[:-1])
    reads["phase"] = np.concatenate(_each(range(len(logs)), lambda at: in_radians(phases[at], unit, logs[at].name)))

    # A recording is a file, or the part of one that has the same `recording` and labels.
    rows = rows.drop(columns="row").assign(_name=reads["recording"])
    reads["recording"] = rows.groupby(list(rows), sort=False, dropna=False).ngroup()
    recordings = rows[~reads["recording"].duplicated()].reset_index(drop=True)
    classes = recordings.groupby(targets, sort=False, dropna=False).ngroup().to_numpy()
    resolved |= layout.choose_layout(reads, classes, settings)
    settings = settings.model_copy(update=resolved)
    used = layout.wanted(reads, settings)
    if not len(used):
        raise DataError(Problem("has no reads of the tags in data.tags on data.antennas.", str(settings.path)))
    heard = set(used["epc"])
    if settings.reference_tag and tag_name(settings.reference_tag) not in heard:
        raise UsageError(f"data.reference_tag: no log has a read of {settings.reference_tag}.")
    problems += [Problem(f"The tag {tag} is never read.") for tag in settings.tags or () if tag_name(tag) not in heard]
    if ignored := len(reads) - len(used):
        problems.append(Problem(f"{ignored:,} reads of other tags or antennas are ignored; see data.tags."))

    reads = layout.cut(used, settings)
    index, reads["sample"] = features.index_samples(reads, settings)
    own = reads[reads["sample"] >= 0]
    firsts = own.groupby("sample")[["recording", "part"]].first()
    samples = recordings.iloc[firsts["recording"]].reset_index(drop=True)
    samples["sample"] = layout.sample_names(samples["_name"], firsts["part"], index["epc"], settings)
    keys = np.zeros(len(samples), np.int64)
    np.add.at(keys, own["sample"], _keys(own[["time_s", "epc", "antenna", "rssi", "phase"]]))  # wraps round
    samples["key"] = keys
    parts: dict[str, Any] = {"reads": reads, "grouped_by": "groups"}
    if GROUP not in samples:
        samples[GROUP], grouping = _log_groups(firsts, index["epc"], classes, keys, settings)
        parts |= grouping
    return samples, parts


def _log_groups(
    samples: pd.DataFrame, epcs: pd.Series, classes: np.ndarray, keys: np.ndarray, settings: RfidData
) -> tuple[np.ndarray, dict[str, Any]]:
    """Tags, where the model is meant for unseen ones; else recordings; else stretches of a class's only recording."""
    recording = samples["recording"].to_numpy()
    if settings.per_tag and epcs.nunique() >= _STRETCHES:
        return epcs.to_numpy(), {"grouped_by": "tags"}
    alone = np.bincount(classes)[classes[recording]] == 1
    # Copies of a file start with the same sample.
    whole = pd.Series(keys).groupby(recording).transform("first").astype(str).to_numpy(object)
    if not alone.any() or not (settings.window_s or settings.sample == "channel"):
        return whole, {"grouped_by": "recordings"}
    parts = samples.groupby("recording")["part"]
    stretch = (_STRETCHES * (parts.rank(method="dense") - 1) // parts.transform("nunique")).astype(int)
    remark = (
        "Some classes have a single recording, which was cut into stretches. "
        "Scores within one recording flatter a model: evaluate it on another day's."
    )
    groups = np.where(alone, whole + "/" + stretch.astype(str).to_numpy(object), whole)
    return groups, {"grouped_by": "stretches of recordings", "remarks": [remark]}
