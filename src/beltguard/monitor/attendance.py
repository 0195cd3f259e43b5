"""How long a source was watched, and how much of that it was blind."""

import time

from beltguard.monitor.store import Store

_PERIOD_S = 60.0
_SAVE_EVERY_S = 10.0


class Attendance:
    """Keeps one row a minute, so that a report can be cut to any shift."""

    def __init__(self, store: Store, source: str) -> None:
        self._store, self._source = store, source
        self._start: float | None = None
        self._end = self._blind_s = 0.0
        self._frames = self._dropped = self._dropped_before = 0
        self._saved_at = time.monotonic()

    def add(self, unix_time: float, blind: bool, frames: int, dropped_in_all: int, longest_gap_s: float) -> None:
        """Count the time since the last call. A longer gap, as when the computer slept, was not watched."""
        if self._start is None or not -_PERIOD_S < unix_time - self._end <= longest_gap_s:
            self._begin(unix_time)
        self._blind_s += blind * max(0.0, unix_time - self._end)
        self._end = max(self._end, unix_time)
        self._frames += frames
        self._dropped, self._dropped_before = self._dropped + dropped_in_all - self._dropped_before, dropped_in_all
        if self._end - (self._start or 0) >= _PERIOD_S:
            self._begin(self._end)
        elif time.monotonic() - self._saved_at > _SAVE_EVERY_S:
            self.save()

    def was_blind(self, seconds: float) -> None:
        """Count time that has only now turned out to be blind, as before a picture is known to be frozen."""
        self._blind_s += seconds

    def save(self) -> None:
        if self._start is not None and (self._end > self._start or self._frames):
            self._store.add_period(self._source, self._start, self._end, self._blind_s, self._frames, self._dropped)
        self._saved_at = time.monotonic()

    def _begin(self, unix_time: float) -> None:
        self.save()
        self._start = self._end = unix_time
        self._blind_s, self._frames, self._dropped = 0.0, 0, 0
