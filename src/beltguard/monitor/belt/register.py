"""Passes become defects, and each defect one alarm."""

import math
from collections import deque
from collections.abc import Callable
from itertools import count
from typing import Any

from beltguard.core.alarms import DAY_S
from beltguard.monitor.belt.defect import Defect
from beltguard.monitor.belt.listing import origin_m
from beltguard.monitor.belt.loop import Loop
from beltguard.monitor.belt.matching import FIRM, LOST_SHARE, Pairings, best_lock, pair
from beltguard.monitor.belt.odometer import Odometer
from beltguard.monitor.belt.passes import Pass
from beltguard.monitor.journal import ADRIFT, Journal
from beltguard.monitor.site import BeltSettings

KIND = "tear"
MAX_MARKS = 500
GONE_AFTER_LAPS = 5
GROWN = 1.5
_WEAK_LAPS = 2.5
_ODDS = 15.0  # against chance, at which weak sightings make a defect where there are no others
_MOST_WAITING = 60


class Register:
    def __init__(
        self, belt: BeltSettings, odometer: Odometer, journal: Journal, alarming: Callable[[str], bool]
    ) -> None:
        self._belt, self._odometer, self._journal, self._alarming = belt, odometer, journal, alarming
        self._error_m = 0.04 * belt.view_m + 0.02 * belt.speed_m_s
        self.loop = Loop(belt.loop_m, self._error_m)
        self.picture_m = belt.view_m
        stored = [Defect.restored(facts) for facts in journal.store.defects(journal.source)]
        self._numbers = count(max((defect.number for defect in stored), default=0) + 1)
        self.defects = sorted(stored, key=lambda one: (not one.gone, one.last_seen))[-MAX_MARKS // 2 :]
        self.defects.sort(key=lambda one: one.number)
        # A corrected loop length keeps the defects' order and proportions.
        self.loop.restore([one.place_m * belt.loop_m / one.loop_m for one in self.defects])
        for subject in set(journal.subjects(KIND)) - {defect.subject for defect in self.defects}:
            journal.clear(KIND, subject, "watch restarted before this sighting had a place on the belt")
        self._waiting: list[Pass] = []
        self._decide_at_m = math.inf
        self._recognised_m = 0.0
        self._added: deque[tuple[float, bool]] = deque(maxlen=MAX_MARKS)
        self._lapsed_m: deque[float] = deque(maxlen=100)
        self._unplaced = count(1)

    def sure(self, seen: Pass) -> None:
        """Raise the alarm for a pass that is still in view, unless it seems to be a defect that has one already."""
        if seen.alarm or not self._alarming(seen.label) or seen.length_m <= 1.1 * seen.considered_m:
            return
        seen.considered_m = seen.length_m
        known = [self.defects[mark] for mark in self._pair(seen, may_slip=True).candidates]
        known = [defect for defect in known if defect.number]
        if not known or self._needs_alarm(known[0], seen):
            seen.number = known[0].number if known else next(self._numbers)
            taken = f"defect {seen.number}" in self._journal.subjects(KIND)
            seen.alarm = f"defect {seen.number}" + (f", sighting {next(self._unplaced)}" if taken else "")
            self._raise(seen.alarm, seen, known[0] if known else None, self.loop.position_m(seen.middle_m))

    def place(self, seen: Pass) -> None:
        """Take a pass that has ended."""
        if seen.slipped_m > self._belt.view_m:  # it stood in view while the odometer counted on
            self.advance(seen.slipped_m)
        pairings = self._pair(seen, may_slip=seen.sure)
        marks, loop_m = pairings.candidates, self._belt.loop_m
        doubtful = len(marks) and pairings.merits[marks[0]] < FIRM
        error_m = max(pairings.errors_m[marks], default=0.0)
        if error_m > LOST_SHARE * loop_m or (
            error_m > 3 * self._error_m and (len(marks) > 1 or self._waiting or doubtful)
        ):
            snapshot = seen.photographer()  # a waiting pass keeps two JPEGs, not a whole frame
            seen.photographer = lambda: snapshot
            self._waiting.append(seen)
            ahead_m = min(6 * error_m + 2 * self._belt.view_m, loop_m - self._belt.view_m)
            self._decide_at_m = min(self._decide_at_m, seen.middle_m + ahead_m)
        else:
            self._settle_likeliest(seen, pairings)

    def advance(self, slip_m: float = 0.0) -> None:
        """Follow the odometer: place what has waited long enough, and let go of what is no longer there."""
        odometer, loop_m = self._odometer, self._belt.loop_m
        if slip_m or odometer.metres >= self._decide_at_m or len(self._waiting) >= _MOST_WAITING:
            self.flush()
        self.loop.advance(odometer.metres)
        self.loop.slip(slip_m)
        for mark, defect in reversed(list(enumerate(self.defects))):
            laps = (odometer.seen_m - defect.seen_m) / loop_m
            if not defect.number and laps > _WEAK_LAPS:
                self._lapsed_m.append(odometer.metres)
                self._forget(mark)
            elif defect.number and not defect.gone and laps > GONE_AFTER_LAPS + 0.5 and self._has_run(defect):
                defect.gone = True
                self._journal.clear(KIND, defect.subject, f"not seen in {GONE_AFTER_LAPS} revolutions")
                self._save([defect])

    def flush(self) -> None:
        """Place the waiting passes by the best that is known."""
        waiting, self._waiting, self._decide_at_m = self._waiting, [], math.inf
        if not waiting:
            return
        pairings = [self._pair(seen) for seen in waiting]
        if lock := best_lock(waiting, pairings, self.loop, self._error_m):
            at, mark, merit = lock
            self._settle(waiting.pop(at), pairings[at], mark, merit)
        for seen in sorted(waiting, key=lambda one: not one.sure):
            self._settle_likeliest(seen, self._pair(seen))
        self._save(self.defects)

    def along_m(self, place_m: float) -> float:
        return (place_m - origin_m(self.defects)) % self._belt.loop_m

    def _has_run(self, defect: Defect) -> bool:
        """Whether the belt has surely run since a defect's last pass: a plain one can stand still unnoticed."""
        others_came_round = self._recognised_m - defect.odometer_m > (GONE_AFTER_LAPS - 1) * self._belt.loop_m
        return self._odometer.tells_stops or others_came_round or self._journal.now - defect.last_seen > DAY_S

    def _check_settings(self) -> None:
        """Warn if sure sightings keep being new, revolution after revolution, and none ever returns."""
        new_m = [at_m for at_m, sure in self._added if sure and at_m > self._recognised_m]
        if len(new_m) >= 3 and 1.5 < (new_m[-1] - new_m[-3]) / self._belt.loop_m < 3:
            message = "no defect comes round again where it is due: check belt.speed_m_s and belt.loop_m"
            self._journal.raise_(ADRIFT, "", message, by=lambda: None)

    def _newcomers(self, sure: bool) -> int:
        """How many sure, or weak, passes of the last revolution matched nothing known."""
        since_m = self._odometer.metres - self._belt.loop_m
        return sum(at_m > since_m and was_sure == sure for at_m, was_sure in self._added)

    def _convincing(self, strays: int) -> float:
        """The log odds at which weak sightings make a defect.

        Chance pairs grow with the square of the number of stray finds. Once some have failed to return, the bar rises
        so that chance passes it about once a day.
        """
        belt, lapsed_m = self._belt, self._lapsed_m
        since_m = lapsed_m[0] if len(lapsed_m) == lapsed_m.maxlen else 0
        each_lap = len(lapsed_m) * belt.loop_m / max(self._odometer.metres - since_m, belt.loop_m)
        return math.log(max(_ODDS * strays, min(1, each_lap) ** 2 * DAY_S * belt.speed_m_s / belt.loop_m))

    def _pair(self, seen: Pass, may_slip: bool = False) -> Pairings:
        pairings = pair(seen, self.defects, self.loop, self._belt.view_m, 1 + self._newcomers(seen.sure))
        # If it looks like a known defect in the wrong place, and the last one that was due never came, the belt
        # stopped or slowed down unnoticed.
        known = [(one, looks) for one, looks in zip(self.defects, pairings.looks, strict=True) if one.number]
        if may_slip and not len(pairings.candidates) and any(looks > 0 and not one.gone for one, looks in known):
            dues_m = (one.odometer_m + self._belt.loop_m for one, _ in known if one.passes > 1)
            if any(self._recognised_m < due_m < seen.middle_m for due_m in dues_m):
                self.loop.slip(self._belt.loop_m)
                self._recognised_m = self._odometer.metres
                return self._pair(seen)
        return pairings

    def _settle_likeliest(self, seen: Pass, pairings: Pairings) -> None:
        mark = next(map(int, pairings.candidates), None)
        self._settle(seen, pairings, mark, 0.0 if mark is None else pairings.merits[mark])

    def _settle(self, seen: Pass, pairings: Pairings, mark: int | None, merit: float) -> None:
        strays = max(1, self._newcomers(sure=False))
        defect = Defect(seen.label, seen.across_m, seen.time, seen.time, odds=-math.log(strays))
        if mark is not None:
            defect = self.defects[mark]
            # Two pieces of one defect in the same revolution say nothing about its return.
            if not defect.number and seen.middle_m - defect.odometer_m > self._belt.loop_m / 2:
                defect.odds = merit + max(defect.odds, 0)
        if not defect.number and (seen.sure or defect.odds > self._convincing(strays)):
            free = seen.number and all(one.number != seen.number for one in self.defects)
            defect.number, defect.odds = seen.number if free else next(self._numbers), math.inf
        if mark is None:
            self._added.append((seen.middle_m, seen.sure))
            self._check_settings()
            self._add(defect, seen)
        elif not defect.number:  # it may be chance, so it must not move the other marks
            self._forget(mark)
            self._add(defect, seen)
        elif merit > FIRM or seen.sure:
            self.loop.recognise(mark, seen.middle_m, float(pairings.blur_m[mark]))
            self._recognised_m = max(self._recognised_m, seen.middle_m)
            self._journal.clear(ADRIFT, message="a defect has come round again")
        self._alarm(defect, seen)
        defect.add(seen)
        defect.odometer_m, defect.seen_m = seen.middle_m, self._odometer.seen_m
        self._save([defect])

    def _alarm(self, defect: Defect, seen: Pass) -> None:
        needed = bool(defect.number) and self._needs_alarm(defect, seen) and self._alarming(seen.label)
        if seen.alarm and seen.alarm != defect.subject and seen.alarm in self._journal.subjects(KIND):
            self._journal.clear(KIND, defect.subject, "replaced by a newer alarm for the same defect")
            self._journal.rename(KIND, seen.alarm, defect.subject)
        elif needed and not seen.alarm:
            self._journal.clear(KIND, defect.subject, "replaced by a newer alarm for the same defect")
            self._raise(defect.subject, seen, defect, self.loop.places_m[self.defects.index(defect)])
        if needed or seen.alarm:
            defect.alarm_length_m = max(defect.alarm_length_m, seen.length_m, 0 if seen.whole else self._belt.view_m)

    def _needs_alarm(self, defect: Defect, seen: Pass) -> bool:
        return defect.subject not in self._journal.subjects(KIND) or self._outgrown(defect, seen)

    def _outgrown(self, defect: Defect, seen: Pass) -> bool:
        return seen.sure and seen.length_m > GROWN * defect.alarm_length_m + 0.1 * self._belt.view_m

    def _raise(self, subject: str, seen: Pass, defect: Defect | None, place_m: float) -> None:
        along_m = self.along_m(place_m)
        size = f"{'' if seen.whole else 'at least '}{1000 * seen.length_m:.0f} mm long"
        message = f"{seen.label} at {along_m:.1f} m, {size}"
        if defect and defect.alarm_length_m and self._outgrown(defect, seen):
            message += f", grown from {1000 * defect.length_m:.0f} mm"
        elif not seen.sure:
            message += ", seen again a revolution later"
        details: dict[str, Any] = {"label": seen.label, "score": seen.score, "along_m": along_m}
        details |= {"across_m": seen.across_m, "length_mm": round(1000 * seen.length_m)}
        self._journal.raise_(
            KIND, subject, message, details | {"width_mm": round(1000 * seen.width_m)}, seen.photographer
        )

    def _add(self, defect: Defect, seen: Pass) -> None:
        if len(self.defects) >= MAX_MARKS:
            ranks = [(bool(one.number) and not one.gone, one.seen_m) for one in self.defects]
            self._forget(ranks.index(min(ranks)))
        self.loop.add(seen.middle_m, 0 if seen.whole else 0.15 * min(seen.length_m, self._belt.view_m))
        self.defects.append(defect)

    def _forget(self, mark: int) -> None:
        defect = self.defects.pop(mark)
        self.loop.remove(mark)
        if defect.number:
            self._journal.clear(
                KIND, defect.subject, f"the register is full ({MAX_MARKS} places), and this is its oldest"
            )

    def _save(self, changed: list[Defect]) -> None:
        for defect, place_m in zip(self.defects, self.loop.places_m.tolist(), strict=True):
            defect.place_m, defect.loop_m, defect.picture_m = place_m, self._belt.loop_m, self.picture_m
        if facts := [defect.facts() for defect in changed if defect.number]:
            self._journal.store.save_defects(self._journal.source, facts)
