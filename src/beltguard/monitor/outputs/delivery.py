"""Each output works through the stored events in order, so an outage or a restart delays them and loses none."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from threading import Event as Signal
from typing import Any

from beltguard.core.progress import say
from beltguard.monitor.store import Event, Store

_LONGEST_RETRY_S = 10.0
_QUIET_S = 3.0


class Output(ABC):
    name: str
    problem = ""
    """Why events are not getting through."""

    def start(self) -> None:  # noqa: B027
        """Connect, if this output keeps a connection."""

    @abstractmethod
    def send(self, event: Event) -> bool:
        """Whether the other side has taken the event. If not, it is offered again."""

    def show(self, states: Mapping[str, Any]) -> None:  # noqa: B027
        """Take the state of every source, several times a second."""

    def close(self) -> None:  # noqa: B027
        """Disconnect."""


def deliver(output: Output, store: Store, finish: Signal) -> None:
    """Send events until `finish` is set and there are none left, or one fails."""
    retry_s, said, began = 0.0, "", time.monotonic()
    while True:
        last_round = finish.is_set()
        events = store.undelivered(output.name, wait_s=0 if last_round else 0.25)
        failed = False
        for event in events:
            if failed := not output.send(event):
                break
            store.delivered(output.name, event)
        if last_round and (failed or not events):
            if failed:
                say(f"{output.name}: {output.problem or 'no answer'}; the next run sends the events that are left.")
            return
        if output.problem != said and time.monotonic() - began > _QUIET_S:
            said = output.problem
            say(f"{output.name}: {said}; events are kept until it works." if said else f"{output.name}: working again.")
        retry_s = min(2 * retry_s + 0.25, _LONGEST_RETRY_S) if failed else 0.0
        finish.wait(retry_s)
