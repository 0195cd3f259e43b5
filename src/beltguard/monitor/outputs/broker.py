"""Events and state on an MQTT broker.

All sources share one retained state message, because a last will can replace only one. A dead monitor therefore leaves
no source looking healthy.
"""

import json
import time
from collections.abc import Collection, Mapping
from typing import Any

from paho.mqtt.client import MQTTMessageInfo

from beltguard.core.errors import UsageError
from beltguard.monitor.address import Address
from beltguard.monitor.mqtt import SCHEMES, Connection
from beltguard.monitor.outputs.delivery import Output
from beltguard.monitor.site import BrokerSettings
from beltguard.monitor.store import Event

_WAIT_S = 2.0


class Broker(Output):
    name = "mqtt"

    def __init__(self, settings: BrokerSettings, sources: Collection[str]) -> None:
        address = Address(settings.url, "mqtt.url", SCHEMES)
        self._topic = address.parts.path.strip("/") or "beltguard"
        if {*"+#"} & {*self._topic}:
            raise UsageError("mqtt.url: a topic to publish on cannot hold + or #.")
        self._connection = Connection(address, settings.ca_file)
        self._client = self._connection.client
        self._will = _state(False, {name: {"state": "unknown", "reason": "watch is not running"} for name in sources})
        self._client.will_set(f"{self._topic}/state", self._will, qos=1, retain=True)
        self._client.on_publish = lambda _client, _data, mid, *_: self._taken.add(mid)
        self._taken: set[int] = set()
        self._shown, self._shown_at = "", 0.0
        self._in_flight: tuple[int, MQTTMessageInfo] | None = None

    @property
    def problem(self) -> str:  # type: ignore[override]
        return self._connection.problem

    def start(self) -> None:
        self._connection.start(lambda: setattr(self, "_shown", ""))

    def send(self, event: Event) -> bool:
        if not self._until(lambda: not self.problem):
            return False
        # The client itself sends an unconfirmed message again after it reconnects.
        if self._in_flight is None or self._in_flight[0] != event["id"]:
            self._taken.clear()
            self._in_flight = event["id"], self._client.publish(f"{self._topic}/events", json.dumps(event), qos=1)
        mid = self._in_flight[1].mid
        return self._until(lambda: mid in self._taken)

    def show(self, states: Mapping[str, Any]) -> None:
        state = _state(True, states)
        if not self.problem and state != self._shown and time.monotonic() - self._shown_at > 0.5:
            self._shown, self._shown_at = state, time.monotonic()
            self._client.publish(f"{self._topic}/state", state, qos=1, retain=True)

    def close(self) -> None:
        if not self.problem:  # the broker sends no will after a polite goodbye
            self._taken.clear()
            mid = self._client.publish(f"{self._topic}/state", self._will, qos=1, retain=True).mid
            self._until(lambda: mid in self._taken)
        self._connection.close()

    @staticmethod
    def _until(condition: Any) -> bool:
        deadline = time.monotonic() + _WAIT_S
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.005)
        return condition()


def _state(running: bool, sources: Mapping[str, Any]) -> str:
    states = {source["state"] for source in sources.values()}
    worst = next((state for state in ("alarm", "unknown") if state in states), "ok")
    return json.dumps({"running": running, "state": worst, "sources": sources})
