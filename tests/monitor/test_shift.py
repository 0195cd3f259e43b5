import re
from contextlib import closing
from datetime import datetime

import numpy as np
import pandas as pd
import pytest

from beltguard.monitor.attendance import Attendance
from beltguard.monitor.store import Snapshot, Store
from beltguard.vision.images import decode, encode
from tests.monitor.loop_belt import Mark, run

SIX = datetime(2025, 3, 1, 6).timestamp()
NAME = "=cmd|<b>../chute"


@pytest.fixture(autouse=True)
def shift(tmp_path):
    """Eight hours of a chute: blind in the third, not running in the fifth, with three alarms, two false."""
    red = encode(np.full((30, 40, 3), (255, 0, 0), np.uint8))
    with closing(Store(tmp_path / "events.db", 1, create=True)) as store:
        store.query("PRAGMA synchronous = OFF")
        attendance = Attendance(store, NAME)
        for second in (second for second in range(0, 8 * 3600 + 1, 10) if not 4 * 3600 < second < 5 * 3600):
            attendance.add(SIX + second, 2 * 3600 < second <= 3 * 3600, 1, 0, 30)
        attendance.save()
        for hour, kind in (0.5, "blockage"), (2, "frozen"), (6, "blockage"), (7, "blockage"):
            incident = store.raise_incident(NAME, kind, "", SIX + 3600 * hour, {"message": "<i>"}, Snapshot(red, red))
            store.end_incident(incident, SIX + 3600 * hour + 90, {})
        store.acknowledge(1, false=True)
        store.acknowledge(3, false=True)


def source_row(path):
    return re.findall(r"<td[^>]*>(.*?)</td>", path.read_text())[3:9]


def test_alarms_time_blind_and_false_alarms_a_day(cli, tmp_path):
    said = cli("report", "events.db").stdout
    assert said.startswith("3 alarms, 2 marked false. Not acknowledged: 1.") and "2.0 h, or 25.0%" in said
    report = tmp_path / "runs/shift/report.html"
    assert source_row(report) == ["7.0 h", "60 min", "60 min", "3", "2", "8.0"]  # two in the six hours that it saw
    assert "<b>" not in report.read_text() and "<i>" not in report.read_text()
    assert set(pd.read_csv("runs/shift/incidents.csv")["source"]) == {f"'{NAME}"}


def test_a_part_of_the_shift(cli, tmp_path):
    assert cli("report", "events.db", "--since", "1 March 2025 08:30", "--hours", 4, "--out", "part").exit_code == 0
    assert source_row(tmp_path / "part/report.html") == ["3.0 h", "30 min", "60 min", "1", "1", "9.6"]
    assert "Nothing was watched" in cli("report", "events.db", "--until", "2024-01-01").stdout


def test_frames_marked_false_are_exported_inside_their_folder(cli, tmp_path):
    for _ in range(2):
        assert "Frames marked false: 2" in cli("report", "events.db", "--false-frames", "next").stdout
    first, _ = sorted(tmp_path.glob("next/*/*.jpg"))
    assert decode(first).pixels[0, 0].tolist() == pytest.approx([255, 0, 0], abs=3)


def test_defects_are_ranked_by_size_and_growth(cli, tmp_path):
    with closing(Store(tmp_path / "events.db", create=True)) as store:
        run(store, [Mark(5, length_m=0.2), Mark(10, 0.2, 0.6), Mark(20, 1, 0.3, growth_m=0.05)], laps=6, loop_m=25)
    assert "3 defects" in cli("report", "events.db").stdout
    assert pd.read_csv("runs/shift/defects.csv")["defect"].tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [(["none.db"], 1, "no such file"), (["events.db", "--since", "01/02/2025"], 2, "like '2025-03-01 06:00'")],
)
def test_errors(cli, tmp_path, arguments, status, words):
    result = cli("report", *arguments)
    assert result.exit_code == status and words in result.stderr
    assert not (tmp_path / "none.db").exists()
