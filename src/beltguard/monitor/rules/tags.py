"""Cracks from tag reads, and tags that fall silent."""

from collections.abc import Sequence
from itertools import groupby

from beltguard.core.contract import Predictor, Row, Stream
from beltguard.core.errors import UsageError
from beltguard.monitor.health import Glance
from beltguard.monitor.rules.base import PERSISTENCE_S, Lasting, columns
from beltguard.monitor.sources.base import Tick
from beltguard.rfid.predictor import is_healthy
from beltguard.workflow.model import Model


class Tags(Lasting):
    """The model's first target decides. The others, such as a crack's width, go into the event."""

    only_for = Lasting.only_for | {"alarm_on"}

    def prepare(self, model: Model) -> Predictor:
        predictor = super().prepare(model)
        self._target = predictor.fitted.facts["targets"][0]
        self._doubts: dict[str, float] = {}
        if not (classes := self._target.get("classes")):
            raise UsageError(f"model: its first target, {self._target['name']}, has no classes to raise an alarm on.")
        if self.settings.alarm_on is None and not any(map(is_healthy, classes)):
            raise UsageError(f"alarm_on: name the classes that mean damage, from {', '.join(classes)}.")
        self._alarming = self.alarming(classes, lambda label: not is_healthy(label))
        return predictor

    def stream(self) -> Stream:
        return self.predictor.live_stream(self.settings.pass_s)

    def doubt(self, rows: Sequence[Row]) -> tuple[str, str] | None:
        """A tag that is judged on its own has its own faults, which `judge` keeps."""
        first = [row for row in rows if row["target"] == self._target["name"] and not row.get("_tag")]
        return (_fault(first[-1]), first[-1]["reason"]) if first and first[-1]["status"] == "unknown" else None

    def judge(self, tick: Tick, rows: Sequence[Row], glance: Glance | None) -> None:
        for _, of_sample in groupby(rows, lambda row: row["sample"]):
            row, *others = of_sample
            tag, fault = row.get("_tag", ""), _fault(row)
            if tag:
                for kind in {"silent", "blind"} - {fault}:
                    self.journal.clear(kind, tag, "the tag is read again" if kind == "silent" else "back to normal")
                if fault == "silent" or (fault and self._doubted(tag, tick.clock_s)):
                    self.journal.raise_(fault, tag, row["reason"])
            if not fault:
                self._doubts.pop(tag, None)
                self.summary = f"{tag} {row['label']} {row['confidence']:.0%}".strip()
                details = columns(row, "label", "confidence") | {
                    "targets": {other["target"]: other["label"] for other in others} or None
                }
                message = f"{f'tag {tag}' if tag else 'the belt'} reads as '{row['label']}'"
                self.update(tick.clock_s, tag, self._alarming(row["label"]), False, message, details)

    def _doubted(self, tag: str, clock_s: float) -> bool:
        """Whether a tag has been beyond the model for long enough to say so."""
        return clock_s - self._doubts.setdefault(tag, clock_s) >= PERSISTENCE_S


def _fault(row: Row) -> str:
    return "" if row["status"] != "unknown" else "silent" if "silent" in row["reason"] else "blind"
