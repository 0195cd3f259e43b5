"""Cracks from tag reads."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from beltguard.core.contract import Predictor, Row, Stream
from beltguard.core.errors import UsageError
from beltguard.monitor.health import Glance
from beltguard.monitor.rules.base import PERSISTENCE_S, Lasting, columns
from beltguard.monitor.rules.silence import Silence
from beltguard.monitor.sources.base import Tick
from beltguard.rfid.layout import wanted
from beltguard.rfid.predictor import is_healthy
from beltguard.rfid.reads import tag_name
from beltguard.workflow.model import Model


class Tags(Lasting):
    """The model's first target decides. The others, such as a crack's width, go into the event."""

    only_for = Lasting.only_for | {"alarm_on", "pass_s"}

    def prepare(self, model: Model) -> Predictor:
        predictor = super().prepare(model)
        config: Any = predictor.config
        facts, data = predictor.fitted.facts, config.data
        self._target = facts["targets"][0]
        if not (classes := self._target.get("classes")):
            raise UsageError(f"model: its first target, {self._target['name']}, has no classes to raise an alarm on.")
        if self.settings.alarm_on is None and not any(map(is_healthy, classes)):
            raise UsageError(f"alarm_on: name the classes that mean damage, from {', '.join(classes)}.")
        self._alarming = self.alarming(classes, lambda label: not is_healthy(label))
        self._doubted_s: dict[str, float] = {}
        listed = [tag_name(tag) for tag in data.tags or () if data.per_tag]
        self._silence = Silence(self.journal, listed, facts.get("pause_s", 0), config.silent_after_s)
        return predictor

    def usual_persistence_s(self) -> float:
        """A whole pass, or a row of a table, may be all that there is for a revolution."""
        return PERSISTENCE_S if self.predictor.config.data.window_s else 0

    def knows(self, kind: str, subject: str) -> bool:
        return kind in (self.kind, "silent", "blind") or super().knows(kind, subject)

    def stream(self) -> Stream:
        return self.predictor.live_stream(self.settings.pass_s)

    def hear(self, tick: Tick) -> None:
        data, journal = self.predictor.config.data, self.journal
        if self.predictor.from_logs:
            self._silence.update(tick.clock_s, set(wanted(tick.item.table, data)["epc"]), data.per_tag)
        for tag in journal.subjects("silent"):
            if tag and journal.open["silent", tag] in journal.store.dismissed:
                self._silence.retire(tag)
                for kind in ("silent", "blind", self.kind):
                    journal.clear(kind, tag, "the tag is no longer expected")

    def doubt(self, rows: Sequence[Row]) -> tuple[str, str] | None:
        """A tag that is judged on its own has its own faults, which `judge` keeps."""
        first = [row for row in rows if row["target"] == self._target["name"] and not row.get("_tag")]
        if not first or first[-1]["status"] != "unknown":
            return None
        return "silent" if first[-1].get("silent") else "blind", first[-1]["reason"]

    def judge(self, tick: Tick, rows: Sequence[Row], glance: Glance | None) -> None:
        for _, of_sample in groupby(rows, lambda row: (row["sample"], row.get("_tag"))):
            row, *others = of_sample
            tag = row.get("_tag", "")
            if row["status"] == "unknown":
                if tag and tick.clock_s - self._doubted_s.setdefault(tag, tick.clock_s) >= PERSISTENCE_S:
                    self.journal.raise_("blind", tag, f"tag {tag}: {row['reason']}")
                continue
            if tag:
                self._doubted_s.pop(tag, None)
                self.journal.clear("blind", tag)
            self.summary = f"{tag} {row['label']} {row['confidence']:.0%}".strip()
            targets = {other["target"]: other["label"] for other in others}
            message = f"{f'tag {tag}' if tag else 'the belt'} reads as '{row['label']}'"
            details = columns(row, "label", "confidence") | {"targets": targets or None}
            self.update(tick.clock_s, tag, self._alarming(row["label"]), False, message, details)
