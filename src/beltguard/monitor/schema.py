"""The event database's tables, and their versions. Times are Unix seconds."""

import sqlite3

APPLICATION_ID = int.from_bytes(b"BELT")

# Step n takes a database from version n to n + 1. A released step never changes.
_STEPS = [
    """
    CREATE TABLE incidents (
        id INTEGER PRIMARY KEY,
        source TEXT NOT NULL,
        kind TEXT NOT NULL,
        subject TEXT NOT NULL,
        raised_at REAL NOT NULL,
        details TEXT NOT NULL,
        ended_at REAL,
        cleared INTEGER NOT NULL DEFAULT 0,
        acknowledged_at REAL,
        is_false INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX incidents_by_end ON incidents (ended_at);
    CREATE TABLE events (id INTEGER PRIMARY KEY, incident INTEGER NOT NULL REFERENCES incidents, body TEXT NOT NULL);
    CREATE TABLE deliveries (output TEXT PRIMARY KEY, last_event INTEGER NOT NULL);
    CREATE TABLE snapshots (
        incident INTEGER PRIMARY KEY REFERENCES incidents,
        size INTEGER NOT NULL,
        marked BLOB NOT NULL,
        original BLOB NOT NULL
    );
    CREATE TABLE periods (
        source TEXT NOT NULL,
        start REAL NOT NULL,
        end REAL NOT NULL,
        blind_s REAL NOT NULL,
        frames INTEGER NOT NULL,
        dropped INTEGER NOT NULL,
        PRIMARY KEY (source, start)
    );
    CREATE TABLE defects (
        source TEXT NOT NULL, number INTEGER NOT NULL, facts TEXT NOT NULL, PRIMARY KEY (source, number)
    );
    CREATE TABLE bookmarks (source TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (source, name));
    """,
]
VERSION = len(_STEPS)


def prepare(db: sqlite3.Connection, create: bool) -> None:
    """Bring a database to this version, each step whole or not at all. Another program's file is left alone."""
    application, version = (db.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
    empty = not version and not db.execute("SELECT 1 FROM sqlite_master").fetchone()
    if application != APPLICATION_ID and not (create and empty):
        raise sqlite3.DatabaseError("`beltguard watch` did not write it")
    if version > VERSION:
        raise sqlite3.DatabaseError(f"its format is {version}, and this beltguard reads up to {VERSION}; upgrade")
    if create:
        db.execute("PRAGMA journal_mode = WAL")  # a report can then read while `watch` writes
    db.execute("PRAGMA synchronous = FULL")
    for reached, step in enumerate(_STEPS[version:], version + 1):
        marks = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {reached};"
        db.executescript(f"BEGIN; {step} {marks} COMMIT;")
