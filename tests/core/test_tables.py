import datetime as dt
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from beltguard.core import grids
from beltguard.core.config import TableSettings
from beltguard.core.dates import parse_date
from beltguard.core.errors import DataError
from beltguard.core.numbers import parse_number
from beltguard.core.tables import read_table

KINDS = {"segment_id": "text", "repair_date": "date", "length_m": "number"}
CLEAN = "segment_id,repair_date,length_m\n007,2024-01-29,1250.5\n7,2024-03-01,80\nNA,2024-03-02,\n"


@pytest.fixture
def read(tmp_path):
    def read(content, kinds=KINDS, **settings):
        path = tmp_path / "log.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        table = read_table(path, TableSettings(**settings), kinds)
        table.require(*kinds)
        return table.convert(kinds)

    return read


def assert_clean(log):
    assert list(log["segment_id"]) == ["007", "7", "NA"]
    assert [str(day.date()) for day in log["repair_date"]] == ["2024-01-29", "2024-03-01", "2024-03-02"]
    np.testing.assert_array_equal(log["length_m"], [1250.5, 80, np.nan])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("\n", ",\n"),
        'Belt "A" repairs, north pit\n\n' + CLEAN.replace("\n7", "\n,,\n\n7") + "Total,,1330.5\n",
        "sep=;\n Segment ID ;Repair-Date;LENGTH_M\n007;29.01.2024;1.250,5\n7;01.03.2024;80\nNA;02.03.24;n/a\n",
        'segment_id,repair_date,length_m\n007,1/29/2024,"1,250.5"\n7,3/1/2024,80\nNA,3/2/2024 4:30 PM,\n',
        'segment_id,repair_date,length_m\n007,29-Jan-24,1 250.5\n7,"March 1st, 2024",80\nNA,20240302,-\n',
        "segment_id,repair_date,length_m\n007,45320,1250.5\n# note\n7,2024/3/1,8e1\nNA,2024-03-02T23:30+10:00\n",
    ],
)
def test_a_file_as_users_save_it_gives_the_clean_result(read, content):
    assert_clean(read(content))


def test_columns_are_found_under_the_users_names(read):
    assert_clean(read(CLEAN.replace("segment_id", "Odcinek"), columns={"segment_id": "odcinek"}))
    with pytest.raises(DataError, match=r"no column 'segment_id'.*Odcinek.*data\.columns"):
        read(CLEAN.replace("segment_id", "Odcinek"))


def test_other_encodings_need_the_setting(read):
    content = ("Förderband\n" + CLEAN).encode("cp1252")
    with pytest.raises(DataError, match=r"data\.encoding"):
        read(content)
    assert_clean(read(content, encoding="cp1252"))


def test_one_date_settles_the_order_of_its_kind_and_no_other(read):
    content = "a,b\n29.01.2024,01/02/2024\n01.03.2024,03/04/2024\n"
    assert read(content, {"a": "date"})["a"].diff().iloc[1].days == 32
    with pytest.raises(DataError, match=r"row 2.*data\.date_order"):
        read(content, {"b": "date"})
    assert list(read(content, {"b": "date"}, date_order="month_first")["b"].dt.month) == [1, 3]


def test_a_column_with_both_date_orders_is_refused(read):
    with pytest.raises(DataError, match="date_order"):
        read("a\n29/01/2024\n01/29/2024\n01/02/2024\n", {"a": "date"})


def test_a_number_with_two_readings_needs_evidence_or_the_setting(read):
    with pytest.raises(DataError, match=r"data\.decimal"):
        read("a;b\n1,234;x\n", {"a": "number"})
    assert read("a;b\n1,234;x\n", {"a": "number"}, decimal="point")["a"].item() == 1234
    assert read("a;b\n1.234;0,5\n", {"a": "number"})["a"].item() == 1234
    assert read("a,b\n1.234,x\n", {"a": "number"})["a"].item() == 1.234


def test_every_bad_cell_is_named_with_its_row(read):
    with pytest.raises(DataError) as caught:
        read("Title\n\nsegment_id,repair_date,length_m\n1,soon,12 m\n\n2,2024-02-30,inf\n")
    assert [problem.row for problem in caught.value.problems] == [4, 4, 6, 6]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("segment_id,repair_date,length_m\n", "no rows"),
        (CLEAN + "8,2024-01-01,1,5\n", "row 5: has 4 cells"),
        (CLEAN + '"8,2024-01-01,1\n9,2024-01-01,1\n', "row 5.*quotes"),
        (CLEAN.replace("length_m", "length_m,Length M"), "more than one column"),
    ],
)
def test_a_broken_table_names_its_cause(read, content, cause):
    with pytest.raises(DataError, match=cause):
        read(content)


def test_itemtest_names_its_columns_with_commas_over_rows_with_semicolons(read):
    content = (
        "// 20/10/2025 14:40:07\n// ReaderName=a, AntennaIDs=3,4\n// Timestamp, EPC, RSSI\n"
        "2025-10-20T14:25:39.2458050-03:00;300833E20000;-54,5\n2025-10-20T17:25:40.2458050Z;000123;-53\n"
    )
    reads = read(content, {"timestamp": "seconds", "epc": "text", "rssi": "number"})
    assert list(reads["epc"]) == ["300833E20000", "000123"] and list(reads["rssi"]) == [-54.5, -53]
    assert reads["timestamp"].diff().iloc[1] == pytest.approx(1)


@pytest.mark.parametrize(
    "cells",
    [
        "0.5 2",
        "45320.5000000000 45320.5000173611",
        "2024-01-01T10:00:00.5+02:00 2024-01-01T08:00:02",
        "1700000000.5 1700000002",
        "1700000000500 1700000002000",
    ],
)
def test_times_may_be_running_seconds_or_unix_times(read, cells):
    assert read("t\n" + cells.replace(" ", "\n"), {"t": "seconds"})["t"].diff().iloc[1] == pytest.approx(1.5)


def test_a_workbook_gives_the_right_sheet_and_every_kind_of_date_cell(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the belt"])
    sheet = book.create_sheet("2008")
    for row in (
        ["Repairs"],
        [],
        ["Segment ID", "Repair date"],
        [7, 39448],
        ["007", dt.date(2008, 1, 2)],
        [8, "2008-01-03"],
    ):
        sheet.append(row)
    book.save(tmp_path / "log.XLSX")
    log = read_table(tmp_path / "log.XLSX", None, KINDS).convert(KINDS)
    assert list(log["segment_id"]) == ["7", "007", "8"] and list(log.index) == [4, 5, 6]
    assert list(log["repair_date"]) == list(pd.date_range("2008-01-01", periods=3))


def test_an_excel_97_workbook_gives_the_clean_result(read):
    table = read_table(Path(__file__).parents[1] / "stored" / "tables" / "log.xls", expected=KINDS)
    pd.testing.assert_frame_equal(table.convert(KINDS).reset_index(drop=True), read(CLEAN).reset_index(drop=True))


@given(st.text('ab1,;."#/ \t\r\n', max_size=40))
def test_any_text_gives_a_table_or_a_clear_error(text):
    Path("any.csv").write_bytes(text.encode())
    with suppress(DataError):
        grid = grids.read_grid(Path("any.csv"), {"a"}, None, None)
        assert all(len(row) == len(grid.header) for row in grid.rows) and len(grid.rows) == len(grid.row_numbers)


def test_a_dataframe_reads_like_a_file():
    frame = pd.DataFrame(
        {
            "Segment Id": ["007", "7", "NA"],
            "repair_date": pd.to_datetime(["2024-01-29", "2024-03-01", "2024-03-02"]),
            "length_m": [1250.5, 80, None],
        }
    )
    assert_clean(read_table(frame, None, KINDS).convert(KINDS))


def test_tables_past_the_limits_are_refused(read, tmp_path, monkeypatch):
    with pytest.raises(DataError, match="limit"):
        read(",".join(f"c{n}" for n in range(6000)) + "\n" + "1," * 5999 + "1\n")
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "stray.xlsx")
    with pytest.raises(DataError, match="stray cell"):
        read_table(tmp_path / "stray.xlsx")
    monkeypatch.setattr(grids, "MAX_ROWS", 1000)
    with pytest.raises(DataError, match="limit"):
        read(CLEAN + "\n" * 1000)
    monkeypatch.setattr(grids, "MAX_MB", 1)
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sheet.xml", bytes(3 * 2**20))
    with pytest.raises(DataError, match="limit"):
        read_table(tmp_path / "big.xlsx")


@given(
    st.dates(dt.date(1950, 1, 1), dt.date(2099, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%d %B %Y", "%b %d, %Y"]),
)
def test_any_date_survives_the_usual_spellings(day, spelling):
    assert parse_date(day.strftime(spelling), "day_first").date() == day


@given(st.integers(-(10**11), 10**11), st.booleans())
def test_any_number_survives_either_convention(cents, european):
    text = f"{cents / 100:,.2f}"
    assert parse_number(text.translate(str.maketrans(",.", ".,")) if european else text, None) == cents / 100


@given(st.text("0123456789-+/.,:e TZjan", max_size=24))
def test_the_cell_parsers_answer_or_raise_value_error(cell):
    for parse in (parse_date, parse_number):
        try:
            value = parse(cell, None)
        except ValueError as error:
            assert str(error).startswith(("is not", "could"))
        else:
            assert value is None or isinstance(value, float | dt.datetime)


def test_a_cell_merged_downward_holds_for_each_row(tmp_path):
    book = openpyxl.Workbook()
    for row in (["segment_id", "length_m"], ["a", 1], [None, 2], ["b", 3]):
        book.active.append(row)
    book.active.merge_cells("A2:A3")
    book.save(tmp_path / "log.xlsx")
    assert list(read_table(tmp_path / "log.xlsx", None, KINDS).convert(KINDS)["segment_id"]) == ["a", "a", "b"]


def test_a_name_typed_in_several_ways_is_one_name(read):
    names = read("m\nSTEEL  cord.\nsteel cord\nsteel cord\nsteel\xa0cord\nO\u0308l\nÖl\n007\n7\n", {"m": "name"})["m"]
    assert list(names) == ["steel cord"] * 4 + ["Öl", "Öl", "007", "7"]
