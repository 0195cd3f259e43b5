"""A connection to an MQTT broker that keeps trying."""

import ssl
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self
from urllib.parse import unquote

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from beltguard.core.errors import UsageError
from beltguard.monitor.address import Address

SCHEMES = ("mqtt", "mqtts")
KEEPALIVE_S = 15


class Connection:
    def __init__(self, address: Address, ca_file: Path | None, subscription: str | None = None) -> None:
        parts, self.client = address.parts, Client(CallbackAPIVersion.VERSION2)
        self._where = parts.hostname or "", parts.port or (8883 if parts.scheme == "mqtts" else 1883)
        self.problem = "not connected to the broker yet"
        """Empty while connected."""
        if subscription is not None and not _is_filter(subscription):
            raise UsageError("input: name the topic after the broker, as in mqtt://broker/reader/reads.")
        if parts.username:
            self.client.username_pw_set(unquote(parts.username), unquote(parts.password or "") or None)
        if parts.scheme == "mqtts":
            try:
                self.client.tls_set_context(ssl.create_default_context(cafile=ca_file))
            except OSError as error:
                raise UsageError(f"ca_file: {ca_file} cannot be read as a PEM certificate.") from error
        elif ca_file:
            raise UsageError("ca_file is for TLS, so the address must start with mqtts://.")

    def start(self, on_connect: Callable[[], Any]) -> Self:
        """Connect in the background. `on_connect` runs after every connection, the later ones too."""

        def connected(_client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
            self.problem = f"the broker refuses the connection ({reason})" if reason.is_failure else ""
            if not reason.is_failure:
                on_connect()

        def failed(*_: Any) -> None:
            untrusted = isinstance(sys.exception(), ssl.SSLCertVerificationError)
            self.problem = "the broker's certificate is not trusted" if untrusted else "the broker cannot be reached"

        def dropped(*_: Any) -> None:
            self.problem = self.problem or "the connection to the broker was lost"

        self.client.on_connect, self.client.on_connect_fail, self.client.on_disconnect = connected, failed, dropped
        self.client.reconnect_delay_set(1, 8)
        self.client.connect_async(*self._where, KEEPALIVE_S)
        self.client.loop_start()
        return self

    def close(self) -> None:
        self.client.disconnect()
        self.client.loop_stop()


def _is_filter(topic: str) -> bool:
    """Whether wildcards stand alone in their level, and `#` only in the last."""
    levels = topic.split("/")
    return bool(topic) and "#" not in levels[:-1] and all(one in "+#" or not {*"+#"} & {*one} for one in levels)
