"""The tables and pictures of the blockage report."""

import heapq
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beltguard.blockage.data import GOOD
from beltguard.blockage.fitting import STRANGEST_SHOWN
from beltguard.blockage.holdback import spread
from beltguard.blockage.predictor import AlarmPredictor
from beltguard.blockage.stress import STRESSES
from beltguard.core.dataset import Dataset
from beltguard.core.metrics import auroc
from beltguard.core.results import Block, Gallery, Picture, Scorecard, Section
from beltguard.report import figures
from beltguard.vision import drawing
from beltguard.vision.frames import Frame

_PICTURES, _TIMELINES = 8, 6


def report(
    outcomes: pd.DataFrame, kinds: pd.DataFrame, stress: pd.DataFrame, data: Dataset, predictor: AlarmPredictor
) -> list[Section]:
    names = ["normal", "anomalous"]
    matrix = figures.confusion("Frames by truth and answer.", confusion(outcomes), names, names)
    how = "The same few frames are scored again after each change. If normal ones get flagged, train on such footage."
    return [
        Section("By kind", [kinds, _distributions(outcomes), matrix]),
        Section("Timeline", list(_timelines(outcomes))),
        *_galleries(outcomes, data, predictor),
        Section("Under dust, dimming, blur and a shifted camera", [stress, how]),
    ]


def by_kind(outcomes: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for kind, own in outcomes.groupby("kind"):
        against = outcomes[outcomes["kind"].isin([GOOD, kind])]
        area = auroc((against["kind"] != GOOD).to_numpy(), against["score"].to_numpy())
        row = {"kind": kind, "frames": len(own), "auroc": area, "flagged": own["flagged"].mean()}
        rows.append(row | {"peak on object": own["on_object"].mean()})
    return pd.DataFrame(sorted(rows, key=lambda row: row["kind"] != GOOD)).dropna(axis=1, how="all")


def confusion(outcomes: pd.DataFrame) -> np.ndarray:
    cells = 2 * (outcomes["kind"] != GOOD).to_numpy(int) + outcomes["flagged"].to_numpy(int)
    return np.bincount(cells, minlength=4).reshape(2, 2)


def under_stress(outcomes: pd.DataFrame) -> pd.DataFrame:
    tried = outcomes.dropna(subset=[f"_{name}" for name in STRESSES])
    anomalous = tried["kind"] != GOOD
    rows = []
    for name, column in {"unchanged": "score", **{name: f"_{name}" for name in STRESSES}}.items():
        flagged = tried[column] > tried["threshold"]
        row = {"change": name, "frames": len(tried), "auroc": auroc(anomalous.to_numpy(), tried[column].to_numpy())}
        rows.append(
            row | {"normal flagged": flagged[~anomalous].mean(), "anomalous flagged": flagged[anomalous].mean()}
        )
    return pd.DataFrame(rows).dropna(axis=1, how="all")


def alarms_raised(outcomes: pd.DataFrame) -> int:
    alarm = outcomes["alarm"].eq(True)
    return int((alarm & ~alarm.groupby(outcomes["_recording"]).shift(fill_value=False)).sum())


def _distributions(outcomes: pd.DataFrame) -> Picture:
    kinds = sorted(set(outcomes["kind"]), key=lambda kind: (kind != GOOD, kind))
    caption = "Each frame's score. Dashed lines are the thresholds; stills and video each have their own."
    with figures.plot(caption, (6.0, min(9.0, max(2.2, 1.2 + 0.45 * len(kinds))))) as drawn:
        for at, kind in enumerate(kinds):
            scores = outcomes["score"][outcomes["kind"] == kind]
            heights = at + np.random.default_rng(0).uniform(-0.3, 0.3, len(scores))
            drawn.axes.scatter(scores, heights, 8, figures.BLUE if kind == GOOD else figures.ORANGE, alpha=0.6, lw=0)
        for threshold in outcomes["threshold"].unique():
            drawn.axes.axvline(threshold, color=figures.RED, linestyle="--", linewidth=1)
        drawn.axes.set_yticks(range(len(kinds)), kinds)
        drawn.axes.set(xlabel="score", ylim=(len(kinds) - 0.5, -0.5))
    return drawn.picture


def _timelines(outcomes: pd.DataFrame) -> Iterator[Picture]:
    videos = outcomes.dropna(subset="time_s")
    wrong = (videos["flagged"] != (videos["kind"] != GOOD)).groupby(videos["source"], sort=False).sum()
    for source in wrong.nlargest(_TIMELINES).index:
        own = videos[videos["source"] == source].sort_values("time_s")
        caption = f"{Path(source).name} ({own['kind'].iloc[0]}). Red: the alarm stands. Orange ticks: stalled material."
        with figures.plot(caption, (5.2, 2.2)) as drawn:
            axes = drawn.axes
            for _, piece in own.groupby((own["time_s"].diff() > 2 * own["time_s"].diff().median()).cumsum()):
                axes.plot(piece["time_s"], piece["score"], color=figures.BLUE, linewidth=1)
                axes.plot(piece["time_s"], piece["threshold"], color=figures.RED, linestyle="--", linewidth=1)
                alarm, whole = piece["alarm"].eq(True), axes.get_xaxis_transform()
                axes.fill_between(piece["time_s"], 0, 1, alarm, color=figures.RED, alpha=0.15, lw=0, transform=whole)
            stalled = own["time_s"][own["motion"] == "stalled"]
            axes.plot(stalled, np.full(len(stalled), 0.03), "|", color=figures.ORANGE, transform=whole)
            axes.set(xlabel="seconds", ylabel="score")
        yield drawn.picture


def _galleries(outcomes: pd.DataFrame, data: Dataset, predictor: AlarmPredictor) -> Iterator[Section]:
    ranked = outcomes.sort_values("score", ascending=False)
    good, flagged = ranked["kind"] == GOOD, ranked["flagged"]
    hits = ranked[~good & flagged].sort_values("kind", kind="stable")
    for title, chosen in (
        ("Hits", hits.iloc[spread(len(hits), _PICTURES)]),
        ("Misses", ranked[~good & ~flagged][::-1]),
        ("False alarms", ranked[good & flagged]),
    ):
        rows = [_present(row) for row in chosen.head(_PICTURES).to_dict("records")]
        frames = predictor.read_samples(data.samples.loc[[row["_sample"] for row in rows]])
        pictures = [_picture(predictor, frame, row, row["kind"]) for frame, row in zip(frames, rows, strict=True)]
        yield Section(title, [Gallery(pictures)] if pictures else [])


def _present(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if not (isinstance(value, float) and math.isnan(value))}


def _picture(predictor: AlarmPredictor, frame: Frame, row: dict[str, Any], note: str) -> Picture:
    when = "" if frame.time_s is None else f" at {frame.time_s:.0f} s"
    return drawing.picture(predictor.annotated(frame, [row]), f"{Path(frame.source).name}{when}: {note}")


def strangest(data: Dataset, predictor: AlarmPredictor, fit: Callable[[Any], Any]) -> Scorecard:
    """The training frames that look least normal, for the user to check."""
    facts = predictor.fitted.facts
    samples = data.samples[data.samples["key"].isin(facts["strangest"])].drop_duplicates("key")
    if samples.empty:
        added = f"{facts['marked']:,} frames have been added as normal; the thresholds are those of the earlier model."
        return Scorecard(remarks=[added])
    scored = ((frame, predictor.predict([frame])[0]) for frame in predictor.read_samples(samples))
    shown = heapq.nlargest(STRANGEST_SHOWN, scored, key=lambda pair: pair[1]["score"])
    counts = facts["frames"]
    blocks: list[Block] = [
        f"The model learnt from {counts['learnt']:,} normal frames, and {counts['held_back']:,} later ones set the"
        f" threshold; {counts['strays']:,} of those were set aside as too strange. If a frame below shows a"
        " fault, take it out of the training footage. If it shows a rare but normal state, record more of that.",
        Gallery([_picture(predictor, frame, row, f"score {row['score']:.3g}") for frame, row in shown]),
    ]
    return Scorecard(sections=[Section("The strangest training frames", blocks)], details={"frames": counts})
