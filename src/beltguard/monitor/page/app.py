"""What the status page asks for, and who may ask."""

import hmac
from collections.abc import Sequence
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, abort, request

from beltguard.monitor.belt.listing import listing
from beltguard.monitor.journal import NOT_ALARMS, is_alarm
from beltguard.monitor.outputs.delivery import Output
from beltguard.monitor.station import Station
from beltguard.monitor.store import Store

_MOST_SHOWN = 200
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ip_address(host).is_loopback
    except ValueError:
        return False


def create_app(stations: Sequence[Station], outputs: Sequence[Output], store: Store, token: str | None) -> Flask:
    app = Flask(__name__)

    @app.before_request
    def guard() -> Response | None:
        if token is None:
            # Another site can point its own name at 127.0.0.1, and its scripts would then count as ours.
            if not is_loopback(urlsplit(f"//{request.host}").hostname or ""):
                abort(403)
        else:
            given = request.authorization and (request.authorization.token or request.authorization.password)
            if not hmac.compare_digest((given or "").encode(), token.encode()):
                asked = {"WWW-Authenticate": 'Basic realm="beltguard", charset="UTF-8"'}
                return Response("Give any user name, and the page's token as the password.", 401, asked)
        # Another site's form cannot add a header, and its script may not without a consent that we never give.
        if request.method == "POST" and "X-Beltguard" not in request.headers:
            abort(403)
        return None

    @app.after_request
    def protect(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("status.html")

    @app.get("/status.json")
    def status() -> dict[str, Any]:
        sources = [station.status() for station in stations]
        for source in (source for source in sources if "belt" in source):
            source["belt"]["defects"] = [one for one in listing(store, source["name"]) if one["status"] != "gone"]
        problems = [f"{output.name}: {output.problem}" for output in outputs if output.problem]
        return {"sources": sources, "incidents": _needing_attention(store), "problems": problems}

    @app.get("/sources/<int:at>.jpg")
    def picture(at: int) -> Response:
        jpeg = stations[at].picture() if at < len(stations) else None
        return Response(jpeg, mimetype="image/jpeg") if jpeg else abort(404)

    @app.get(f"/incidents/<int(max={2**62}):incident>.jpg")
    def snapshot(incident: int) -> Response:
        found = store.snapshot(incident)
        return Response(found.marked, mimetype="image/jpeg") if found else abort(404)

    @app.post(f"/incidents/<int(max={2**62}):incident>/<any(acknowledge, false):action>")
    def press(incident: int, action: str) -> tuple[str, int]:
        return ("", 204) if store.acknowledge(incident, false=action == "false") else abort(404)

    return app


def _needing_attention(store: Store) -> list[dict[str, Any]]:
    """What is open, and alarms that ended before anyone saw them: a tear is out of view within a second."""
    others = NOT_ALARMS
    condition = f"""ended_at IS NULL OR (acknowledged_at IS NULL AND kind NOT IN ({", ".join("?" * len(others))}))
                    ORDER BY acknowledged_at IS NOT NULL, ended_at IS NOT NULL, id DESC LIMIT {_MOST_SHOWN}"""
    return [one | {"is_alarm": is_alarm(one["kind"])} for one in store.incidents(condition, *others)]
