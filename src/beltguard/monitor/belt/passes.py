"""A defect is in view for one frame or for many. Its boxes in consecutive frames make one pass."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from beltguard.core.contract import Row
from beltguard.monitor.journal import Photographer
from beltguard.monitor.site import BeltSettings

_EDGE = 0.03
_LINGER_S = 3.0


@dataclass(eq=False)
class Pass:
    """Metres on the belt. `start_m` and `end_m` count on the odometer; `left_m` and `right_m` across the picture."""

    label: str
    score: float
    sure: bool
    time: float
    clock_s: float
    photographer: Photographer
    """Gives the frame of its best sighting."""
    odometer_m: float
    """With `clock_s`, when it was last in view."""
    start_m: float
    end_m: float
    left_m: float
    right_m: float
    has_start: bool
    has_end: bool
    """Whether that end was seen inside the picture, and not cut off by its edge."""
    slipped_m: float = 0.0
    """How far the odometer ran ahead of it while it was in view."""
    number: int = 0
    alarm: str = ""
    """The subject of the alarm that it raised, under `number`, before it was placed."""
    considered_m: float = 0.0
    """Its length when an alarm was last considered."""

    @property
    def whole(self) -> bool:
        return self.has_start and self.has_end

    @property
    def middle_m(self) -> float:
        return (self.start_m + self.end_m) / 2

    @property
    def length_m(self) -> float:
        return self.end_m - self.start_m

    @property
    def across_m(self) -> float:
        return (self.left_m + self.right_m) / 2

    @property
    def width_m(self) -> float:
        return self.right_m - self.left_m


def on_belt(
    row: Row, size: Sequence[int], belt: BeltSettings, odometer_m: float, line_m: float | None
) -> dict[str, Any]:
    """The fields of a `Pass` that say where a box is. `line_m` is the belt that a laser line crossed in this frame."""
    along, across = ("y", "x") if belt.direction in ("down", "up") else ("x", "y")
    pixels = size[along == "y"]
    near, far = (row[f"{along}{end}"] / pixels for end in "12")
    if belt.direction in ("up", "left"):
        near, far = 1 - far, 1 - near
    start_m, end_m = odometer_m - far * belt.view_m, odometer_m - near * belt.view_m
    if line_m is not None:
        start_m, end_m, near, far = odometer_m - line_m, odometer_m, 0, 1
    left_m, right_m = (row[f"{across}{side}"] * belt.view_m / pixels for side in "12")
    ends = {"start_m": start_m, "end_m": end_m, "has_start": far < 1 - _EDGE, "has_end": near > _EDGE}
    return ends | {"left_m": left_m, "right_m": right_m, "odometer_m": odometer_m}


class Passes:
    """The passes that are in view."""

    def __init__(self, belt: BeltSettings) -> None:
        self._belt = belt
        self._open: list[Pass] = []

    def add(self, seen: Pass, step_m: float) -> Pass:
        """Join a sighting to the pass that it continues, or open one."""
        shifts_m = {one: shift for one in self._open if (shift := self._shift_m(one, seen, step_m)) is not None}
        if not shifts_m:
            self._open.append(seen)
            return seen
        one = min(shifts_m, key=lambda one: abs(one.middle_m - seen.middle_m))
        one.start_m, one.end_m, one.slipped_m = (m + shifts_m[one] for m in (one.start_m, one.end_m, one.slipped_m))
        if seen.whole and seen.length_m >= 0.8 * one.length_m and (seen.score > one.score or not one.whole):
            # One box that holds all of a defect measures it better than several that the odometer joined.
            one.start_m, one.end_m, one.left_m, one.right_m = seen.start_m, seen.end_m, seen.left_m, seen.right_m
            one.has_start = one.has_end = True
        elif not one.whole or max(one.start_m - seen.start_m, seen.end_m - one.end_m) > 0.25 * self._belt.view_m:
            one.has_start |= seen.has_start
            one.has_end = seen.has_end if seen.end_m > one.end_m else one.has_end or seen.has_end
            one.start_m, one.end_m = min(one.start_m, seen.start_m), max(one.end_m, seen.end_m)
            one.left_m, one.right_m = min(one.left_m, seen.left_m), max(one.right_m, seen.right_m)
        if (seen.sure, seen.score) > (one.sure, one.score):
            one.label, one.score, one.sure, one.photographer = seen.label, seen.score, seen.sure, seen.photographer
        one.odometer_m, one.clock_s = seen.odometer_m, seen.clock_s
        return one

    def _shift_m(self, one: Pass, seen: Pass, step_m: float) -> float | None:
        """How far `one` must be moved to line up with a sighting of it. None if that is of something else."""
        view_m = self._belt.view_m
        apart_m = max(one.left_m - seen.right_m, seen.left_m - one.right_m)
        if apart_m > 0.02 * view_m or is_splice(one.label) != is_splice(seen.label):
            return None
        slack_m, counted_m = 0.1 * view_m + 0.1 * step_m, seen.odometer_m - one.odometer_m
        # A belt that is slower than the odometer leaves a defect anywhere between where it was and where it is due.
        lag_m = counted_m if one.slipped_m > slack_m else min(counted_m, step_m)
        ends = (
            (one.has_start and seen.has_start, seen.start_m - one.start_m),
            (one.has_end and seen.has_end, seen.end_m - one.end_m),
        )
        shifts_m = [shift_m for seen_twice, shift_m in ends if seen_twice]
        if counted_m and shifts_m and all(-slack_m < shift_m < lag_m + slack_m for shift_m in shifts_m):
            return sum(shifts_m) / len(shifts_m)
        return 0.0 if max(one.start_m - seen.end_m, seen.start_m - one.end_m) < slack_m else None

    def gone(self, odometer_m: float, clock_s: float) -> list[Pass]:
        """Remove and give the passes that are over. A rip all round the loop ends once a revolution."""
        belt = self._belt
        linger_s = _LINGER_S + belt.view_m / belt.speed_m_s
        over = [
            one
            for one in self._open
            if clock_s - one.clock_s > linger_s
            or (one.clock_s < clock_s and odometer_m - one.end_m > 1.2 * belt.view_m and one.slipped_m < belt.view_m)
            or one.length_m >= belt.loop_m
        ]
        self._open = [one for one in self._open if one not in over]
        return over


def is_splice(label: str) -> bool:
    return any(word in label.casefold() for word in ("splice", "joint"))
