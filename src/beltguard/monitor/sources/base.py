"""What every source gives."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from threading import Event
from typing import Any, Protocol

POLL_S = 0.5


@dataclass(frozen=True)
class Tick:
    """An item from a source or, about twice a second while a live one has none, word that time has passed."""

    clock_s: float
    """The source's own clock, which never runs backwards. Rules count on it."""
    time: float
    """Unix time, for events."""
    item: Any = None
    fresh: bool = True
    """Whether the source really sent something."""
    problem: str = ""
    """Why it sent nothing, if that is known."""


def idle(clock_s: float, problem: str = "", item: Any = None) -> Tick:
    return Tick(clock_s, time.time(), item, fresh=False, problem=problem)


class Bookmarks(Protocol):
    """Where a source notes how far it has got, so that a restart neither repeats nor skips."""

    def read(self) -> dict[str, Any]: ...

    def write(self, values: Mapping[str, Any]) -> None: ...


class NoBookmarks:
    def read(self) -> dict[str, Any]:
        return {}

    def write(self, values: Mapping[str, Any]) -> None:
        pass


class Source(ABC):
    live = True
    """A live source never ends. A recording raises `DataError` if it cannot be read to its end."""
    offline_s: float | None = None
    """How long it may send nothing. None: that depends on how often it has sent so far."""
    continuous = True
    """Whether a long pause means that something went unseen. A folder may get one photo a day."""
    dropped = 0
    """Frames that came while the last was being judged, or reads that could not be used."""

    @abstractmethod
    def ticks(self, stop: Event) -> Iterator[Tick]: ...


class Throttle:
    """Passes at most `fps` frames a second, evenly."""

    def __init__(self, fps: float | None) -> None:
        self._gap_s, self._due_s = 1 / fps if fps else 0.0, float("-inf")

    def passes(self, clock_s: float) -> bool:
        # A little early counts, or a camera that sends exactly `fps` would lose every frame that jitters.
        jitter_s = min(self._gap_s / 4, 0.05)
        if clock_s < self._due_s - jitter_s:
            return False
        self._due_s = (self._due_s if clock_s - self._due_s < self._gap_s else clock_s) + self._gap_s
        return True
