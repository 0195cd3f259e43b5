"""A blocked chute, a dirty roller and a drifting belt."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from beltguard.core.contract import Predictor, Row
from beltguard.core.errors import UsageError
from beltguard.monitor.health import Glance
from beltguard.monitor.rules.base import Lasting, columns
from beltguard.monitor.sources.base import Tick
from beltguard.workflow.model import Model

_RELEASE = 0.75  # of the way from a chute's usual score to its threshold
_SMOOTH_S = 2.5
_STILL_LIKELY = 0.3  # a roller's chance of being dirty


class Chute(Lasting):
    def prepare(self, model: Model) -> Predictor:
        wait_s = self.settings.persistence_s  # the threshold for a day's budget depends on it
        predictor = model.predictor(self.settings.settings | ({} if wait_s is None else {"persistence_s": wait_s}))
        self._normal = np.sort(predictor.fitted.arrays["normal/score"])
        self._recent: list[tuple[float, float]] = []
        return predictor

    def judge(self, tick: Tick, rows: Sequence[Row], glance: Glance | None) -> None:
        (row,) = rows
        if row.get("status") == "unknown":
            return
        score, threshold, usual = row["score"], row["threshold"], self.predictor.usual
        share = np.searchsorted(self._normal, score) / len(self._normal)
        self.summary = f"score {score:.3g} of {threshold:.3g}, stranger than {share:.0%} of normal frames"
        self.summary += f"; {row['motion']}" if row.get("motion") else ""
        message = "material has stalled" if row.get("motion") == "stalled" else "the chute does not look as usual"
        details = columns(row, "score", "threshold", "motion", "x1", "y1", "x2", "y2")
        # Normal running flags single frames too, which must not keep an alarm from clearing.
        self._recent = [*(one for one in self._recent if tick.clock_s - one[0] < _SMOOTH_S), (tick.clock_s, score)]
        near = median(score for _, score in self._recent) > usual + _RELEASE * (threshold - usual)
        flagged = row.get("motion") == "stalled" if (self.kind, "") in self.journal.open else row["_flagged"]
        self.update(tick.clock_s, "", flagged, near, message, details)


class Rollers(Lasting):
    only_for = Lasting.only_for | {"alarm_on"}

    def prepare(self, model: Model) -> Predictor:
        predictor = super().prepare(model)
        classes, severities = predictor.classes, predictor.severities  # type: ignore[attr-defined]
        if severities is None and self.settings.alarm_on is None:
            raise UsageError(f"alarm_on: name the classes that mean dirt, from {', '.join(classes)}.")
        self._dirty = list(filter(self.alarming(classes, lambda label: severities[classes.index(label)] > 0), classes))
        return predictor

    def knows(self, kind: str, subject: str) -> bool:
        return subject in self.predictor.regions if kind == self.kind else super().knows(kind, subject)

    def judge(self, tick: Tick, rows: Sequence[Row], glance: Glance | None) -> None:
        said = []
        for row in (row for row in rows if row["status"] == "ok"):
            said.append(f"{row['region']} {row['label']} {row['confidence']:.0%}".strip())
            near = sum(row[f"p_{name}"] for name in self._dirty) > _STILL_LIKELY
            message = f"{row['region'] or 'the roller'} is '{row['label']}'"
            details = columns(row, "label", "confidence", "dirt")
            self.update(tick.clock_s, row["region"], row["label"] in self._dirty, near, message, details)
        self.summary = ", ".join(said)


class Drift(Lasting):
    def judge(self, tick: Tick, rows: Sequence[Row], glance: Glance | None) -> None:
        (row,) = rows
        if row.get("status") != "unknown":
            self.summary = f"offset {row['offset']:+.1%} of the belt's width, skew {row['skew_deg']:+.1f}°"
            details = columns(row, "offset", "offset_mm", "skew_deg")
            message = f"the belt is off line: {self.summary}"
            self.update(tick.clock_s, "", row["alarm"], row["level"] == "warning", message, details)
