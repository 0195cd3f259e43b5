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
        self._recovery = Persistence(_CLEAR_S)
        self._balance_s = 0.0
        self._last: tuple[float, bool] | None = None
        self._change = Persistence(_RAISE_S)
        self._heard_at: float | None = None
        self._waiting_since = time.monotonic()
        self._pauses: list[tuple[float, float]] = []

    @property
    def patience_s(self) -> float:
        """How long the source may send nothing. A long pause is an outage, until it has become a habit."""
        _, second_s, _, fourth_s = [*(pause_s for pause_s, _ in self._pauses), 0, 0, 0, 0][:4]
        return self._offline_s or max(_PATIENCE_S[0], min(3 * second_s, _PATIENCE_S[1]), 3 * fourth_s)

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
            if self.standing == "offline":  # the frames of a clip that has just arrived are older than its arrival
                self._journal.now = time.time()
                self._journal.clear("offline", message="online again")
                self._journal.now = tick.time
        elif now - self._waiting_since > self.patience_s:
            self.now("offline", tick.problem or f"nothing has arrived for {duration(self.patience_s)}")

    def now(self, kind: str, message: str) -> None:
        """Raise a fault at once, in place of any other."""
        if (standing := self.standing) != kind:
            self._journal.raise_(kind, "", message)
            if standing:
                self._journal.clear(standing, message=f"the fault is now '{kind}'")
            self._recovery.interrupt()

    def update(self, clock_s: float, fault: tuple[str, str] | None) -> None:
        """Take an item's fault, or None if it could be judged."""
        if (standing := self.standing) == "offline":
            return
        # Good frames count against bad ones, so that one of them now and then does not hide a failing camera.
        if self._last:
            step_s = max(0.0, clock_s - self._last[0]) * (1 if self._last[1] else -1)
            self._balance_s = min(max(self._balance_s + step_s, 0), _RAISE_S)
        self._last, self._recovery.raised, self._change.raised = (clock_s, bool(fault)), True, False
        recovered = not self._recovery.update(clock_s, bool(fault or not standing))
        changed = self._change.update(clock_s, bool(fault and standing and fault[0] != standing))
        lasting = fault and (self._balance_s > _RAISE_S - 1e-6 or fault[0] == "frozen")  # frozen has lasted already
        if fault and (changed or (lasting and not standing)):
            self.now(*fault)
        elif standing and recovered:
            self._journal.clear(standing)
            self._balance_s = 0.0
