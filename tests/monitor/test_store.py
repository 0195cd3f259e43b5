import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import beltguard
from beltguard.monitor import schema
from beltguard.monitor.belt.listing import listing
from beltguard.monitor.store import Snapshot, Store, StoreError
from tests.monitor.parts import told, until, watching


def test_snapshots_stay_under_the_cap_and_false_ones_go_last(tmp_path):
    with closing(Store(tmp_path / "events.db", snapshots_mb=1, create=True)) as store:
        for at in range(40):
            store.raise_incident("belt", "tear", "", 1.75e9 + at, {}, Snapshot(bytes(100_000), bytes(200_000)))
            store.acknowledge(2, false=True)
        assert [one["id"] for one in store.incidents("has_snapshot")] == [2, 39, 40]
        assert len(store.incidents("1")) == 40
    assert (tmp_path / "events.db").stat().st_size < 1.2 * 2**20


def test_a_kill_in_the_middle_of_writing_loses_nothing_that_was_announced(tmp_path):
    code = """if True:
        from pathlib import Path
        from beltguard.monitor.store import Snapshot, Store
        store = Store(Path("events.db"), 5, create=True)
        while True:
            print(store.raise_incident("belt", "tear", "", 1.75e9, {}, Snapshot(bytes(99_999), b"")), flush=True)
    """
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as writer:
        announced = [writer.stdout.readline() for _ in range(80)]
        writer.kill()
        announced += writer.stdout.readlines()
    with closing(Store(tmp_path / "events.db")) as store:
        assert store.query("PRAGMA integrity_check") == [{"integrity_check": "ok"}]
        assert len(store.query("SELECT id FROM events")) == len(store.incidents("1")) >= len(announced)


def test_files_that_are_not_ours_or_are_newer_are_refused_and_left_as_they_are(tmp_path):
    (tmp_path / "text.db").write_text("not a database, though long enough to hold a header " * 9)
    with closing(sqlite3.connect("other.db")) as db:
        db.execute("CREATE TABLE ore (grade)")
    with closing(Store(tmp_path / "newer.db", create=True)) as store:
        store.query(f"PRAGMA user_version = {schema.VERSION + 1}")
    for name, words in ("text.db", "not a database"), ("other.db", "did not write"), ("newer.db", "upgrade"):
        before = (tmp_path / name).read_bytes()
        with pytest.raises(StoreError, match=words):
            Store(tmp_path / name, create=True)
        assert (tmp_path / name).read_bytes() == before


def test_a_second_watch_on_one_database_is_refused(drift_model):
    site = {"sources": {"belt": {"input": "nowhere", "model": drift_model, "offline_s": 0.5}}, "page": False}
    with watching(site) as events:
        until(lambda: events)
        with pytest.raises(beltguard.BeltguardError, match="Another `watch`"):
            next(beltguard.watch(site))
    assert told(events) == ["offline raised"] and "does not exist" in events[0]["message"]


def test_a_database_of_format_1_opens_whole(cli, tmp_path):
    shutil.copy(Path(__file__).parents[1] / "stored/v1/events.db", tmp_path)
    assert cli("report", "events.db", "--out", "shift", "--false-frames", "false").exit_code == 0
    incidents = pd.read_csv("shift/incidents.csv", keep_default_na=False)
    assert incidents[["source", "kind", "outcome", "answer"]].to_numpy().tolist() == [
        ["belt", "tear", "open", ""],
        ["belt", "tear", "open", "acknowledged"],
        ["chute", "blockage", "cleared", "marked false"],
        ["chute", "frozen", "cleared", ""],
    ]
    assert len(list(tmp_path.glob("false/chute/*.jpg"))) == 1
    with closing(Store(tmp_path / "events.db")) as store:
        assert [(one["label"], round(one["along_m"]), one["passes"]) for one in listing(store, "belt")] == [
            ("tear", 65, 3), ("tear", 25, 3), ("splice", 0, 3),
        ]  # fmt: skip
        assert len(store.undelivered("mqtt")) == 8
