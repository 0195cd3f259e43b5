"""The event database. Every change is on disk before anyone hears of it."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from beltguard.core.errors import BeltguardError
from beltguard.core.table_output import plain
from beltguard.monitor import schema

Event = dict[str, Any]
Record = dict[str, Any]


class StoreError(BeltguardError):
    """The database cannot be opened, read or written."""


class Snapshot(NamedTuple):
    """Two JPEGs of one frame."""

    marked: bytes
    original: bytes


def stamp(unix_time: float) -> str:
    """ISO 8601 in local time, with its offset from UTC."""
    return datetime.fromtimestamp(unix_time).astimezone().isoformat(timespec="milliseconds")


class Store:
    """One connection, shared by all threads."""

    def __init__(self, path: Path, snapshots_mb: float = 0, create: bool = False) -> None:
        self.path, self._cap = path, snapshots_mb * 2**20
        self._lock = threading.RLock()
        self._news = threading.Condition(self._lock)
        if not create and not path.is_file():
            raise StoreError(f"{path}: no such file.")
        try:
            self._db = sqlite3.connect(path, timeout=30, check_same_thread=False)
            self._db.row_factory = sqlite3.Row
            try:
                schema.prepare(self._db, create)
            except sqlite3.Error:
                self._db.close()
                raise
        except sqlite3.Error as error:
            raise StoreError(f"{path} cannot be opened as an event database: {error}.") from error
        self.dismissed = {
            row["id"] for row in self.query("SELECT id FROM incidents WHERE ended_at IS NULL AND is_false")
        }
        """The open incidents that were marked false."""

    def close(self) -> None:
        with self._lock:
            self._db.close()

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                yield self._db
        except sqlite3.Error as error:
            raise StoreError(f"The event database {self.path} failed: {error}.") from error

    def query(self, sql: str, *values: Any) -> list[Record]:
        with self._transaction() as db:
            return [dict(row) for row in db.execute(sql, values)]

    def raise_incident(
        self, source: str, kind: str, subject: str, at: float, details: Mapping[str, Any], snapshot: Snapshot | None
    ) -> int:
        with self._transaction() as db:
            row = source, kind, subject, at, json.dumps(_plain(details))
            sql = "INSERT INTO incidents (source, kind, subject, raised_at, details) VALUES (?, ?, ?, ?, ?)"
            incident = db.execute(sql, row).lastrowid or 0
            if snapshot and (size := sum(map(len, snapshot))) <= self._cap:
                self._make_room(size)
                db.execute("INSERT INTO snapshots VALUES (?, ?, ?, ?)", (incident, size, *snapshot))
            self._announce(incident, "raised", at, details)
        return incident

    def end_incident(self, incident: int, at: float, details: Mapping[str, Any] | None) -> None:
        """Clear an incident. With no `details` it only ends, with no event, as when its recording does."""
        with self._transaction() as db:
            sql = "UPDATE incidents SET ended_at = max(?, raised_at), cleared = ? WHERE id = ? AND ended_at IS NULL"
            if db.execute(sql, (at, details is not None, incident)).rowcount and details is not None:
                self._announce(incident, "cleared", at, details)

    def acknowledge(self, incident: int, false: bool = False) -> bool:
        """Note that someone has seen an incident, and perhaps found it false. Gives whether it exists."""
        with self._transaction() as db:
            now = time.time()
            sql = """UPDATE incidents SET acknowledged_at = coalesce(acknowledged_at, ?), is_false = ?
                     WHERE id = ? AND (acknowledged_at IS NULL OR is_false < ?)"""
            if db.execute(sql, (now, false, incident, false)).rowcount:
                self._announce(incident, "acknowledged", now, {"false_alarm": false})
                self.dismissed |= {incident} if false else set()
            return db.execute("SELECT 1 FROM incidents WHERE id = ?", (incident,)).fetchone() is not None

    def rename(self, incident: int, subject: str) -> None:
        self.query("UPDATE incidents SET subject = ? WHERE id = ?", subject, incident)

    def incidents(self, condition: str, *values: Any) -> list[Record]:
        sql = f"""SELECT *, EXISTS (SELECT 1 FROM snapshots WHERE incident = id) AS has_snapshot
                  FROM incidents WHERE {condition}"""
        return [row | {"details": json.loads(row["details"])} for row in self.query(sql, *values)]

    def snapshot(self, incident: int) -> Snapshot | None:
        rows = self.query("SELECT marked, original FROM snapshots WHERE incident = ?", incident)
        return Snapshot(**rows[0]) if rows else None

    def enrol(self, output: str) -> None:
        """Give a new output the events from now on. One that is known keeps its backlog."""
        self.query("INSERT OR IGNORE INTO deliveries SELECT ?, coalesce(max(id), 0) FROM events", output)

    def undelivered(self, output: str, wait_s: float = 0) -> list[Event]:
        """The next events that `output` has not had. If there are none, wait a while for one."""
        sql = """SELECT id, body FROM events WHERE id > (SELECT last_event FROM deliveries WHERE output = ?)
                 ORDER BY id LIMIT 100"""
        with self._news:
            rows = self._news.wait_for(lambda: self.query(sql, output), wait_s)
        return [json.loads(row["body"]) | {"id": row["id"]} for row in rows]

    def delivered(self, output: str, event: Event) -> None:
        self.query("UPDATE deliveries SET last_event = ? WHERE output = ?", event["id"], output)

    def add_period(self, source: str, start: float, end: float, blind_s: float, frames: int, dropped: int) -> None:
        """Record a stretch of watching, or extend the one that has this start."""
        self.query("REPLACE INTO periods VALUES (?, ?, ?, ?, ?, ?)", source, start, end, blind_s, frames, dropped)

    def save_defects(self, source: str, defects: Iterable[Record]) -> None:
        with self._transaction() as db:
            rows = [(source, defect["number"], json.dumps(defect)) for defect in defects]
            db.executemany("REPLACE INTO defects VALUES (?, ?, ?)", rows)

    def defects(self, source: str) -> list[Record]:
        rows = self.query("SELECT facts FROM defects WHERE source = ? ORDER BY number", source)
        return [json.loads(row["facts"]) for row in rows]

    def bookmarks(self, source: str) -> dict[str, Any]:
        """What a source noted, such as the files that it has done."""
        rows = self.query("SELECT name, value FROM bookmarks WHERE source = ?", source)
        return {row["name"]: json.loads(row["value"]) for row in rows}

    def bookmark(self, source: str, values: Mapping[str, Any]) -> None:
        """Set bookmarks. None removes one."""
        with self._transaction() as db:
            for name, value in values.items():
                if value is None:
                    db.execute("DELETE FROM bookmarks WHERE source = ? AND name = ?", (source, name))
                else:
                    db.execute("REPLACE INTO bookmarks VALUES (?, ?, ?)", (source, name, json.dumps(value)))

    def _announce(self, incident: int, what: str, at: float, details: Mapping[str, Any]) -> None:
        row = self._db.execute("SELECT source, kind, subject FROM incidents WHERE id = ?", (incident,)).fetchone()
        event = {"time": stamp(at), "source": row["source"], "kind": row["kind"], "event": what, "incident": incident}
        body = json.dumps(_plain(event | {"subject": row["subject"]} | dict(details)))
        self._db.execute("INSERT INTO events (incident, body) VALUES (?, ?)", (incident, body))
        self._news.notify_all()

    def _make_room(self, size: int) -> None:
        excess = self._db.execute("SELECT total(size) FROM snapshots").fetchone()[0] + size - self._cap
        if excess <= 0:
            return
        sql = "SELECT incident, size FROM snapshots JOIN incidents ON id = incident ORDER BY is_false, incident"
        for incident, freed in self._db.execute(sql).fetchall():
            self._db.execute("DELETE FROM snapshots WHERE incident = ?", (incident,))
            if (excess := excess - freed) <= 0:
                break


def _plain(details: Mapping[str, Any]) -> dict[str, Any]:
    """JSON values without the empty ones, and without digits that mean nothing."""
    values = {name: plain(value) for name, value in details.items()}
    return {name: round(v, 4) if isinstance(v, float) else v for name, v in values.items() if v not in (None, "")}
