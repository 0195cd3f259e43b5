"""Judging labelled footage, and its scores."""

import math
import time
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
from scipy.special import gammaincinv

from beltguard.blockage import sections
from beltguard.blockage.data import GOOD
from beltguard.blockage.fitting import recordings
from beltguard.blockage.holdback import spread
from beltguard.blockage.predictor import BOX, AlarmPredictor
from beltguard.blockage.stress import STRESSES
from beltguard.core import metrics
from beltguard.core.alarms import DAY_S, threshold_for_rate
from beltguard.core.contract import Row
from beltguard.core.dataset import Dataset
from beltguard.core.errors import DataError, Problem
from beltguard.core.progress import duration, track
from beltguard.core.results import Score, Scorecard
from beltguard.core.runtime import batched
from beltguard.vision.images import decode

STRESSED_FRAMES = 30
"""How many normal frames, and how many others, are scored again under each stress."""
PEAK_TOLERANCE = 0.03
"""How far from a mask a peak may lie, as a share of the frame's long side: about half a cell of the heat map."""
_MOST_STALLED = 0.5
_CONTRAST = "grey-level contrast"
_COLUMNS = ["source", "frame", "time_s", "kind", "score", "threshold", "flagged", "alarm", *BOX, "motion", "on_object"]


def judge(predictor: AlarmPredictor, data: Dataset) -> pd.DataFrame:
    """Each recording goes through a stream, as in `predict`, at the catalogue's one frame a second."""
    samples = data.samples.assign(recording=recordings(data.samples), stressed=False)
    for side in (samples.index[samples["kind"] == GOOD], samples.index[samples["kind"] != GOOD]):
        samples.loc[side[spread(len(side), STRESSED_FRAMES)], "stressed"] = True
    naive_threshold = threshold_for_rate(predictor.fitted.arrays["normal/contrast"], predictor.config.false_alarm_rate)
    frames = track(predictor.read_samples(samples), "Scoring", len(samples))
    pairs = zip(samples.reset_index(names="sample").to_dict("records"), frames, strict=True)
    outcomes = []
    for _, recording in groupby(pairs, lambda pair: pair[0]["recording"]):
        stream = predictor.stream()
        for batch in batched(recording, predictor.batch):
            started = time.perf_counter()
            rows = stream.push([frame for _, frame in batch])
            seconds = (time.perf_counter() - started) / len(batch)
            for (sample, frame), row in zip(batch, rows, strict=True):
                row |= {f"_{name}": sample[name] for name in ("sample", "group", "recording")}
                row |= {"kind": sample["kind"], "flagged": row.get("_flagged", row.get("alarm", False))}
                row |= {"_seconds": seconds, "_naive": row["_contrast"] > naive_threshold.value}
                if isinstance(sample["mask"], Path) and "peak_x" in row:
                    row |= _on_object(sample["mask"], row, frame.size, data.problems)
                if sample["stressed"]:
                    findings = predictor.examine([stress(frame.rgb) for stress in STRESSES.values()])
                    row |= {f"_{name}": found.score for name, found in zip(STRESSES, findings, strict=True)}
                outcomes.append({"status": "ok", "reason": ""} | row)
    table = pd.DataFrame(outcomes).astype({"time_s": float})
    return table.reindex(columns=[*_COLUMNS, "status", "reason", *(name for name in table if name[0] == "_")])


def _on_object(path: Path, row: Row, size: tuple[int, int], problems: list[Problem]) -> Row:
    """Whether the peak is on the mask, and the chance that a random point is."""
    try:
        pixels = decode(path).pixels
    except DataError as error:
        problems += error.problems
        return {}
    grey = pixels.max(axis=2) if pixels.ndim == 3 else pixels
    if not grey.any():
        return {}
    distance = cv2.distanceTransform((grey <= grey.max() / 2).astype(np.uint8), cv2.DIST_L2, 3)
    near = distance <= PEAK_TOLERANCE * max(grey.shape)
    y, x = (min(at * side // whole, side - 1) for at, side, whole in
            zip((row["peak_y"], row["peak_x"]), grey.shape, size[::-1], strict=True))  # fmt: skip
    return {"on_object": float(near[y, x]), "_by_chance": near.mean()}


def score(outcomes: pd.DataFrame, data: Dataset, predictor: AlarmPredictor) -> Scorecard:
    """A frame that could not be judged counts as a miss if it is anomalous, and is left out if it is normal."""
    blind = outcomes["status"] != "ok"
    judged = outcomes[~blind | (outcomes["kind"] != GOOD)].reset_index(drop=True)
    remarks = _remarks(judged, predictor)
    if blind.any():
        remarks.append(f"{blind.sum():,} frames were blank and could not be judged.")
    if judged.empty:
        return Scorecard(remarks=remarks)
    kinds, stress = sections.by_kind(judged), sections.under_stress(judged)
    details: dict[str, Any] = {
        "frames_per_second": 1 / outcomes["_seconds"].mean(),
        "threshold": predictor.threshold.value,
        "calibrated": (predictor.video_threshold if judged["time_s"].notna().any() else predictor.threshold).calibrated,
        "kinds": kinds.to_dict("records"),
        "stress": stress.to_dict("records"),
        "confusion": sections.confusion(judged),
    }
    scores, all_normal = _scores(judged, predictor), bool((judged["kind"] == GOOD).all())
    if all_normal and (video := judged["time_s"].notna()).mean() > 0.5:
        scores.insert(0, _alarms_a_day(judged[video], predictor.config.false_alarms_per_day))
    return Scorecard(scores, sections.report(judged, kinds, stress, data, predictor), remarks, details, all_normal)


def _alarms_a_day(normal_video: pd.DataFrame, budget: float) -> Score:
    """Alarms are few, so the interval is the exact one for a Poisson count. Each frame stands for a second."""
    raised, days = sections.alarms_raised(normal_video), len(normal_video) / DAY_S
    low, high = np.nan_to_num(gammaincinv([raised, raised + 1], [0.025, 0.975])) / days
    beats: Any = "clearly" if high < budget else "within noise" if raised / days < budget else "no"
    title = "The number of false alarms a day"
    return Score(
        "false_alarms_per_day", title, raised / days, float(low), float(high), budget, "the budget", False, beats
    )


def _scores(outcomes: pd.DataFrame, predictor: AlarmPredictor) -> list[Score]:
    groups, anomalous = outcomes["_group"].to_numpy(), (outcomes["kind"] != GOOD).to_numpy()
    flagged, naive = (outcomes[name].to_numpy(float) for name in ("flagged", "_naive"))

    def area(column: str) -> metrics.Statistic:
        values = outcomes[column].to_numpy(float)
        return lambda rows: metrics.auroc(anomalous[rows], values[rows])

    def among(values: np.ndarray, counted: np.ndarray) -> metrics.Statistic:
        return metrics.mean_of(np.where(counted, values, math.nan))

    wanted: list[tuple[str, str, metrics.Statistic, metrics.Statistic | float, str]] = []
    if mixed := anomalous.any() and not anomalous.all():
        wanted.append(("auroc", "AUROC", area("score"), area("_contrast"), _CONTRAST))
    if anomalous.any():
        recalls = among(flagged, anomalous), among(naive, anomalous)
        wanted.append(("recall", "The share of anomalous frames flagged", *recalls, _CONTRAST))
    if not anomalous.all():
        false = among(flagged, ~anomalous), predictor.config.false_alarm_rate
        wanted.append(("false_alarm_rate", "The share of normal frames flagged", *false, "the budget"))
    if mixed:
        right = metrics.mean_of(flagged == anomalous), metrics.mean_of(~anomalous)
        wanted.append(("accuracy", "Accuracy", *right, "never flagging"))
    if outcomes["on_object"].notna().any():
        located = (metrics.mean_of(outcomes[name].to_numpy(float)) for name in ("on_object", "_by_chance"))
        wanted.append(("peak_on_object", "Peak on the object", next(located), next(located), "a random point"))
    return [metrics.estimate(*one, groups, higher_is_better=one[0] != "false_alarm_rate") for one in wanted]


def _remarks(outcomes: pd.DataFrame, predictor: AlarmPredictor) -> list[str]:
    good, video = outcomes["kind"] == GOOD, outcomes["time_s"].notna()
    remarks = []
    if good.all():
        remarks.append("There were no anomalies to test on, so detection is not measured; add some as test/<kind>.")
    elif good.any():
        caught, false = outcomes["flagged"][~good].mean(), outcomes["flagged"][good].mean()
        remarks.append(f"It flags {caught:.0%} of the anomalous frames and {false:.1%} of the normal ones.")
    if (good & video).any():
        raised = sections.alarms_raised(outcomes[good & video])
        remarks.append(f"{duration((good & video).sum())} of normal video raised {raised} alarm{'s' * (raised != 1)}.")
    if not video.all():
        remarks.append(predictor.threshold.note)
    if video.any():
        remarks.append(predictor.video_threshold.note)
        if predictor.config.motion and not predictor.uses_motion:
            remarks.append("The motion cue is off: the training footage had no video of material moving in the region.")
        elif predictor.uses_motion and predictor.stall_threshold > _MOST_STALLED:
            remarks.append(
                f"The motion cue needs {min(predictor.stall_threshold, 1):.0%} of the flow to stand still, because"
                " material often does in the normal footage. Draw `region` around where it should always move."
            )
    return remarks
