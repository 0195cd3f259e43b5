"""From the tables of a log to typed rows under our names."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core.errors import DataError, Problem, UsageError, nearest
from beltguard.core.names import fold
from beltguard.core.numbers import MISSING
from beltguard.core.tables import FLAGS, Kind, Table
from beltguard.repairs.columns import COUNTS, MOMENTS, NAMES, TRAITS, Tables, time_column
from beltguard.repairs.config import LogSettings
from beltguard.repairs.log import Clock

MAX_NOTES = 1000
GROUP = "_group"
_EVENTS = {
    "mount_date": "mount mounted mounting install installed installation",
    "move_date": "move moved",
    "removal_date": "removal removed remove dismantled dismantling scrapped",
    "observed_from": "start",
    "observed_to": "end censored censor suspended suspension running 0 no false",
}
_MOMENT_OF = {word: moment for moment, words in _EVENTS.items() for word in words.split()}


@dataclass
class Rows:
    """A table's rows, indexed by their number in the file. `time` is NaN on a row that is not a repair."""

    frame: pd.DataFrame
    file: str
    problems: list[Problem] = field(default_factory=list)

    def note(self, where: Any, message: str) -> None:
        """Report the rows of `frame` with these numbers, or where this mask is true. `{}` is the segment."""
        found = self.frame.loc[where, "segment_id"]
        for row, segment in found.iloc[:MAX_NOTES].items():
            self.problems.append(Problem(message.replace("{}", f"'{segment}'"), self.file, int(row)))
        if len(found) > MAX_NOTES:
            self.problems.append(Problem(f"{len(found) - MAX_NOTES:,} more rows are like the one above.", self.file))


def read_rows(tables: Tables, settings: LogSettings) -> tuple[Rows, Rows | None, Clock, dict[str, Kind]]:
    """The repair rows, the segment rows, their clock, and the kind of each trait. One error names every bad cell."""
    when = time_column(tables.repairs) or "repair_date"
    if len(tables.repairs) or tables.segments is None or when not in tables.repairs:
        tables.repairs.require("segment_id", when)
    if tables.segments is not None:
        tables.segments.require("segment_id")
    dated = when == "repair_date"
    traits = _trait_kinds(tables, settings)
    read, faults = [], []
    for table in tables.all:
        try:
            rows = _typed(table, when if table is tables.repairs else None, dated, traits, settings.groups)
        except DataError as error:
            faults += error.problems
            continue
        faults += impossible_cells(rows)
        read.append(rows)
    if faults:
        raise DataError(faults)
    clock = Clock(dated, "days" if dated else settings.age_unit)
    return read[-1], read[0] if tables.segments is not None else None, clock, traits


def impossible_cells(rows: Rows) -> list[Problem]:
    faults = Rows(rows.frame, rows.file)
    faults.note(rows.frame["segment_id"] == "", "has no segment_id. Fill it in, also where cells were merged.")
    for name in (*COUNTS, "age", "length_m", "loop_length_m", "expected_life_months"):
        if name in rows.frame:
            faults.note(rows.frame[name] < 0, f"{name} is negative. Correct it or leave the cell empty.")
    return faults.problems


def _trait_kinds(tables: Tables, settings: LogSettings) -> dict[str, Kind]:
    kinds = {name: kind for name, kind in TRAITS.items() if any(name in table for table in tables.all)}
    ours = {fold(table.header(name) or name): name for table in tables.all for name in NAMES if name in table}
    categorical = None if settings.categorical is None else set(map(fold, settings.categorical))
    for name in settings.covariates:
        holder = next((table for table in tables.all if name in table), None)
        if holder is None:
            headers = dict.fromkeys(header for table in tables.all for header in table.headers)
            raise DataError(Problem(f"has no covariate '{name}'. {nearest(name, headers)}", tables.repairs.name))
        role = ours.get(fold(holder.header(name)))
        if name in ("time", "segment", GROUP) or role in ("segment_id", time_column(tables.repairs)):
            raise UsageError(f"data.covariates: '{name}' cannot be a covariate. Leave it out, or rename the column.")
        if role not in (*TRAITS, *COUNTS, *MOMENTS):
            is_text = not holder.is_numeric(name) if categorical is None else fold(name) in categorical
            kinds[f"{name} " if name in ("age", "event") else name] = "name" if is_text else "number"
    return kinds


def _typed(table: Table, when: str | None, dated: bool, traits: dict[str, Kind], groups: str | None) -> Rows:
    moment: Kind = "date" if dated else "number"
    # A log in ages has no use for calendar dates, but its segments' watches may be given as ages.
    moments = [name for name in MOMENTS if name in table and (dated or table.is_numeric(name))]
    moments = [name for name in moments if dated or name != "mount_date"]
    kinds: dict[str, Kind] = {"segment_id": "name", **dict.fromkeys(moments, moment), **traits}
    if when:
        kinds |= {when: moment, "event": "text", **dict.fromkeys(COUNTS, "number")}
    worded = [name for name in _WORDS if name in table]
    frame = table.convert(kinds | dict.fromkeys(worded, "text"))
    rows = Rows(frame, table.name)
    for name in frame:
        if kinds[name] == "date":
            frame[name] = (frame[name].to_numpy("datetime64[D]") - np.datetime64(0, "D")) / np.timedelta64(1, "D")
        elif name in worded:
            frame[name] = flags(rows, name, name)
        elif traits.get(name) == "name":
            frame[name] = categories(frame[name])
    if rows.problems:
        raise DataError(rows.problems)
    if groups and groups in table:
        frame[GROUP] = categories(table.convert({groups: "name"})[groups])
    if when:
        frame["time"] = frame[when]
        if "event" in frame:
            _sort_events(rows, dated)
    return rows


_WORDS = {"inclined": ("inclined", "flat horizontal level"), "moved": ("moved used", "new")}


def flags(rows: Rows, column: str, trait: str) -> pd.Series:
    """Yes or no as 1.0 or 0.0, also in the trait's own words."""
    yes, no = _WORDS[trait]
    values = FLAGS | dict.fromkeys(yes.split(), 1.0) | dict.fromkeys(no.split(), 0.0)
    words = rows.frame[column].astype(str).str.lower()
    rows.note(~words.isin([*values, *MISSING]), f"{column} is not yes or no. Write yes, no, 1 or 0.")
    return words.map(values).astype(float)


def categories(cells: pd.Series) -> pd.Series:
    """Names, with empty cells as missing."""
    return cells.astype(object).mask(cells == "")


def _sort_events(rows: Rows, dated: bool) -> None:
    """Move the time of a row that marks a mounting, a move, a removal or an end to that moment's column."""
    frame = rows.frame
    moments = frame["event"].map({word: _MOMENT_OF.get(fold(word)) for word in frame["event"].unique()})
    for name in moments.dropna().unique():
        column = name if dated or name != "mount_date" else "observed_from"
        frame[column] = frame["time"].where(moments == name, frame.get(column, np.nan))
    frame.loc[moments.notna(), [name for name in ("time", *COUNTS) if name in frame]] = np.nan
    words = frame["event"][frame["time"].notna()].unique()
    if len(words) > 1:
        listed = ", ".join(f"'{word[:30]}'" for word in words[:12])
        rows.problems.append(
            Problem(f"These events all count as repairs: {listed}. Delete any that are not.", rows.file)
        )
