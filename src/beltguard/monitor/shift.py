"""`report`: what a stretch of watching found, and how much of it was blind."""

import math
import re
from contextlib import closing
from datetime import datetime
from pathlib import Path
from typing import Any

import pandas as pd

from beltguard.core.alarms import DAY_S
from beltguard.core.dates import parse_date
from beltguard.core.errors import UsageError
from beltguard.core.files import check_output, is_simulated, replacing
from beltguard.core.progress import duration
from beltguard.core.table_output import write_table
from beltguard.monitor import shift_sections
from beltguard.monitor.belt.listing import listing
from beltguard.monitor.journal import is_alarm
from beltguard.monitor.store import Store
from beltguard.report import page
from beltguard.report.verdict import Verdict
from beltguard.workflow.run import REPORT, results_folder, staging

INCIDENTS, DEFECTS = "incidents.csv", "defects.csv"
FILES = REPORT, INCIDENTS, DEFECTS
_MUCH_BLINDNESS = 0.05


def report(
    database: Path,
    out: Path | None = None,
    since: str | None = None,
    until: str | None = None,
    hours: float | None = None,
    false_frames: Path | None = None,
    overwrite: bool = False,
) -> str:
    """Write the report, with its incidents and defects as tables, and give a few lines about it."""
    first, last = _span(since, until, hours)
    with closing(Store(database)) as store, results_folder(out, "shift", FILES, overwrite) as folder:
        sources = _sources(store, first, last)
        condition = "raised_at <= ? AND coalesce(ended_at, 9e99) >= ? ORDER BY raised_at, id"
        incidents = _incident_table(store.incidents(condition, last, first), first)
        sources = _with_counts(sources, incidents)
        defects: list[dict[str, Any]] = [
            {"source": name} | dict(row) for name in _belts(store) for row in listing(store, name)
        ]
        defects = [
            row
            for row in defects
            if row["first_seen"] <= last and (row["status"] != "gone" or row["last_seen"] >= first)
        ]
        verdict = _verdict(sources, incidents, defects, is_simulated(database))
        lines = [verdict.text]
        if false_frames:
            lines.append(f"Frames marked false: {_export(store, incidents, false_frames)} in {false_frames}")
        with staging(folder) as scratch:
            page.write(
                scratch / REPORT, "Shift report", verdict, shift_sections.sections(store, sources, incidents, defects)
            )
            write_table(scratch / INCIDENTS, shift_sections.readable(incidents))
            write_table(scratch / DEFECTS, shift_sections.defect_table(defects))
    return "\n".join([*lines, f"Report: {folder / REPORT}"])


def _span(since: str | None, until: str | None, hours: float | None) -> tuple[float, float]:
    def unix(option: str, text: str) -> float:
        try:
            if moment := parse_date(text.strip()):
                return moment.timestamp()
        except ValueError:
            pass
        raise UsageError(f"{option}: write '{text}' like '2025-03-01 06:00'.")

    first, last = unix("--since", since) if since else -math.inf, unix("--until", until) if until else math.inf
    if hours and since and until:
        raise UsageError("Give at most two of --since, --until and --hours.")
    if hours and since:
        last = first + 3600 * hours
    elif hours:
        last = last if until else datetime.now().timestamp()
        first = last - 3600 * hours
    if first >= last:
        raise UsageError("--since must come before --until.")
    return first, last


def _sources(store: Store, first: float, last: float) -> pd.DataFrame:
    """Seconds for each source. A period that the shift cuts counts in proportion."""
    sql = """SELECT source, min(start) AS first, max(end) AS last,
                    total(share * (end - start)) AS watched_s, total(share * blind_s) AS blind_s,
                    total(share * frames) AS judged, total(share * dropped) AS dropped
             FROM (SELECT *, CASE WHEN end > start THEN max(0, min(end, ?2) - max(start, ?1)) / (end - start)
                                  ELSE start BETWEEN ?1 AND ?2 END AS share FROM periods)
             GROUP BY source ORDER BY source"""
    columns = ["source", "first", "last", "watched_s", "blind_s", "judged", "dropped"]
    table = pd.DataFrame(store.query(sql, first, last), columns=columns).set_index("source").astype(float)
    # Where the user names no start or end, each source's own counts: recordings have clocks of their own.
    table = table.assign(**{"first": first} if first > -math.inf else {})
    table = table.assign(**{"last": min(last, datetime.now().timestamp())} if last < math.inf else {})
    table["not_running_s"] = (table["last"] - table["first"] - table["watched_s"]).clip(lower=0)
    return table[(table["watched_s"] > 0) | (table["not_running_s"] > 0) | (table["judged"] > 0)]


def _incident_table(incidents: list[dict[str, Any]], first: float) -> pd.DataFrame:
    columns = ["id", "source", "kind", "subject", "raised_at", "ended_at", "cleared", "acknowledged_at", "is_false"]
    # A recording that is watched twice gives each incident twice. The copy that someone answered counts.
    answered_last = sorted(incidents, key=lambda one: (one["is_false"], one["acknowledged_at"] is not None))
    once = {(one["source"], one["kind"], one["subject"], one["raised_at"]): one["id"] for one in answered_last}
    kept = set(once.values())
    incidents = [one for one in incidents if one["id"] in kept]
    table = pd.DataFrame(incidents, columns=[*columns, "has_snapshot"])
    return table.astype({"raised_at": float, "ended_at": float, "acknowledged_at": float, "is_false": bool}).assign(
        message=[one["details"].get("message", "") for one in incidents],
        is_alarm=pd.array([is_alarm(one["kind"]) for one in incidents], bool),
        is_new=lambda known: known["raised_at"] >= first,
    )


def _with_counts(sources: pd.DataFrame, incidents: pd.DataFrame) -> pd.DataFrame:
    sources = sources.reindex(sorted({*sources.index, *incidents["source"]}))
    alarms = incidents[incidents["is_alarm"] & incidents["is_new"]].groupby("source")["is_false"]
    sources = sources.assign(alarms=alarms.size(), marked_false=alarms.sum())
    sources = sources.fillna(dict.fromkeys(sources.columns.difference(["first", "last"]), 0))
    sources["blind_s"] = sources["blind_s"].clip(upper=sources["watched_s"])
    seeing_s = (sources["watched_s"] - sources["blind_s"]).where(lambda seconds: seconds > 0)
    return sources.assign(false_a_day=sources["marked_false"] * DAY_S / seeing_s)


def _belts(store: Store) -> list[str]:
    return [row["source"] for row in store.query("SELECT DISTINCT source FROM defects ORDER BY source")]


def _verdict(sources: pd.DataFrame, incidents: pd.DataFrame, defects: list[dict[str, Any]], simulated: bool) -> Verdict:
    if not sources["watched_s"].sum() and not len(incidents):
        return Verdict("unsure", "Nothing was watched in this time.", [])
    alarms = incidents[incidents["is_alarm"]]
    raised, false = int(sources["alarms"].sum()), int(sources["marked_false"].sum())
    unseen_s = sources["blind_s"] + sources["not_running_s"]
    shares = (unseen_s / (sources["watched_s"] + sources["not_running_s"])).fillna(1)
    headline = f"{_count(raised, 'alarm').capitalize()}{f', {false} marked false' if false else ''}."
    sentences = []
    if still := int((alarms["ended_at"].isna() & ~alarms["is_false"]).sum()):
        sentences.append(f"Still open: {still}.")
    if unanswered := int(alarms["acknowledged_at"].isna().sum()):
        sentences.append(f"Not acknowledged: {unanswered}.")
    if unseen_s.max() >= 1:
        worst = shares.idxmax()
        sentences.append(
            f"{worst} was blind the most: {duration(unseen_s[worst])}, or {shares[worst]:.1%} of its time."
        )
    else:
        sentences.append("No source was blind." if sources["watched_s"].all() else "A source gave nothing to judge.")
    if present := [row for row in defects if row["status"] == "present"]:
        sentences.append(f"The register holds {_count(len(present), 'defect')}.")
    if simulated:
        sentences.append("The plant is simulated.")
    tone: Any = "bad" if (~alarms["is_false"]).any() else "unsure" if shares.max() > _MUCH_BLINDNESS else "good"
    return Verdict(tone, headline, sentences)


def _count(number: int, noun: str) -> str:
    return f"{number or 'no'} {noun}{'' if number == 1 else 's'}"


def _export(store: Store, incidents: pd.DataFrame, folder: Path) -> int:
    """Write the unmarked frames of false alarms, in a folder for each source. Exporting again changes nothing."""
    exported = 0
    for one in incidents[incidents["is_false"] & incidents["is_alarm"]].to_dict("records"):
        if snapshot := store.snapshot(one["id"]):
            name = f"{datetime.fromtimestamp(one['raised_at']):%Y-%m-%d_%H-%M-%S}_{one['id']}.jpg"
            path = folder / re.sub(r"[^\w-]", "_", one["source"])[:60] / name
            if not (path.is_file() and path.read_bytes() == snapshot.original):
                check_output(path)
                with replacing(path) as draft:
                    draft.write_bytes(snapshot.original)
            exported += 1
    return exported
