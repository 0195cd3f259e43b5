"""The tables and figures of the shift report."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any

import cv2
import numpy as np
import pandas as pd

from beltguard.core.progress import duration
from beltguard.core.results import Gallery, Picture, Section
from beltguard.monitor.store import Store
from beltguard.report import figures
from beltguard.vision import drawing

_MOST_PICTURES = 24
_DEFECT_COLUMNS = [
    "source", "defect", "label", "status", "along_m", "across_m", "length_mm", "width_mm", "growth_mm", "growth_mm_day",
    "passes", "first_seen", "last_seen",
]  # fmt: skip
_STATUS_COLOURS = {"present": figures.RED, "noted": figures.BLUE, "false": figures.GREY, "gone": figures.GREEN}


def sections(
    store: Store, sources: pd.DataFrame, incidents: pd.DataFrame, defects: Sequence[Mapping[str, Any]]
) -> list[Section]:
    if not len(sources):
        return []
    alarms, faults = incidents[incidents["is_alarm"]], incidents[~incidents["is_alarm"]]
    pictured = alarms[alarms["has_snapshot"] > 0].sort_values("is_false", kind="stable").head(_MOST_PICTURES)
    pictures = [
        _picture(store, one["id"], f"{one['source']}, {_time(one['raised_at'])}: {one['message']}")
        for one in pictured.to_dict("records")
    ]
    rate = "False alarms a day counts those that were marked false, over the time in which the source could see."
    return [
        Section("Sources", [_source_table(sources), rate, _timeline(sources, incidents)]),
        Section("Alarms", [_brief(alarms), Gallery([one for one in pictures if one])] if len(alarms) else []),
        *(_belt(name, list(own)) for name, own in groupby(defects, lambda defect: defect["source"])),
        Section("Faults and warnings", [_brief(faults)] if len(faults) else []),
    ]


def _belt(source: str, defects: Sequence[Mapping[str, Any]]) -> Section:
    ranking = "As they stand now, ranked by size and growth. Along counts from the splice, if the model finds one."
    table = defect_table(defects).drop(columns="source")
    for name in ("first_seen", "last_seen"):
        table[name] = table[name].str[:-3]
    table = table.assign(**{name: table[name].map("{:.2f}".format) for name in ("along_m", "across_m")})
    table.columns = [name.replace("_mm_day", ", mm a day").replace("_m", ", m").replace("_", " ") for name in table]
    return Section(f"Defects of {source}", [ranking, table, _belt_map(source, defects)])


def _brief(incidents: pd.DataFrame) -> pd.DataFrame:
    table = readable(incidents)
    pairs = zip(table.pop("subject"), table["message"], strict=True)
    told = [message if subject in message else f"{subject}: {message}" for subject, message in pairs]
    return table.assign(message=told).rename(columns={"lasted_s": "lasted, s"})


def readable(incidents: pd.DataFrame) -> pd.DataFrame:
    ended, acknowledged = incidents["ended_at"], incidents["acknowledged_at"]
    return incidents[["source", "kind", "subject", "message"]].assign(
        raised=incidents["raised_at"].map(_time),
        lasted_s=(ended - incidents["raised_at"]).round().astype("Int64"),
        outcome=np.select([ended.isna(), incidents["cleared"] > 0], ["open", "cleared"], "not cleared"),
        answer=np.select([incidents["is_false"], acknowledged.notna()], ["marked false", "acknowledged"], ""),
    )


def defect_table(defects: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame(defects, columns=_DEFECT_COLUMNS).astype({"growth_mm": "Int64", "growth_mm_day": "Int64"})
    times = {name: table[name].map(_time) for name in ("first_seen", "last_seen")}
    return table.assign(**times).round({"along_m": 2, "across_m": 2})


def _time(unix_time: float) -> str:
    return "" if pd.isna(unix_time) else f"{datetime.fromtimestamp(unix_time):%Y-%m-%d %H:%M:%S}"


def _source_table(sources: pd.DataFrame) -> pd.DataFrame:
    counts = sources[["alarms", "marked_false", "judged", "dropped"]].round().astype(int)
    return pd.DataFrame(
        {
            "source": sources.index,
            "from": sources["first"].map(_time),
            "to": sources["last"].map(_time),
            "watched": sources["watched_s"].map(duration),
            "blind": sources["blind_s"].map(duration),
            "not running": sources["not_running_s"].map(duration),
            "alarms": counts["alarms"],
            "marked false": counts["marked_false"],
            "false alarms a day": sources["false_a_day"].map(lambda rate: "" if pd.isna(rate) else f"{rate:,.1f}"),
            "judged": counts["judged"],
            "dropped": counts["dropped"],
        }
    )


def _timeline(sources: pd.DataFrame, incidents: pd.DataFrame) -> Picture:
    """Each source from its own start, since recordings need not share a clock."""
    firsts = sources["first"].fillna(incidents.groupby("source")["raised_at"].min())
    lengths_s = (sources["last"] - firsts).fillna(0)
    unit, name = next(
        (one for one in ((3600, "hours"), (60, "minutes")) if lengths_s.max() > 3 * one[0]), (1, "seconds")
    )
    least_s = lengths_s.max() / 300
    caption = "Red: alarms. Grey: marked false. Orange, in the lower half: faults and warnings."
    with figures.plot(caption, (9.5, 0.9 + 0.4 * len(sources))) as drawn:
        for row, source in enumerate(sources.index):
            drawn.axes.broken_barh([(0, lengths_s[source] / unit)], (row - 0.35, 0.7), color="#e7eaee")
            own = incidents[incidents["source"] == source]
            starts_s = (own["raised_at"] - firsts[source]).clip(lower=0)
            ends_s = (own["ended_at"] - firsts[source]).fillna(lengths_s[source]).clip(upper=lengths_s[source])
            bars = np.column_stack([starts_s, np.maximum(ends_s - starts_s, least_s)]) / unit
            alarm, false = own["is_alarm"].to_numpy(), own["is_false"].to_numpy()
            drawn.axes.broken_barh(bars[alarm & false], (row - 0.35, 0.7), color=figures.GREY)
            drawn.axes.broken_barh(bars[alarm & ~false], (row - 0.35, 0.7), color=figures.RED)
            drawn.axes.broken_barh(bars[~alarm], (row, 0.35), color=figures.ORANGE)
        drawn.axes.set_yticks(range(len(sources)), [source[:30] for source in sources.index])
        drawn.axes.set(xlabel=f"{name} from the start", ylim=(len(sources) - 0.5, -0.5))
    return drawn.picture


def _belt_map(source: str, defects: Sequence[Mapping[str, Any]]) -> Picture:
    caption = f"{source}, laid out flat. Red: present. Blue: noted. Grey: marked false. Green: gone."
    with figures.plot(caption, (9.5, 2.2)) as drawn:
        for defect in defects:
            along_m, across_m, half_m = defect["along_m"], defect["across_m"], defect["length_mm"] / 2000
            colour = _STATUS_COLOURS[defect["status"]]
            drawn.axes.plot([along_m - half_m, along_m + half_m], [across_m] * 2, color=colour, linewidth=3)
            drawn.axes.plot(along_m, across_m, "o", color=colour, markersize=5)
            drawn.axes.annotate(defect["defect"], (along_m, across_m), (0, 6), textcoords="offset points", ha="center")
        drawn.axes.set(xlim=(0, defects[0]["loop_m"]), ylim=(defects[0]["picture_m"], 0))
        drawn.axes.set(xlabel="along the belt, m", ylabel="across the picture, m")
    return drawn.picture


def _picture(store: Store, incident: int, caption: str) -> Picture | None:
    snapshot = store.snapshot(incident)  # a running watch may just have made room
    return snapshot and drawing.picture(
        cv2.imdecode(np.frombuffer(snapshot.marked, np.uint8), cv2.IMREAD_COLOR_RGB), caption
    )
