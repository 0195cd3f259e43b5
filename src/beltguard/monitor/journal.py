"""One source's incidents: each is raised once and cleared once."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from beltguard.monitor.store import Snapshot, Store

FAULTS = ("offline", "error", "dark", "frozen", "blurred", "blind", "silent")
"""The kinds of incident that make a source's state unknown."""
UNSEEN = "unseen"
"""The warning that belt passes between frames."""
ADRIFT = "adrift"
"""The warning that no defect comes round again where it is due."""
NOT_ALARMS = (*FAULTS, UNSEEN, ADRIFT)

Photographer = Callable[[], Snapshot | None]


def is_alarm(kind: str) -> bool:
    """Whether an incident is about the plant, and not about the monitor."""
    return kind not in NOT_ALARMS


class Journal:
    """An incident is known by its kind and its subject, such as a roller, a tag or a defect."""

    def __init__(self, store: Store, source: str) -> None:
        self.store, self.source = store, source
        self.now = time.time()
        self.place: dict[str, Any] = {}
        """Where the current item is in its file, for each event."""
        self.photographer: Photographer = lambda: None
        left = store.incidents("source = ? AND ended_at IS NULL", source)
        self.open = {(one["kind"], one["subject"]): one["id"] for one in left}
        """What an earlier run left open stays open, so that a restart raises nothing twice."""
        self._messages = {one["id"]: one["details"].get("message", "") for one in left}

    def standing(self) -> list[tuple[tuple[str, str], str]]:
        """The open incidents and their messages, without defects that someone has marked false. Any thread may ask."""
        return [
            (key, self._messages.get(incident, ""))
            for key, incident in self.open.copy().items()
            if not (key[1].startswith("defect ") and incident in self.store.dismissed)
        ]

    def subjects(self, kind: str) -> list[str]:
        return [subject for its_kind, subject in self.open if its_kind == kind]

    def raise_(
        self, kind: str, subject: str, message: str, details: Mapping[str, Any] = {}, by: Photographer | None = None
    ) -> None:
        """Raise an incident, unless it is open already."""
        if (kind, subject) not in self.open:
            told = {"message": message} | self.place | dict(details)
            incident = self.store.raise_incident(
                self.source, kind, subject, self.now, told, (by or self.photographer)()
            )
            self._messages[incident], self.open[kind, subject] = message, incident

    def clear(self, kind: str, subject: str = "", message: str = "back to normal") -> None:
        """Clear an incident, if it is open."""
        if incident := self.open.pop((kind, subject), None):
            del self._messages[incident]
            self.store.end_incident(incident, self.now, {"message": message} | self.place)

    def rename(self, kind: str, subject: str, new_subject: str) -> None:
        self.open[kind, new_subject] = incident = self.open.pop((kind, subject))
        self.store.rename(incident, new_subject)

    def end(self) -> None:
        """Close what is open without calling it cleared: nobody knows how it went on."""
        while self.open:
            self.store.end_incident(self.open.popitem()[1], self.now, None)
        self._messages.clear()
