"""Serving the status page from a thread."""

import logging
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from ipaddress import ip_address
from typing import Any

from waitress import create_server, wasyncore

from beltguard.core.errors import BeltguardError, UsageError
from beltguard.monitor.address import secret
from beltguard.monitor.outputs.delivery import Output
from beltguard.monitor.page.app import create_app, is_loopback
from beltguard.monitor.site import PageSettings
from beltguard.monitor.station import Station
from beltguard.monitor.store import Store

PORT = 8321
LEAST_TOKEN = 12

logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request has to wait


@contextmanager
def serving(
    settings: PageSettings, stations: Sequence[Station], outputs: Sequence[Output], store: Store
) -> Iterator[str]:
    """Serve the page until the block ends, and give its address."""
    token = secret(settings.token, "page.token") if settings.token else None
    if token is None and not is_loopback(settings.host):
        raise UsageError(f"page.host: other computers can reach {settings.host}, so the page needs page.token.")
    if token is not None and len(token) < LEAST_TOKEN:
        raise UsageError(f"page.token: a token needs at least {LEAST_TOKEN} characters.")
    listener = _listen(settings)
    connections: dict[int, Any] = {}
    app = create_app(stations, outputs, store, token)
    server = create_server(app, map=connections, sockets=[listener], ident="beltguard", max_request_body_size=1024)
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    host, port = listener.getsockname()[:2]
    host = socket.gethostname() if ip_address(host).is_unspecified else f"[{host}]" if ":" in host else host
    try:
        yield f"http://{host}:{port}/"
    finally:
        server.task_dispatcher.shutdown(timeout=1)
        server.trigger.pull_trigger(lambda: wasyncore.close_all(connections))
        thread.join(2)


def _listen(settings: PageSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    if settings.port is None:
        with suppress(OSError):
            return socket.create_server((settings.host, PORT), family=family)
    try:
        return socket.create_server((settings.host, settings.port or 0), family=family)
    except OSError as error:
        raise BeltguardError(
            f"The status page cannot listen: {error.strerror}. Change page.host or page.port."
        ) from error
