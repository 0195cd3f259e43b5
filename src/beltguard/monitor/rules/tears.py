"""A tear may be in view for one frame only, so one sure frame raises the alarm."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from beltguard.core.alarms import DAY_S
from beltguard.core.config_file import changed
from beltguard.core.contract import Predictor, Row
from beltguard.monitor.belt.odometer import Odometer
from beltguard.monitor.belt.passes import Pass, Passes, is_splice, on_belt
from beltguard.monitor.belt.register import Register
from beltguard.monitor.health import Glance
from beltguard.monitor.journal import ADRIFT, UNSEEN, Journal
from beltguard.monitor.rules.base import Rule, columns
from beltguard.monitor.site import SourceSettings
from beltguard.monitor.sources.base import Tick
from beltguard.tear import thresholds
from beltguard.workflow.model import Model

_WEAK = 0.6  # of a class's threshold
_USUAL_FPS = 10
_COVERED, _UNCOVERED = 0.99, 0.95


class Tears(Rule):
    only_for = frozenset({"belt", "sure_score", "alarm_on"})
    live_fps = None
    sees_through_blur = True

    def __init__(self, model: Model, settings: SourceSettings, journal: Journal) -> None:
        self._laser = model.config.method.name == "laser"
        self.no_fault = ("dark", "blurred") if self._laser else ()
        super().__init__(model, settings, journal)
        self._alarming = self.alarming(self._sure, lambda label: not is_splice(label))
        self._last_seen_s: dict[str, float] = {}
        self._blind_since = False
        self._register: Register | None = None
        if belt := settings.belt:
            self._odometer, self._passes = Odometer(belt, line_scan=self._laser), Passes(belt)
            self._register = Register(belt, self._odometer, journal, self._alarming)

    def prepare(self, model: Model) -> Predictor:
        fitted, given = model.stored.fitted, self.settings.settings
        config: Any = model.configured(given)
        if not self._laser:
            classes, usual = fitted.facts["classes"], thresholds.in_force(fitted, config)
            # A budget of 1% of frames would be an alarm every few seconds. Healthy footage cannot measure one a day,
            # and an extrapolation must not switch the alarm off, so it goes at most halfway to certainty.
            daily = changed(config, {"false_alarm_rate": 1 / (DAY_S * (self.settings.fps or _USUAL_FPS))})
            sure = np.clip(thresholds.in_force(fitted, daily), usual, np.maximum(usual, (1 + usual) / 2))  # type: ignore[arg-type]
        else:
            classes = ["tear"]
            sure = usual = np.array([fitted.facts["min_score"] if config.min_score is None else config.min_score])
        sure = np.full(len(classes), self.settings.sure_score) if self.settings.sure_score else sure
        weak = np.minimum(_WEAK * usual, sure) if self.settings.belt else sure
        self._sure, self._weak = (dict(zip(classes, levels.tolist(), strict=True)) for levels in (sure, weak))
        return model.predictor(given | {"min_score": min(1.0, *self._weak.values())})

    def knows(self, kind: str, subject: str) -> bool:
        return kind == self.kind or (kind in (UNSEEN, ADRIFT) and bool(self._register)) or super().knows(kind, subject)

    def shown(self, rows: Sequence[Row]) -> Sequence[Row]:
        return [row for row in rows if "x1" not in row or row["score"] >= self._weak[row["label"]]]

    def judge(self, tick: Tick, rows: Sequence[Row], glance: Glance | None) -> None:
        if self.doubt(rows):
            self._blind_since = True
            return
        found = [row for row in self.shown(rows) if "x1" in row]
        self.summary = ", ".join(f"{row['label']} {row['score']:.0%}" for row in found[:3]) or "nothing in view"
        if self._register and glance:
            self._follow(self._register, tick, found, glance)
            return
        for row in (row for row in found if self._alarming(row["label"])):
            self._last_seen_s[row["label"]] = tick.clock_s
            details = columns(row, "label", "score", "x1", "y1", "x2", "y2", "length_mm", "width_mm")
            self.journal.raise_(self.kind, row["label"], f"{row['label']} in view", details)
        for label in self.journal.subjects(self.kind):
            if tick.clock_s - self._last_seen_s.setdefault(label, tick.clock_s) > self.settings.clear_s:
                self.journal.clear(self.kind, label, "out of view")

    def _follow(self, register: Register, tick: Tick, found: Sequence[Row], glance: Glance) -> None:
        belt, odometer, size = self.settings.belt, self._odometer, tick.item.size
        assert belt
        register.picture_m = belt.view_m * (size[0] / size[1]) ** (1 if belt.direction in ("down", "up") else -1)
        register.advance(odometer.advance(tick.clock_s, glance.grey, self._blind_since))
        self._blind_since, line_m = False, odometer.step_m if self._laser else None
        for row in found:
            sure = row["score"] >= self._sure[row["label"]]
            place = on_belt(row, size, belt, odometer.metres, line_m)
            seen = Pass(row["label"], row["score"], sure, tick.time, tick.clock_s, self.journal.photographer, **place)
            if (joined := self._passes.add(seen, odometer.step_m)).sure:
                register.sure(joined)
        for ended in self._passes.gone(odometer.metres, tick.clock_s):
            register.place(ended)
        if (share := odometer.coverage()) is not None and share < _UNCOVERED:
            needed = math.ceil(11 * belt.speed_m_s / belt.view_m) / 10
            message = f"{1 - share:.0%} of the belt passes between frames; seeing all of it takes {needed:g} a second"
            self.journal.raise_(UNSEEN, "", message, {"coverage": share}, lambda: None)
        elif share is not None and share >= _COVERED:
            self.journal.clear(UNSEEN, message="all of the belt is seen again")

    def interrupt(self) -> None:
        self._blind_since = True
        self._last_seen_s.clear()

    def close(self) -> None:
        if self._register:
            for ended in self._passes.gone(math.inf, math.inf):
                self._register.place(ended)
            self._register.flush()

    def status(self) -> dict[str, Any]:
        if not (self._register and (belt := self.settings.belt)):
            return {}
        loop, odometer = self._register.loop, self._odometer
        return {
            "belt": {
                "loop_m": belt.loop_m,
                "picture_m": self._register.picture_m,
                "camera_m": self._register.along_m(loop.position_m(odometer.metres)),
                "speed_m_s": belt.speed_m_s * loop.speed_ratio * odometer.pace,
            }
        }
