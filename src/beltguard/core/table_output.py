"""Writing results as CSV, JSON lines or a workbook, with users' text kept as text."""

import csv
import io
import json
import math
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import date, datetime, time
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from beltguard.core.errors import BeltguardError, UsageError
from beltguard.core.files import replacing

SUFFIXES = (".csv", ".jsonl", ".xlsx")
_FORMULA = re.compile(r"(?![-+]?[\d.]+$)[-+=@\t\r]")
_SHEET_ROWS = 1_048_575

Rows = Iterable[Mapping[str, Any]]


def check_suffix(path: Path) -> None:
    if path.suffix.lower() not in SUFFIXES:
        raise UsageError(f"--out {path}: the name must end in {', '.join(SUFFIXES)}.")


def plain(value: Any) -> Any:
    """A cell as a Python value: None when missing, a date without a needless midnight, float32 without its noise."""
    if isinstance(value, np.floating):
        value = float(str(value))
    elif isinstance(value, np.datetime64):
        value = pd.Timestamp(value)
    elif isinstance(value, np.generic):
        value = value.item()
    if value is pd.NA or value is pd.NaT or (isinstance(value, float) and not math.isfinite(value)):
        return None
    return value.date() if isinstance(value, datetime) and value.time() == time() else value


def write_csv(file: TextIO, columns: Sequence[str], rows: Rows) -> None:
    """Write CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    writer = csv.writer(file, lineterminator="\n")
    header = [[_csv_cell(name) for name in columns]]
    for row in rows:
        # The header waits for the first row, so a run that fails at once prints nothing.
        writer.writerows([*header, [_csv_cell(row.get(name)) for name in columns]])
        header = []
    writer.writerows(header)


def write_rows(
    path: Path,
    columns: Sequence[str],
    rows: Rows,
    sheets: Callable[[pd.DataFrame], Mapping[str, pd.DataFrame]] = lambda table: {"results": table},
) -> None:
    """Write rows in the format that the name of `path` asks for."""
    with replacing(path) as draft:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(draft, sheets(pd.DataFrame(list(rows), columns=list(columns))))
            return
        with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            if path.suffix.lower() == ".csv":
                write_csv(file, columns, rows)
            else:
                for row in rows:
                    line = {name: plain(row.get(name)) for name in columns}
                    file.write(json.dumps(line, ensure_ascii=False, default=str) + "\n")


def write_table(path: Path, table: pd.DataFrame) -> None:
    columns = list(table.columns)
    write_rows(path, columns, (dict(zip(columns, row, strict=True)) for row in table.itertuples(index=False)))


def _csv_cell(value: Any) -> Any:
    value = plain(value)
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # Six decimals keep a GPS position to a decimetre, and a Unix time to a microsecond.
        return f"{value:.6g}" if abs(value) < 0.1 else f"{value:.6f}".rstrip("0").rstrip(".")
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _write_workbook(path: Path, sheets: Mapping[str, pd.DataFrame]) -> None:
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    if any(len(table) > _SHEET_ROWS for table in sheets.values()):
        raise BeltguardError(f"A sheet holds at most {_SHEET_ROWS:,} rows. Write .csv or .jsonl instead.")
    # On a full disk XlsxWriter leaves its zip open and its scratch files behind, so it gets neither of ours.
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = Workbook(packed, {"constant_memory": True, "remove_timezone": True, "tmpdir": scratch})
        for name, table in sheets.items():
            _write_sheet(book, name, table)
        try:
            book.close()
        except FileCreateError as error:
            raise OSError(str(error)) from None
    path.write_bytes(packed.getvalue())


def _write_sheet(book: Any, name: str, table: pd.DataFrame) -> None:
    bold = book.add_format({"bold": True})
    day, moment = (book.add_format({"num_format": form}) for form in ("yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss"))
    sheet = book.add_worksheet(name)
    sheet.freeze_panes(1, 0)
    for column, header in enumerate(table.columns):
        sheet.set_column(column, column, max(12, len(str(header)) + 2))
        sheet.write_string(0, column, str(header), bold)
    for row, values in enumerate(table.itertuples(index=False), 1):
        for column, value in enumerate(map(plain, values)):
            if isinstance(value, str):
                sheet.write_string(row, column, value)
            elif isinstance(value, date):
                sheet.write_datetime(row, column, value, moment if isinstance(value, datetime) else day)
            elif value is not None:
                sheet.write(row, column, value)
