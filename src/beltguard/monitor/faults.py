"""When a source that cannot be judged becomes an incident, and when it stops being one."""

import time

from beltguard.core.alarms import Persistence
from beltguard.core.progress import duration
from beltguard.monitor.journal import FAULTS, Journal
from beltguard.monitor.sources.base import Tick

_RAISE_S, _CLEAR_S = 5.0, 2.0
_PATIENCE_S = 60.0, 3600.0


class Faults:
    """A source has one fault at a time. A spell of blindness counts as a whole, whatever each frame's cause."""

    def __init__(self, journal: Journal, offline_s: float | None) -> None:
        self._journal, self._offline_s = journal, offline_s
        self._spell = Persistence(_RAISE_S, _CLEAR_S)
        self._change = Persistence(_RAISE_S)
        self._heard_at: float | None = None
        self._waiting_since = time.monotonic()
        self._pauses: list[tuple[float, float]] = []

    @property
    def patience_s(self) -> float:
        """How long the source may send nothing. One long pause is an outage; only a second makes it a habit."""
        second_longest_s = self._pauses[1][0] if len(self._pauses) > 1 else 0
        return self._offline_s or min(max(_PATIENCE_S[0], 3 * second_longest_s), _PATIENCE_S[1])

    @property
    def standing(self) -> str | None:
        return next((kind for kind in FAULTS if (kind, "") in self._journal.open), None)

    def heard(self, tick: Tick) -> None:
        """Follow whether the source is sending at all."""
        now = time.monotonic()
        if tick.fresh:
            pauses = [*self._pauses, (0 if self._heard_at is None else now - self._heard_at, now)]
            self._pauses = sorted((pause for pause in pauses if now - pause[1] < 10 * pause[0]), reverse=True)[:10]
            self._heard_at = self._waiting_since = now
            self._journal.clear("offline", message="online again")
        elif now - self._waiting_since > self.patience_s:
            self.now("offline", tick.problem or f"nothing has arrived for {duration(self.patience_s)}")

    def now(self, kind: str, message: str) -> None:
        """Raise a fault at once, in place of any other."""
        if (standing := self.standing) != kind:
            self._journal.raise_(kind, "", message)
            if standing:
                self._journal.clear(standing, message=f"the fault is now '{kind}'")
            self._spell.interrupt()

    def update(self, clock_s: float, fault: tuple[str, str] | None) -> None:
        """Take an item's fault, or None if it could be judged."""
        if (standing := self.standing) == "offline":
            return
        self._spell.raised, self._change.raised = bool(standing), False
        lasting = self._spell.update(clock_s, bool(fault))
        changed = self._change.update(clock_s, bool(fault and standing and fault[0] != standing))
        if (fault and not standing and (lasting or fault[0] == "frozen")) or (
            fault and changed
        ):  # frozen has lasted already
            self.now(*fault)
        elif standing and not lasting:
            self._journal.clear(standing)
