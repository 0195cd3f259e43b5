"""What all box detectors share when they are fitted: held-back scenes, thresholds and the naive baseline."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core import splits
from beltguard.core.contract import Fitted, Training
from beltguard.core.errors import DataError, Problem, summarise
from beltguard.core.progress import say, track
from beltguard.tear import thresholds
from beltguard.tear.boxes import Boxes, iou
from beltguard.tear.config import TearConfig
from beltguard.tear.data import TearData
from beltguard.tear.detector import Detector
from beltguard.vision.blank import is_blank
from beltguard.vision.catalogue import catalogue
from beltguard.vision.frames import media_files, read_samples

MAX_HELD_BACK = 300
MAX_HEALTHY = 2000
_USUAL_BOXES = 5
_GLANCE_SIDE = 128

Windows = Callable[[Sequence[int]], np.ndarray]
"""`Detector.windows`."""


def fit_detector(
    data: TearData,
    config: TearConfig,
    training: Training,
    learn: Callable[[TearData, Any, Training], Fitted],
    detector: Callable[[Fitted, Any], Detector],
) -> Fitted:
    """Hold back some scenes, `learn` from the others, and set the thresholds.

    The labels of the detector's boxes are positions in `data.classes`, unless `learn` gives `facts["classes"]`.
    """
    healthy = healthy_frames(config)
    kept, held = hold_back(data, config)
    return calibrated(learn(kept, config, training), detector, data, held, healthy, config)


def hold_back(data: TearData, config: TearConfig) -> tuple[TearData, TearData]:
    """The scenes to learn from, and those that set thresholds. Every class keeps most of its boxes to learn from."""
    counts = np.array([np.bincount(boxes.labels, minlength=len(data.classes)) for boxes in data.boxes])
    if not counts.any():
        raise DataError(Problem("has no boxes to learn from: every training label is empty.", str(config.data.path)))
    held = np.zeros(len(data), bool)
    if config.held_back:
        held = splits.hold_out(data.groups, min(config.held_back, MAX_HELD_BACK / len(data)), config.seed)
    for group in pd.unique(data.groups[held]):
        own = data.groups == group
        if (counts[own].any(axis=0) & (counts[held].sum(axis=0) > counts.sum(axis=0) / 2)).any():
            held &= ~own
    return data.take(~held), data.take(held)


def healthy_frames(config: TearConfig) -> pd.DataFrame | None:
    """The catalogue of `data.healthy`, thinned evenly to `MAX_HEALTHY` frames."""
    if config.data.healthy is None:
        return None
    return footage(config.data.healthy, config, MAX_HEALTHY)


def footage(path: Path, config: TearConfig, limit: int) -> pd.DataFrame:
    """The catalogue of unlabelled pictures or video, thinned evenly to `limit` frames, less the blank ones.

    Blank frames are never judged, so counting them as free of findings would loosen a false-alarm budget.
    """
    if not path.exists():
        raise DataError(Problem("no such file or folder.", str(path)))
    settings = config.data.model_copy(update={"path": path, "groups": None})
    found = catalogue(pd.DataFrame({"path": _thinned(media_files(path), limit)}), settings, frames_a_second=5)
    if found.problems:
        say(summarise(found.problems))
    frames = found.samples.iloc[_thinned(list(range(len(found.samples))), limit)]
    read = track(read_samples(frames, config.data.levels, _GLANCE_SIDE), "Reading footage", len(frames))
    shown = np.array([not is_blank(frame.rgb) for frame in read])
    if not shown.any():
        raise DataError(Problem("has only blank frames. Record the belt with its light on.", str(path)))
    if not shown.all():
        say(f"{path}: {(~shown).sum():,} blank frames are left out.")
    return frames[shown]


def window_count(frames: pd.DataFrame, windows: Windows) -> int:
    """How many windows a detector looks at in a catalogue's frames, which is what its time depends on."""
    return sum(
        count * len(windows(size))
        for size, count in Counter(zip(frames["width"], frames["height"], strict=True)).items()
    )


def affordable(frames: pd.DataFrame, windows: Windows, most_windows: int, least_frames: int) -> list[int]:
    """The positions of as many frames, evenly spread, as have `most_windows` between them."""
    fitting = len(frames) * most_windows // max(window_count(frames, windows), 1)
    return _thinned(list(range(len(frames))), max(fitting, least_frames))


def calibrated(
    fitted: Fitted,
    detector: Callable[[Fitted, Any], Detector],
    data: TearData,
    held: TearData,
    healthy: pd.DataFrame | None,
    config: TearConfig,
    on_healthy: Callable[[Fitted, Any], Detector] | None = None,
) -> Fitted:
    """`fitted` with its classes, thresholds and baseline. `on_healthy` replaces `detector` for that footage."""
    classes = fitted.facts.get("classes", data.classes)
    fitted = replace(fitted, facts=fitted.facts | {"classes": classes})
    running = detector(fitted, config)
    found = list(track(running.find_samples(held.samples), "Setting thresholds", len(held)))
    values, bases = thresholds.from_held_back(found, held.boxes_as(classes)[0], held.groups, len(classes))
    usual = usual_boxes(Boxes.joined(data.boxes), len(data))
    facts = {
        "thresholds": values,
        "threshold_bases": bases,
        "usual_boxes": [
            [data.classes[label], score, *xyxy]
            for label, score, xyxy in zip(usual.labels, usual.scores.tolist(), usual.xyxy.tolist(), strict=True)
        ],
    }
    arrays = {}
    if healthy is not None:
        running = on_healthy(fitted, config) if on_healthy else running
        checked = track(running.find_samples(healthy), "Checking healthy footage", len(healthy))
        arrays["healthy_excess"] = np.array([thresholds.excess(boxes, np.array(values)) for boxes in checked])
    return replace(fitted, facts=fitted.facts | facts, arrays=fitted.arrays | arrays)


def usual_boxes(boxes: Boxes, pictures: int) -> Boxes:
    """The naive baseline: for each class, the few fixed boxes that hit most training boxes, scored by how often."""
    chosen = []
    for label in np.unique(boxes.labels):
        every = boxes.xyxy[boxes.labels == label]
        own = np.array(_thinned(list(every), 1000))
        hits = iou(own, own) >= 0.5
        for _ in range(_USUAL_BOXES):
            if (best := hits[at := hits.sum(axis=1).argmax()]).any():
                chosen.append(Boxes.of(own[at], [label], [min(1, best.mean() * len(every) / pictures)]))
                hits = hits & ~best
    return Boxes.joined(chosen)


def _thinned(items: list[Any], limit: int) -> list[Any]:
    return items if len(items) <= limit else [items[at * len(items) // limit] for at in range(limit)]
