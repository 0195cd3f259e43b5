"""From any method's score and heat map to rows: thresholds, the box, the motion cue and persistence."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import cv2
import numpy as np

from beltguard.blockage import motion
from beltguard.blockage.threads import map_frames
from beltguard.blockage.thresholds import capped_threshold, robust_threshold
from beltguard.blockage.view import View
from beltguard.core.alarms import Persistence, Threshold, threshold_for_day, threshold_for_rate
from beltguard.core.contract import Fitted, Row, Stream
from beltguard.vision import drawing
from beltguard.vision.blank import BLANK
from beltguard.vision.frames import Frame
from beltguard.vision.predictor import FramePredictor

BOX = ("x1", "y1", "x2", "y2")
RULES = 2
"""Which rules for the threshold and for a blank picture a model was made under. A file without this fact has 1."""
_LEAST_CONTRAST = 1.5  # what is blank under rules 1
_FINE = 4  # a heat map is enlarged this many times before it is outlined


class Detector(Protocol):
    """What a method supplies."""

    parallel: bool
    """Whether frames are best examined side by side, one on each core, rather than each on all cores."""

    def __call__(self, pixels: np.ndarray) -> tuple[float, np.ndarray]:
        """A view's score, and a map of it in the same units."""


@dataclass(frozen=True)
class Finding:
    score: float
    heat: np.ndarray
    contrast: float
    blank: bool


def examine(detector: Detector, view: View, pictures: Sequence[np.ndarray]) -> list[Finding]:
    def one(rgb: np.ndarray) -> Finding:
        cut = view.cut(rgb)
        return Finding(*detector(view.finish(cut)), view.contrast(cut), view.is_blank(cut))

    return map_frames(one, pictures, detector.parallel and len(pictures) > 1)


class AlarmPredictor(FramePredictor):
    """The thresholds are worked out from the stored scores of held-back footage, so a budget can change later."""

    columns = ("source", "frame", "score", "threshold", "alarm", *BOX, "peak_x", "peak_y", "time_s", "motion")
    batch = 32
    stills_stand_alone = True

    def __init__(self, fitted: Fitted, config: Any, detector: Detector) -> None:
        super().__init__(fitted, config)
        self.detector, self.view = detector, View.from_facts(fitted.facts["view"])
        self.min_side = self.view.min_side
        self.uses_motion = config.motion and "motion/change" in fitted.arrays
        normal = fitted.arrays["normal/score"]
        self.usual = float(np.median(normal))
        self._first_rules = "rules" not in fitted.facts
        rule = capped_threshold if self._first_rules else robust_threshold
        self.threshold = rule(normal, config.stray_share, config.false_alarm_rate)

    @cached_property
    def video_threshold(self) -> Threshold:
        found = self._for_day("score", self.config.false_alarms_per_day)
        if found is None:
            lack = "no stretch of held-back normal video outlasts the persistence rule"
            note = f"The threshold for video is uncalibrated: {lack}. The one for stills is used."
            return Threshold(self.threshold.value, False, note)
        # A few minutes of video say little about a day, so an extrapolation never goes below the level for stills.
        floor = threshold_for_rate(self.fitted.arrays["normal/score"], self.config.false_alarm_rate).value
        return found if found.calibrated else replace(found, value=max(found.value, floor))

    @cached_property
    def stall_threshold(self) -> float:
        """The share of the flow that must stand still. It adds at most a tenth to the budget."""
        found = self._for_day("stalled", self.config.false_alarms_per_day / 10)
        return max(motion.LEAST_STALLED, found.value if found else 0)

    def _for_day(self, name: str, per_day: float) -> Threshold | None:
        arrays, config = self.fitted.arrays, self.config
        starts = np.flatnonzero(np.diff(arrays["normal/recording"])) + 1
        pieces = zip(np.split(arrays["normal/time_s"], starts), np.split(arrays[f"normal/{name}"], starts), strict=True)
        recordings = [(times, values) for times, values in pieces if times[-1] - times[0] > config.persistence_s]
        return threshold_for_day(recordings, per_day, config.persistence_s) if recordings else None

    def examine(self, pictures: Sequence[np.ndarray]) -> list[Finding]:
        return examine(self.detector, self.view, pictures)

    def predict(self, items: Sequence[Frame]) -> list[Row]:
        findings = self.examine([frame.rgb for frame in items])
        return [self._row(frame, finding) for frame, finding in zip(items, findings, strict=True)]

    def stream(self) -> Stream:
        return _AlarmStream(self)

    def _row(self, frame: Frame, finding: Finding) -> Row:
        threshold = (self.threshold if frame.time_s is None else self.video_threshold).value
        row = {"source": frame.source, "frame": frame.index, "score": finding.score, "threshold": threshold}
        row |= {"time_s": frame.time_s, "_heat": finding.heat, "_contrast": finding.contrast}
        if finding.contrast < _LEAST_CONTRAST if self._first_rules else finding.blank:
            return row | {"status": "unknown", "reason": BLANK}
        left, top, right, bottom = self.view.region.bounds(frame.size)
        heat = cv2.resize(finding.heat, None, fx=_FINE, fy=_FINE, interpolation=cv2.INTER_CUBIC)
        across, down = (right - left) / heat.shape[1], (bottom - top) / heat.shape[0]
        _, highest, _, (x, y) = cv2.minMaxLoc(heat)
        flagged = finding.score > threshold
        row |= {"alarm": flagged, "peak_x": round(left + (x + 0.5) * across), "peak_y": round(top + (y + 0.5) * down)}
        if flagged:
            hot = (heat >= min(highest, (highest + self.usual) / 2)).astype(np.uint8)
            row |= _box(cv2.floodFill(hot, None, (x, y), 2, flags=8)[3], across, down, left, top)
        return row

    def draw(self, rgb: np.ndarray, rows: Sequence[Row]) -> np.ndarray:
        for row in rows:
            if row.get("status") == "unknown":
                return drawing.caption(rgb, "unknown")
            span = max(row["_heat"].max(), row["threshold"]) - self.usual
            inside = self.view.region.crop(rgb)
            inside[:] = drawing.heat(inside.copy(), (row["_heat"] - self.usual) / max(span, 1e-9))
            if self.config.region:
                self.view.region.draw(rgb)
            colour = drawing.RED if row["alarm"] else drawing.AMBER if "x1" in row else drawing.GREEN
            if "x1" in row:
                drawing.box(rgb, [row[name] for name in BOX], colour)
            words = ["ALARM" if row["alarm"] else "", f"{row['score']:.3g}", row.get("motion", "")]
            drawing.caption(rgb, " ".join(filter(None, words)), colour)
        return rgb


def _box(xywh: Sequence[int], across: float, down: float, left: int = 0, top: int = 0) -> Row:
    x, y, width, height = xywh
    corners = left + x * across, top + y * down, left + (x + width) * across, top + (y + height) * down
    return dict(zip(BOX, map(round, corners), strict=True))


class _AlarmStream(Stream):
    """Frames with a time get the motion cue, and their alarm must persist. Stills stand alone."""

    predictor: AlarmPredictor

    def __init__(self, predictor: AlarmPredictor) -> None:
        super().__init__(predictor)
        self._rules = [Persistence(predictor.config.persistence_s) for _cue in ("looks", "motion")]
        self._meter = motion.Meter(predictor.fitted.arrays) if predictor.uses_motion else None

    def push(self, items: Sequence[Frame]) -> list[Row]:
        rows = self.predictor.predict(items)
        for frame, row in zip(items, rows, strict=True):
            if frame.time_s is not None and "alarm" in row:
                flags = row["alarm"], self._stalled(frame, frame.time_s, row)
                raised = [rule.update(frame.time_s, flag) for rule, flag in zip(self._rules, flags, strict=True)]
                row |= {"alarm": any(raised), "_flagged": any(flags)}
        return rows

    def _stalled(self, frame: Frame, time_s: float, row: Row) -> bool:
        """Whether material has stalled. The motion columns are added to `row`."""
        reading = self._meter.read(time_s, frame.rgb) if self._meter else None
        if reading is None:
            return False
        stalled = reading.share > self.predictor.stall_threshold
        row["motion"] = "stalled" if stalled else "flowing" if reading.fed else "idle"
        if stalled and "x1" not in row:
            width, height = (side / motion.CELLS for side in frame.size)
            row |= _box(cv2.boundingRect(reading.stalled.astype(np.uint8)), width, height)
        return stalled
