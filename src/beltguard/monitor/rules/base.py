"""What all jobs' rules share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from typing import Any, ClassVar

from beltguard.core.alarms import Persistence
from beltguard.core.contract import Predictor, Row, Stream
from beltguard.core.errors import UsageError, nearest
from beltguard.core.names import fold
from beltguard.monitor.health import Glance
from beltguard.monitor.journal import FAULTS, Journal
from beltguard.monitor.site import SourceSettings
from beltguard.monitor.sources.base import Tick
from beltguard.workflow.model import Model

PERSISTENCE_S = 5.0


class Rule(ABC):
    """Turns a model's rows into alarms."""

    only_for: ClassVar[frozenset[str]] = frozenset()
    """Which of the settings that suit only some jobs this one takes."""
    live_fps: float | None = 5.0
    no_fault: tuple[str, ...] = ()
    """Faults of a picture that are how this model's pictures always look."""
    sees_through_blur = False

    def __init__(self, model: Model, settings: SourceSettings, journal: Journal) -> None:
        for name in {"belt", "sure_score", "alarm_on", "persistence_s", "pass_s"} - self.only_for:
            if getattr(settings, name) is not None:
                raise UsageError(f"{name} does not apply to this {model.job} model. Leave it out.")
        self.kind, self.settings, self.journal = model.job, settings, journal
        self.predictor: Any = self.prepare(model)
        self.summary = ""
        """The latest result, for the status page."""

    def prepare(self, model: Model) -> Predictor:
        return model.predictor(self.settings.settings)

    def stream(self) -> Stream:
        return self.predictor.stream()

    def knows(self, kind: str, subject: str) -> bool:
        """Whether this rule could clear an incident that an earlier run, perhaps with another model, left open."""
        return not subject and (kind == self.kind or kind in FAULTS)

    def hear(self, tick: Tick) -> None:  # noqa: B027
        """Take every item, whether or not it gives rows."""

    @abstractmethod
    def judge(self, tick: Tick, rows: Sequence[Row], glance: Glance | None) -> None:
        """Take the rows of one item."""

    def doubt(self, rows: Sequence[Row]) -> tuple[str, str] | None:
        """The fault, if the model could not judge the item."""
        unknown = [row for row in rows if row.get("status") == "unknown"]
        return ("blind", unknown[0]["reason"]) if unknown else None

    def shown(self, rows: Sequence[Row]) -> Sequence[Row]:
        """The rows to draw."""
        return rows

    def interrupt(self) -> None:  # noqa: B027
        """Note that the source has been blind."""

    def close(self) -> None:  # noqa: B027
        """Settle what is undecided."""

    def status(self) -> dict[str, Any]:
        return {}

    def alarming(self, classes: Collection[str], by_default: Callable[[str], bool]) -> Callable[[str], bool]:
        """Whether a label raises an alarm."""
        if self.settings.alarm_on is None:
            return by_default
        for name in self.settings.alarm_on:
            if fold(name) not in map(fold, classes):
                raise UsageError(f"alarm_on: the model has no class '{name}'. {nearest(name, classes)}")
        chosen = set(map(fold, self.settings.alarm_on))
        return lambda label: fold(label) in chosen


class Lasting(Rule):
    """An alarm that must persist, one for each subject. It clears only when the subject is well inside its limit."""

    only_for = frozenset({"persistence_s"})

    def __init__(self, model: Model, settings: SourceSettings, journal: Journal) -> None:
        super().__init__(model, settings, journal)
        self._wait_s = self.usual_persistence_s() if settings.persistence_s is None else settings.persistence_s
        self._counts: dict[str, Persistence] = {}

    def usual_persistence_s(self) -> float:
        return getattr(self.predictor.config, "persistence_s", PERSISTENCE_S)

    def update(self, clock_s: float, subject: str, flagged: bool, near: bool, message: str, details: Row) -> None:
        raised = (self.kind, subject) in self.journal.open
        if not (raised or flagged):
            self._counts.pop(subject, None)  # tags come and go without end
            return
        count = self._counts.setdefault(subject, Persistence(self._wait_s, self.settings.clear_s))
        count.raised = raised
        if count.update(clock_s, flagged or (raised and near)):
            self.journal.raise_(self.kind, subject, message, details)
        else:
            self.journal.clear(self.kind, subject)

    def interrupt(self) -> None:
        self._counts.clear()


def columns(row: Row, *names: str) -> Row:
    return {name: row[name] for name in names if name in row}
