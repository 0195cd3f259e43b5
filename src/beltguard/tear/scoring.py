"""Scores of a box detector: average precision, and the pictures that an inspector would be sent to."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core import metrics
from beltguard.core.names import fold
from beltguard.core.progress import track
from beltguard.core.results import Score, Scorecard, Section
from beltguard.report import figures
from beltguard.tear import thresholds
from beltguard.tear.average_precision import OVERLAPS, RECALLS, Matches, coco_precision
from beltguard.tear.boxes import Boxes, match, nms
from beltguard.tear.data import TearData
from beltguard.tear.detector import CORNERS, Detector
from beltguard.tear.galleries import mistakes

FEW_SCENES = 5
_BASELINE = "always answering the commonest training boxes"


def judge(detector: Detector, data: TearData) -> pd.DataFrame:
    """A row for each hit, false find and miss at the thresholds, and one for each picture with none of them."""
    started = time.perf_counter()
    found = list(track(detector.find_samples(data.samples), "Scoring", len(data)))
    seconds = (time.perf_counter() - started) / len(data)
    truths, names = data.boxes_as(detector.classes)
    labels = {fold(name): at for at, name in enumerate(names)}
    usual = [box for box in detector.fitted.facts["usual_boxes"] if fold(box[0]) in labels]
    naive = Boxes.of([box[2:] for box in usual], [labels[fold(box[0])] for box in usual], [box[1] for box in usual])
    rows = []
    for sample, boxes, truth in zip(data.samples.itertuples(), found, truths, strict=True):
        reported = detector.reported(boxes)
        hidden = {"_sample": sample.Index, "_found": boxes, "_reported": reported, "_naive": naive, "_s": seconds}
        shared = {"source": str(sample.path), "frame": sample.frame, "group": sample.group} | hidden
        rows += [shared | row for row in _outcomes(reported, truth, names, (sample.width, sample.height))]
    leading = ["source", "frame", "outcome", "label", "score", *CORNERS, "group"]
    return pd.DataFrame(rows, columns=[*leading, "_sample", "_found", "_reported", "_naive", "_s"])


def score(outcomes: pd.DataFrame, data: TearData, detector: Detector) -> Scorecard:
    pictures = outcomes.drop_duplicates("_sample").set_index("_sample").loc[data.samples.index]
    found, reported, naive = (pictures[name].tolist() for name in ("_found", "_reported", "_naive"))
    truth, names = data.boxes_as(detector.classes)
    inspection = _inspection(reported, truth, data.groups)
    card = Scorecard(
        remarks=[*_remarks(detector, inspection, names), *detector.fitted.facts.get("remarks", [])],
        details={"frames_per_second": 1 / pictures["_s"].mean()} | detector.fitted.facts.get("details", {}),
    )
    galleries = mistakes(data, reported, truth, names, detector)
    if not any(len(boxes) for boxes in truth):
        return Scorecard(inspection, galleries) + card

    precision = coco_precision(found, truth, len(names))
    table = _by_class(precision, reported, truth, names, data.groups, detector)
    overall, each = _precision_scores(precision, found, naive, truth, names, data.groups)
    curves = {
        f"{names[at]} ({table['AP50'][at]:.2f})": (RECALLS, precision[0, :, at])
        for at in table.nlargest(len(figures.COLOURS), "boxes").query("boxes > 0").index
    }
    blocks: list[Any] = [
        table,
        "Precision and recall are at the threshold. A hit has the right class and an IoU of at least 0.5.",
        figures.lines("Precision against recall at IoU 0.5, with each class's AP50.", "recall", "precision", curves),
    ]
    if rare := table.query(f"0 < scenes < {FEW_SCENES}")["class"].tolist():
        blocks.insert(2, f"Seen in fewer than {FEW_SCENES} scenes, so scored very roughly: {', '.join(rare)}.")
    details = {"classes": table.rename(columns={"AP50": "ap50", "AP50-95": "ap50_95"}).to_dict("records")}
    return Scorecard([*overall, *each, *inspection], [Section("By class", blocks), *galleries], details=details) + card


def _outcomes(found: Boxes, truth: Boxes, names: Sequence[str], size: tuple[int, int]) -> Iterator[dict[str, Any]]:
    hits = match(found, truth)
    missed = replace(truth, scores=np.full(len(truth), np.nan)).take(~np.isin(np.arange(len(truth)), hits))
    boxes, words = Boxes.joined([found, missed]), [*np.where(hits >= 0, "hit", "false find"), *["miss"] * len(missed)]
    for word, label, value, xyxy in zip(words, boxes.labels, boxes.scores, boxes.pixels(size).round(1), strict=True):
        yield {"outcome": str(word), "label": names[label], "score": value} | dict(zip(CORNERS, xyxy, strict=True))
    if not words:
        yield {"outcome": "clean"}


def _precision_scores(
    precision: np.ndarray,
    found: list[Boxes],
    naive: list[Boxes],
    truth: list[Boxes],
    names: list[str],
    groups: np.ndarray,
) -> tuple[list[Score], list[Score]]:
    """The scores over all classes, and each class's. Values are the COCO evaluator's; `Matches` gives the intervals."""

    def estimate(name: str, title: str, value: Any, pair: Sequence[Matches], **which: Any) -> Score:
        ours, theirs = (partial(matches.ap, **which) for matches in pair)
        return replace(
            metrics.estimate(name, title, ours, theirs, _BASELINE, groups, resamples=300), value=float(value)
        )

    named = [Matches(boxes, truth, len(names)) for boxes in (found, naive)]
    any_truth = [boxes.merged_classes() for boxes in truth]
    any_found, any_naive = ([nms(boxes.merged_classes()) for boxes in each] for each in (found, naive))
    unnamed = [Matches(boxes, any_truth, 1, OVERLAPS[:1]) for boxes in (any_found, any_naive)]
    overall = [
        estimate("ap50", "Mean AP50", np.nanmean(precision[0]), named),
        estimate("ap50_95", "Mean AP50-95", np.nanmean(precision), named, overlaps=len(OVERLAPS)),
        estimate("ap50_any", "AP50 of any damage", coco_precision(any_found, any_truth, 1)[0].mean(), unnamed),
    ]
    each: list[Score] = []
    for at, name in enumerate(names):
        if not np.isnan(value := precision[0, :, at].mean()):
            key = "ap50_" + re.sub(r"\W+", "_", name.casefold())
            key += f"_{at}" if any(key == one.name for one in (*overall, *each)) else ""
            each.append(estimate(key, f"AP50 of {name}", value, named, label=at))
    return overall, each


def _inspection(reported: list[Boxes], truth: list[Boxes], groups: np.ndarray) -> list[Score]:
    flagged, damaged = (np.array([len(boxes) > 0 for boxes in each]) for each in (reported, truth))
    questions = (
        ("damaged_caught", "Share of damaged pictures caught", damaged, True),
        ("clean_flagged", "Share of clean pictures flagged", ~damaged, False),
    )
    # With one kind of picture only, flagging as many at random would be the model itself.
    mixed = damaged.any() and not damaged.all()
    chance = metrics.mean_of(flagged) if mixed else 0.5
    words = "flagging as many pictures at random" if mixed else "tossing a coin"
    return [
        metrics.estimate(name, title, metrics.mean_of(np.where(among, flagged, np.nan)), chance, words, groups, higher)
        for name, title, among, higher in questions
        if among.any()
    ]


def _by_class(
    precision: np.ndarray,
    reported: list[Boxes],
    truth: list[Boxes],
    names: list[str],
    groups: np.ndarray,
    detector: Detector,
) -> pd.DataFrame:
    def count(labels: np.ndarray) -> np.ndarray:
        return np.bincount(labels, minlength=len(names))

    said = Boxes.joined(reported).labels
    hits = count(said[np.concatenate([match(*pair) >= 0 for pair in zip(reported, truth, strict=True)])])
    wanted = pd.DataFrame([count(boxes.labels) for boxes in truth])
    bases = ["min_score"] * len(detector.classes)
    if detector.config.min_score is None:
        bases = detector.fitted.facts["threshold_bases"]
    return pd.DataFrame(
        {
            "class": names,
            "boxes": wanted.sum(),
            "scenes": (wanted.groupby(groups).sum() > 0).sum(),
            "AP50": precision[0].mean(axis=0),
            "AP50-95": precision.mean(axis=(0, 1)),
            "threshold": pd.Series(detector.thresholds),
            "basis": pd.Series(bases).reindex(range(len(names)), fill_value="not trained"),
            "precision": pd.Series(hits) / count(said),
            "recall": hits / wanted.sum(),
        }
    )


def _remarks(detector: Detector, inspection: list[Score], names: list[str]) -> Iterator[str]:
    shares = {one.name: f"{one.value:.0%}" for one in inspection}
    parts = [
        f"{shares[name]} of the {kind} pictures"
        for name, kind in (("damaged_caught", "damaged"), ("clean_flagged", "clean"))
        if name in shares
    ]
    yield f"At its thresholds it flags {' and '.join(parts)}."
    if untrained := names[len(detector.classes) :]:
        yield f"The model does not know these classes, so it misses them: {', '.join(untrained)}."
    if detector.config.min_score is not None:
        return
    if "uncalibrated" in detector.fitted.facts["threshold_bases"]:
        yield "The thresholds are uncalibrated: the held-back scenes had too few boxes, or too few were found."
    if budget := thresholds.budget(detector.fitted, detector.config):
        yield budget.note
        if (detector.thresholds > 1).any():
            yield "That budget leaves some classes no reachable threshold. Check data.healthy for damage."
    else:
        yield "No false-alarm budget is set; give healthy footage of the site as data.healthy."
