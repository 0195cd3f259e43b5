import os
import re
import socket
from contextlib import closing

import pytest
import requests

import beltguard
from beltguard.core.errors import UsageError
from beltguard.monitor.page.app import create_app
from beltguard.monitor.store import Store
from tests.monitor import parts
from tests.monitor.parts import mjpeg_camera, told

NAME = "<img src=x onerror=alert(1)> taśma"


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
    executable = os.environ.get("CHROMIUM") or parts.program("chromium")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=executable, args=quiet)) as one,
    ):
        yield one


def test_the_page_in_chromium(browser, watcher, belt, drift_model, cli, tmp_path):
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    with mjpeg_camera(lambda: belt(True)) as camera:
        source = {"input": camera.url, "model": drift_model, "persistence_s": 0.3, "clear_s": 0.3}
        running = watcher({"sources": {NAME: source}, "page": {"port": 0}})
        address = re.search(r"http://\S+", running.said("Status page")).group()
        page, errors = browser.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(address)
        expect(page.locator(".source .name")).to_have_text(f"{NAME} (alignment)")
        expect(page.locator(".source .state")).to_have_text("alarm")
        expect(page.locator(".source .summary")).to_contain_text("offset +1")
        for picture in page.locator(".source img"), page.locator(".incident img"):
            expect(picture).to_have_js_property("naturalWidth", 240)

        def other_site(request):
            request.send_response(200)
            request.send_header("Content-Type", "text/html")
            request.end_headers()
            request.wfile.write(
                f'<form method="post" action="{address}incidents/1/false"><button>Win</button></form>'.encode()
            )

        with parts.http_server(other_site) as port:
            other = browser.new_page()
            other.goto(f"http://127.0.0.1:{port}/")
            script = "([url, options]) => fetch(url, {method: 'POST', ...options}).then(() => 0, () => 0)"
            for options in {"mode": "no-cors"}, {"headers": {"X-Beltguard": "1"}}:
                other.evaluate(script, [f"{address}incidents/1/false", options])
            other.click("button")
            expect(other.locator("h1")).to_have_text("Forbidden")
        assert requests.get(f"{address}status.json", timeout=30).json()["incidents"][0]["acknowledged_at"] is None

        page.get_by_role("button", name="Acknowledge").click()
        running.wait_for("alignment acknowledged")
        page.get_by_role("button", name="Mark false").click()
        running.wait_for("alignment acknowledged", times=2)
        camera.picture = belt
        expect(page.locator("header")).to_contain_text("All normal")
        assert cli("report", "events.db", "--false-frames", "false").exit_code == 0  # while watch is running
        running.kill()
        expect(page.locator("header")).to_contain_text("the state is unknown")

    assert told(running.events) == [f"alignment {what}" for what in ("raised", *["acknowledged"] * 2, "cleared")]
    assert [event.get("false_alarm") for event in running.events] == [None, False, True, None]
    assert len(list(tmp_path.glob("false/*/*.jpg"))) == 1
    assert not errors


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "events.db", create=True)) as opened:
        opened.end_incident(opened.raise_incident("belt", "tear", "", 1.75e9, {}, None), 1.75e9 + 1, {})
        yield opened


def test_an_alarm_that_has_ended_stays_until_it_is_acknowledged(store):
    client = create_app([], [], store, None).test_client()
    assert len(client.get("/status.json").json["incidents"]) == 1
    assert client.post("/incidents/1/acknowledge", headers={"X-Beltguard": "1"}).status_code == 204
    assert client.get("/status.json").json["incidents"] == []
    assert client.post("/incidents/2/false", headers={"X-Beltguard": "1"}).status_code == 404


def test_without_a_token_only_loopback_names_are_served(store):
    client = create_app([], [], store, None).test_client()
    hosts = ["127.0.0.1:8321", "localhost", "[::1]:8321", "example.com:8321", "127.0.0.1.example.com"]
    assert [client.get("/status.json", headers={"Host": host}).status_code for host in hosts] == [200] * 3 + [403] * 2


def test_with_a_token_nothing_is_served_without_it(store):
    app = create_app([], [], store, "correct hörse battery")
    client, paths = app.test_client(), ["/", "/status.json", "/static/status.js", "/sources/0.jpg", "/incidents/1.jpg"]
    assert {client.get(path, auth=auth).status_code for path in paths for auth in (None, ("me", "wrong"))} == {401}
    assert client.get("/status.json", auth=("anyone", "correct hörse battery")).status_code == 200
    assert client.post("/incidents/1/false", auth=("anyone", "correct hörse battery")).status_code == 403


@pytest.mark.parametrize(("page", "words"), [({"host": "0.0.0.0"}, "needs page.token"), ({"token": "$SHORT"}, "12")])
def test_another_address_needs_a_long_token(drift_model, monkeypatch, page, words):
    monkeypatch.setenv("SHORT", "1234")
    with pytest.raises(UsageError, match=words):
        next(beltguard.watch({"sources": {"belt": {"input": "belt.mp4", "model": drift_model}}, "page": page}))


def test_a_port_that_is_taken_is_named(drift_model):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(beltguard.BeltguardError, match=r"page\.port"):
        site = {"sources": {"belt": {"input": "belt.mp4", "model": drift_model}}}
        next(beltguard.watch(site | {"page": {"port": taken.getsockname()[1]}}))
