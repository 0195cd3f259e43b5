"""Tags that stop answering.

A tag at rest is read all the time, and one on a moving belt once a revolution, so each tag's own habit says when it is
late. Its pauses count on a clock that stands still while the reader hears nothing, so a stopped belt or a reader's
outage is one fault, and not one for every tag.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import median_low

from beltguard.core.progress import duration
from beltguard.monitor.journal import FAULTS, Journal

_READER = ""  # stands for all tags together, on the real clock
_PAUSE_S = 2.0
_LATE, _LEAST_SILENCE_S = 3, 5.0
_STEADY_S, _AT_REST_S = 10.0, 60.0
_MOST_STRANGERS = 10_000
_MARK = "tag "


@dataclass
class _Habit:
    heard_s: float
    steady_since_s: float
    known: bool = False
    """A tag is missed only once it has stayed or come back; a stray one on a passing pallet does neither."""
    pauses_s: list[float] = field(default_factory=list)


class Silence:
    def __init__(self, journal: Journal, listed: Collection[str], usual_pause_s: float, limit_s: float | None) -> None:
        self._journal, self._limit_s = journal, limit_s
        self._least_s = max(_LEAST_SILENCE_S, _LATE * usual_pause_s)
        self._busy_s = 0.0
        # Until it has been heard, a listed tag gets as long as a slow revolution may take.
        stored = {tag: [_AT_REST_S] for tag in listed} | {
            name.removeprefix(_MARK): pauses_s
            for name, pauses_s in journal.store.bookmarks(journal.source).items()
            if name.startswith(_MARK) and name != _MARK
        }
        self._habits = {tag: _Habit(0.0, 0.0, True, pauses_s) for tag, pauses_s in stored.items()}

    def update(self, clock_s: float, tags: Collection[str], each_tag: bool) -> None:
        """Take the tags that were just read, if any."""
        journal, reader = self._journal, self._habits.get(_READER)
        quiet_s = clock_s - reader.heard_s if reader else 0.0
        if not tags:
            if reader and self._is_late(reader, quiet_s) and not any((kind, "") in journal.open for kind in FAULTS):
                journal.raise_("silent", _READER, f"every tag is silent: none was read for {duration(quiet_s)}")
            return
        self._hear(_READER, clock_s)
        self._busy_s += quiet_s if self._limit_s else min(quiet_s, _PAUSE_S)
        for tag in tags if each_tag else ():
            self._hear(tag, self._busy_s)
            journal.clear("silent", tag, "the tag is read again")
        for tag, habit in list(self._habits.items()):
            if tag and self._is_late(habit, self._busy_s - habit.heard_s):
                journal.raise_("silent", tag, f"tag {tag} is silent, while others are read")
            elif not habit.known and len(self._habits) > _MOST_STRANGERS:
                del self._habits[tag]

    def retire(self, tag: str) -> None:
        self._habits.pop(tag, None)
        self._journal.store.bookmark(self._journal.source, {_MARK + tag: None})

    def _is_late(self, habit: _Habit, quiet_s: float) -> bool:
        usual_s = median_low(habit.pauses_s or [0])
        return habit.known and quiet_s > (self._limit_s or max(self._least_s, _LATE * usual_s))

    def _hear(self, tag: str, now_s: float) -> None:
        habit = self._habits.setdefault(tag, _Habit(now_s, now_s, known=not tag and bool(self._limit_s)))
        before = habit.known, len(habit.pauses_s)
        if (pause_s := now_s - habit.heard_s) >= _PAUSE_S:
            habit.known, habit.steady_since_s, habit.pauses_s = True, now_s, [*habit.pauses_s, pause_s][-3:]
        habit.heard_s, steady_s = now_s, now_s - habit.steady_since_s
        habit.known |= steady_s >= _STEADY_S
        if steady_s >= _AT_REST_S:
            habit.pauses_s = []
        if tag and before != (habit.known, len(habit.pauses_s)):
            self._journal.store.bookmark(self._journal.source, {_MARK + tag: habit.pauses_s})
