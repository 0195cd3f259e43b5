"""From a text file or a workbook to rows of text under a header."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from beltguard.core.errors import DataError, Problem
from beltguard.core.files import check_size, read_text
from beltguard.core.names import fold

MAX_MB = 500
MAX_COLUMNS = 5_000
MAX_ROWS = 20_000_000
MAX_CELLS = 100_000_000
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_LOOK_AT = 100
_TOO_LARGE = (
    f"is past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells. "
    "Divide it, or delete any stray cell far below or beside the table."
)
_COMMENT = re.compile(r"\s*(//|#)\s*")
_NUMERIC = re.compile(r"[-+−]?[\d.,]+([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Grid:
    name: str
    header: list[str]
    rows: list[list[str]]
    row_numbers: list[int]
    separator: str | None = None


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in _WORKBOOKS


def read_grid(path: Path, expected: Collection[str], encoding: str | None, sheet: str | None) -> Grid:
    """Read a table. `expected` holds folded column names, by which the header and the right sheet are known."""
    if is_workbook(path):
        return _read_workbook(path, expected, sheet)
    text = read_text(path, MAX_MB, encoding)
    if "\0" in text:
        raise DataError(Problem("holds bytes that are not text. If it is UTF-16, set data.encoding.", str(path)))
    first_lines = text.split("\n", _LOOK_AT)[:_LOOK_AT]
    separator = _find_separator(first_lines, expected)
    # The header is found line by line, so a stray quote in a title cannot swallow it.
    head = [_split(line, separator) for line in first_lines]
    top = _find_header(head, expected, str(path))
    _check_extent(str(path), text.count("\n"), len(head[top]), text.count(separator))
    lines = text.split("\n")
    del text
    reader = csv.reader(
        (line.rstrip(" ") + "\n" for line in lines[top + 1 :]), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows, numbers, number = [], [], top + 2
    try:
        for row in reader:
            rows.append(row)
            numbers.append(number)
            number = top + 2 + reader.line_num
    except csv.Error as error:
        raise DataError(
            Problem(f"cannot be split into cells ({error}). Check its quotes.", str(path), number)
        ) from None
    return _tidy(Grid(str(path), head[top], rows, numbers, separator))


def sheet_names(path: Path) -> list[str]:
    """The sheets of a workbook; none for a text file."""
    return list(_open_workbook(path).sheet_names) if is_workbook(path) else []


def cell_text(value: Any) -> str:
    """A typed cell as the text that it shows: 7.0 is "7"."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _check_extent(name: str, rows: int, columns: int, cells: int = 0) -> None:
    """Refuse a table before it is cut into cells, which take many times the memory of its file."""
    if rows > MAX_ROWS or columns > MAX_COLUMNS or max(rows * columns, cells) > MAX_CELLS:
        raise DataError(Problem(_TOO_LARGE, name))


def _split(line: str, separator: str) -> list[str]:
    if comment := _COMMENT.match(line):
        rest = line[comment.end() :]
        # Impinj's ItemTest names the columns in a comment, with commas whatever separates the rows.
        line, separator = (line if rest.startswith(separator) else rest), (separator if separator in rest else ",")
    return [cell.strip() for cell in next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])]


def _find_separator(lines: list[str], expected: Collection[str]) -> str:
    """The separator that reveals the expected names, and splits most lines alike. Commas lose a tie, being decimal."""
    sample = [line for line in lines if line.strip() and not _COMMENT.match(line)]

    def merit(separator: str) -> tuple[int, int]:
        rows = [_split(line, separator) for line in sample]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        return max((_matches(row, expected) for row in rows), default=0), max(widths.values(), default=0)

    return max("\t;|,", key=merit)


def _matches(row: list[str], expected: Collection[str]) -> int:
    return len({name for name in map(fold, row[:MAX_COLUMNS]) if name in expected})


def _find_header(rows: list[list[str]], expected: Collection[str], name: str) -> int:
    """The row with most expected names; failing that, the first row of words as wide as the data."""
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise DataError(Problem("is empty.", name))
    matches = [_matches(row, expected) for row in rows]
    if max(matches):
        return max(range(len(rows)), key=lambda at: (matches[at], filled[at]))
    usual = Counter(count for count in reversed(filled) if count).most_common(1)[0][0]
    for at, row in enumerate(rows):
        if filled[at] >= usual and not all(_NUMERIC.fullmatch(cell) for cell in row if cell):
            return at
    raise DataError(Problem("has no header. Add a first row that names the columns.", name))


def _tidy(grid: Grid) -> Grid:
    """Drop rows that hold no data (empty, a comment, a rule, the header again, a total), and even out the rest."""
    width = len(grid.header)
    rows, numbers, faults = [], [], []
    for row, number in zip(grid.rows, grid.row_numbers, strict=True):
        if not "".join(row).strip(" \t\xa0-=_`") or (row[0] == grid.header[0] and row[:width] == grid.header):
            continue
        if row[0].startswith(("# ", "//")) and (len(row) != width or not any(row[1:])):
            continue
        if len(row) != width:
            if "".join(row[width:]).strip():
                message = f"has {len(row)} cells under {width} column names. Put quotes round cells that hold '{{}}'."
                faults.append(Problem(message.format(grid.separator), grid.name, number))
            row = (row + [""] * width)[:width]
        rows.append(row)
        numbers.append(number)
    if faults:
        raise DataError(faults)
    if rows and fold(next(filter(None, rows[-1]))).rstrip(":") in ("total", "totals", "sum", "grandtotal"):
        del rows[-1], numbers[-1]
    return Grid(grid.name, grid.header, rows, numbers, grid.separator)


def _open_workbook(path: Path) -> Any:
    from python_calamine import CalamineError, CalamineWorkbook

    check_size(path, MAX_MB)
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                if sum(member.file_size for member in archive.infolist()) > 2 * MAX_MB * 2**20:
                    raise DataError(Problem(f"unpacks past the limit of {2 * MAX_MB} MB.", str(path)))
        with path.open("rb") as file:
            return CalamineWorkbook.from_filelike(file)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise DataError(Problem(f"cannot be read as a workbook ({error}).", str(path))) from error


def _rows(sheet: Any, count: int | None) -> list[list[str]]:
    rows = sheet.to_python(skip_empty_area=False, nrows=count)
    return [[cell_text(cell).strip() for cell in row] if row.count("") < len(row) else row for row in rows]


def _read_workbook(path: Path, expected: Collection[str], sheet: str | None) -> Grid:
    from python_calamine import CalamineError

    book = _open_workbook(path)
    named = [name for name in book.sheet_names if sheet and fold(name) == fold(sheet)]

    def merit(found: tuple[str, Any]) -> tuple[int, int]:
        return max((_matches(row, expected) for row in _rows(found[1], _LOOK_AT)), default=0), found[1].height

    try:
        sheets = ((name, book.get_sheet_by_name(name, load_merged_cells=True)) for name in named or book.sheet_names)
        best, cells = max(sheets, key=merit)
    except (CalamineError, ValueError) as error:
        message = _TOO_LARGE if "limit" in str(error) else f"cannot be read as a workbook ({error})."
        raise DataError(Problem(message, str(path))) from error
    name = f"{path} [{best}]" if len(book.sheet_names) > 1 else str(path)
    _check_extent(name, cells.total_height, cells.total_width)
    rows = _rows(cells, None)
    top = _find_header(rows[:_LOOK_AT], expected, name)
    for (first, column), (last, _) in cells.merged_cell_ranges or ():
        for row in rows[first + 1 : last + 1] if first > top and column < len(rows[top]) else ():
            row[column] = rows[first][column]  # a cell merged downward holds for each of its rows
    return _tidy(Grid(name, rows[top], rows[top + 1 :], list(range(top + 2, len(rows) + 1))))
