"""One defect, and what its passes say of its size."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from statistics import median
from typing import Any, Self

from beltguard.core.alarms import DAY_S
from beltguard.monitor.belt.passes import Pass

_MEASURES = 5


@dataclass(eq=False)
class Defect:
    """The fields down to `recent_sizes` are stored. A size is (Unix time, length in metres, width in metres)."""

    label: str
    across_m: float
    first_seen: float
    last_seen: float
    number: int = 0
    """0 while only a weak sighting or two speak for it."""
    score: float = 0.0
    passes: int = 0
    place_m: float = 0.0
    loop_m: float = 0.0
    picture_m: float = 0.0
    """The width of the camera's picture on the belt."""
    alarm_length_m: float = 0.0
    """The length that its last alarm was for."""
    gone: bool = False
    first_sizes: list[list[float]] = field(default_factory=list)
    recent_sizes: list[list[float]] = field(default_factory=list)

    odds: float = math.inf
    """The log of the odds that it is real."""
    odometer_m: float = 0.0
    seen_m: float = 0.0
    """With `odometer_m`, the counts at its last pass."""

    @classmethod
    def restored(cls, facts: Mapping[str, Any]) -> Self:
        return cls(**facts)

    def facts(self) -> dict[str, Any]:
        return {name: v for name, v in asdict(self).items() if name not in ("odds", "odometer_m", "seen_m")}

    def add(self, seen: Pass) -> None:
        self.passes, self.last_seen, self.gone = self.passes + 1, max(self.last_seen, seen.time), False
        self.across_m += (seen.across_m - self.across_m) / min(self.passes, _MEASURES)
        if seen.score > self.score:
            self.label, self.score = seen.label, seen.score
        size = [seen.time, seen.length_m, seen.width_m]
        self.recent_sizes = [*self.recent_sizes, size][-_MEASURES:]
        self.first_sizes = [*self.first_sizes, size][:_MEASURES]

    @property
    def subject(self) -> str:
        return f"defect {self.number}"

    @property
    def length_m(self) -> float:
        return median(size[1] for size in self.recent_sizes[-3:])

    @property
    def width_m(self) -> float:
        return median(size[2] for size in self.recent_sizes[-3:])

    @property
    def growth(self) -> tuple[float, float] | None:
        """Metres gained, and the days that it took, between its first passes and as many of its latest."""
        if not (count := min(_MEASURES, self.passes // 2)):
            return None
        first, last = self.first_sizes[:count], self.recent_sizes[-count:]
        seconds, metres = (median(s[at] for s in last) - median(s[at] for s in first) for at in (0, 1))
        return metres, seconds / DAY_S
