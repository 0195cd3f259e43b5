"""The one table reader: CSV, TSV, workbooks and DataFrames.

>>> table = read_table(path, config.data, ["segment_id", "repair_date"])
>>> table.require("segment_id", "repair_date")
>>> log = table.convert({"segment_id": "text", "repair_date": "date", "damage_count": "number"})
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from beltguard.core.config import TableSettings
from beltguard.core.dates import UNIX_TIMES, date_orders, parse_date, unix_unit
from beltguard.core.errors import DataError, Problem
from beltguard.core.grids import Grid, cell_text, read_grid
from beltguard.core.names import fold
from beltguard.core.numbers import MISSING, AmbiguousError, decimal_marks, has_two_readings, parse_number

Kind = Literal["text", "name", "number", "date", "seconds", "flag"]
"""text: stripped, "" when empty. name: text in which spellings differing only in case, spacing or a last full stop
become the commonest. date: as on the clock where it was written. seconds: Unix time, or a running count.
flag: yes or no as 1.0 or 0.0. An empty cell is NaN or NaT."""

_EVIDENCE_ROWS = 500
_ISO_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d")
FLAGS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y", "x"), 1.0)
FLAGS |= dict.fromkeys(("0", "0.0", "false", "f", "no", "n"), 0.0)


def read_table(
    source: Path | pd.DataFrame,
    settings: TableSettings | None = None,
    expected: Iterable[str] | Mapping[str, Sequence[str]] = (),
    sheet: str | None = None,
) -> "Table":
    """Read a table as text. `expected` names the columns that we know, each with its other usual names if a mapping.

    A workbook gives the sheet called `sheet`, or else the one with most expected columns.
    """
    settings = settings or TableSettings()
    usual = expected if isinstance(expected, Mapping) else dict.fromkeys(expected, ())
    spellings = {fold(name): [name, *others] for name, others in usual.items()}
    for ours, theirs in settings.columns.items():
        spellings[fold(ours)] = [theirs, *spellings.get(fold(ours), [ours])]
    if isinstance(source, pd.DataFrame):
        cells = source.astype(object).where(source.notna(), "").to_numpy()
        rows = [[cell_text(cell) for cell in row] for row in cells.tolist()]
        grid = Grid("table", [str(name).strip() for name in source.columns], rows, list(range(1, len(rows) + 1)))
    else:
        grid = read_grid(
            source, {fold(name) for names in spellings.values() for name in names}, settings.encoding, sheet
        )
    return Table(grid, settings, spellings)


class Table:
    """Cells as text, found by any spelling of their column's name, and converted on request."""

    def __init__(self, grid: Grid, settings: TableSettings, spellings: Mapping[str, Sequence[str]]) -> None:
        self.name = grid.name
        self.rows = np.array(grid.row_numbers, int)
        self.headers = [header for header in grid.header if header]
        self._settings, self._spellings, self._separator = settings, spellings, grid.separator
        self._cells = np.array(grid.rows, object).reshape(len(grid.rows), len(grid.header))
        self._header = grid.header
        self._positions = {fold(header): at for at, header in enumerate(grid.header) if header}
        self._counts = Counter(map(fold, grid.header))

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return self._position(name) is not None

    def header(self, name: str) -> str | None:
        """What the file calls our column `name`."""
        at = self._position(name)
        return None if at is None else self._header[at]

    def require(self, *names: str) -> None:
        """Refuse a table that lacks one of these columns, or has no rows."""
        if missing := [name for name in names if name not in self]:
            wanted = " or ".join(f"'{self._spellings.get(fold(name), [name])[0]}'" for name in missing)
            found = ", ".join(header[:60] for header in self.headers[:30])
            remedy = f"Name yours in data.columns, like `columns: {{{missing[0]}: your name}}`."
            raise DataError(Problem(f"has no column {wanted}; its columns are {found}. {remedy}", self.name))
        if not len(self):
            raise DataError(Problem("has a header but no rows.", self.name))

    def convert(self, kinds: Mapping[str, Kind]) -> pd.DataFrame:
        """Those of the columns that the table has, under our names, indexed by row number in the file.

        One error names every cell that cannot be read.
        """
        problems: list[Problem] = []
        columns = {name: self._convert(name, kind, problems) for name, kind in kinds.items() if name in self}
        if problems:
            raise DataError(sorted(problems, key=lambda problem: problem.row or 0))
        return pd.DataFrame(columns, index=self.rows)

    def is_numeric(self, name: str) -> bool:
        """Whether most filled cells of a column are numbers, so that a stray word is a fault and not a category."""
        cells = [cell.strip() for cell in self._column(name)[:_EVIDENCE_ROWS]]
        filled = [cell for cell in cells if cell.lower() not in MISSING]
        numbers = 0
        for cell in filled:
            with suppress(ValueError):
                parse_number(cell, "point")
                numbers += 1
        return numbers > len(filled) / 2

    def _position(self, name: str) -> int | None:
        for spelling in map(fold, self._spellings.get(fold(name), [name])):
            if spelling in self._positions:
                if self._counts[spelling] > 1:
                    raise DataError(Problem(f"has more than one column called '{name}'. Rename one.", self.name))
                return self._positions[spelling]
        return None

    def _column(self, name: str) -> np.ndarray:
        return self._cells[:, self._position(name)]

    def _convert(self, name: str, kind: Kind, problems: list[Problem]) -> np.ndarray:
        codes, distinct = pd.factorize(self._column(name))
        cells = [cell.strip() for cell in distinct]
        if kind in ("text", "name"):
            cells = [unicodedata.normalize("NFC", cell).replace("\xa0", " ") for cell in cells]
            return np.array(_one_spelling(cells, np.bincount(codes)) if kind == "name" else cells, object)[codes]
        if kind == "number" and (plain := self._plain_numbers(cells)) is not None:
            return plain[codes]
        if kind == "seconds" and (seconds := self._seconds_at_once(cells)) is not None:
            return seconds[codes]
        parse = self._parser(kind, cells)
        values: list[Any] = []
        faults = {}
        for code, cell in enumerate(cells):
            try:
                values.append(parse(cell))
            except ValueError as error:
                values.append(None)
                faults[code] = f"'{cell[:60]}' in column '{self.header(name)}' {error}."
                if isinstance(error, AmbiguousError):  # one setting settles them all, so say it once
                    problems.append(Problem(faults[code], self.name, int(self.rows[np.argmax(codes == code)])))
                    return np.full(len(codes), np.nan)
        for at in np.flatnonzero(np.isin(codes, list(faults))):
            problems.append(Problem(faults[codes[at]], self.name, int(self.rows[at])))
        return np.array(values, "datetime64[us]" if kind == "date" else float)[codes]

    def _plain_numbers(self, cells: list[str]) -> np.ndarray | None:
        """The values, quickly, if every cell is a number as Python writes it and none could be in thousands."""
        try:
            values = np.array([cell or "nan" for cell in cells], float)
        except ValueError:
            return None
        if np.isinf(values).any() or any("_" in cell for cell in cells):
            return None
        return values if not any(map(has_two_readings, cells)) or self._decimal(cells) == "point" else None

    def _parser(self, kind: Kind, cells: list[str]) -> Callable[[str], Any]:
        if kind == "flag":
            return _parse_flag
        if kind == "number":
            decimal = self._decimal(cells) if any(map(has_two_readings, cells)) else None
            return lambda cell: parse_number(cell, decimal)
        order, shown = self._settings.date_order, date_orders(cells)

        def moment(cell: str) -> Any:
            try:
                value = parse_date(cell, order, shown)
            except AmbiguousError:
                value = parse_date(cell, order, self._date_orders | shown)
            if value is None:
                return None
            return value.replace(tzinfo=None if kind == "date" else value.tzinfo or UTC)

        return moment if kind == "date" else lambda cell: value.timestamp() if (value := moment(cell)) else math.nan

    def _seconds_at_once(self, cells: list[str]) -> np.ndarray | None:
        """A whole column of ISO times, Unix times or running seconds. None leaves it to be read cell by cell."""
        with suppress(ValueError):
            if all(map(_ISO_TIME.match, cells)):
                moments = pd.to_datetime(cells, format="ISO8601", utc=True)
                return ((moments - pd.Timestamp(0, tz=UTC)) / pd.Timedelta(seconds=1)).to_numpy()
            values = self._plain_numbers(cells)
            if values is None:
                values = np.array(list(map(self._parser("number", cells), cells)))
            low, high = np.min(known := values[~np.isnan(values)]), np.max(known)
            if low >= 36_500 and high <= 55_000 and any(len(cell) > 10 for cell in cells):
                return None  # Excel's day numbers of this century, with their long fractions
            if high < UNIX_TIMES[0]:
                return values
            if (unit := unix_unit(low)) and unit == unix_unit(high):
                return values / unit
        return None

    def _decimal(self, cells: list[str]) -> str | None:
        """The decimal mark: as set, as this column shows, as the rest of the table shows, or as the format implies."""
        if self._settings.decimal:
            return self._settings.decimal
        for marks in map(decimal_marks, (cells[:_EVIDENCE_ROWS], cells, self._evidence)):
            if len(marks) == 1:
                return marks.pop()
        return None if self._separator == ";" or any("," in cell for cell in cells) else "point"

    @cached_property
    def _evidence(self) -> set[str]:
        return {cell.strip() for cell in self._cells[:_EVIDENCE_ROWS].flat}

    @cached_property
    def _date_orders(self) -> dict[str, set[str]]:
        return date_orders(self._evidence)


def _one_spelling(cells: list[str], counts: np.ndarray) -> list[str]:
    keys = [" ".join(unicodedata.normalize("NFKC", cell).casefold().split()).rstrip(".") or cell for cell in cells]
    commonest = {keys[at]: cells[at] for at in np.argsort(-counts, kind="stable")[::-1]}
    return [commonest[key] for key in keys]


def _parse_flag(cell: str) -> float:
    if cell.lower() in MISSING:
        return math.nan
    if cell.lower() not in FLAGS:
        raise ValueError("is not yes or no. Write yes, no, 1 or 0")
    return FLAGS[cell.lower()]
