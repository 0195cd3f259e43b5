"""Live sources on loopback. A test waits for what must happen, and asserts on order and counts, never on speed."""

import json
import signal
import socket
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from beltguard.monitor import plant
from beltguard.monitor.address import Address
from beltguard.monitor.outputs.broker import Broker
from beltguard.monitor.site import BrokerSettings
from beltguard.monitor.sources.camera import Camera
from beltguard.monitor.store import Store
from beltguard.rfid.sample import reader_log
from beltguard.vision.images import encode, write_image
from beltguard.vision.video import probe, write_video
from tests.monitor import parts
from tests.monitor.parts import PASSWORD, mjpeg_camera, told, until, watching

PROMPT = {"persistence_s": 0.3, "clear_s": 0.3}
TAG = plant.TAGS[0]


def stored(folder):
    with closing(sqlite3.connect(folder / "events.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
        return [json.loads(body) | {"id": id_} for id_, body in db.execute("SELECT id, body FROM events")]


def assert_password_is_nowhere(watcher, folder):
    texts = [json.dumps(watcher.events).encode(), "".join(watcher.messages).encode()]
    texts += [path.read_bytes() for path in folder.glob("events.db*")]
    assert not any(form in text for text in texts for form in (PASSWORD.encode(), b"a%40b", b"b#c/d"))


def test_a_silent_camera_goes_offline_and_comes_back_and_ctrl_c_works_meanwhile(watcher, belt, drift_model, tmp_path):
    with mjpeg_camera(lambda: belt(True), password=PASSWORD) as camera:
        source = {"input": camera.url, "model": drift_model, "offline_s": 2} | PROMPT
        running = watcher({"sources": {"belt": source}}, PASSWORD=PASSWORD)
        running.wait_for("alignment raised")
        before = len(running.events)
        camera.picture = lambda: None
        running.wait_for("offline raised", times=told(running.events).count("offline raised") + 1)
        camera.picture = belt
        running.wait_for("alignment cleared")
        assert told(running.events)[before:] == ["offline raised", "offline cleared", "alignment cleared"]
        camera.picture = lambda: None
        running.wait_for("offline raised", times=told(running.events).count("offline raised") + 1)
        assert running.end(signal.SIGINT) == 0
    assert "Traceback" not in "".join(running.messages)
    assert_password_is_nowhere(running, tmp_path)


def test_a_slow_model_gets_the_newest_frame_and_drops_are_counted(belt):
    shade = {"now": 0}
    with mjpeg_camera(lambda: np.full((64, 64, 3), shade["now"], np.uint8), fps=50) as camera:
        source = Camera("belt", Address(camera.url, "input", ("http",)), None, None)
        with closing(source.ticks(threading.Event())) as ticks:
            next(tick for tick in ticks if tick.fresh)
            until(lambda: source.dropped > 10)  # the model is busy all this while
            shade["now"], dropped = 200, source.dropped
            until(lambda: source.dropped > dropped + 25)
            assert next(ticks).item.rgb.mean() == pytest.approx(200, abs=2)


def test_cameras_that_fail_do_not_hold_up_another(belt, drift_model):
    with mjpeg_camera(lambda: belt(True)) as camera, socket.create_server(("127.0.0.1", 0)) as never_answers:
        hanging = f"rtsp://127.0.0.1:{never_answers.getsockname()[1]}/belt"
        inputs = dict.fromkeys("abc", hanging) | {
            "refused": f"http://127.0.0.1:{parts.free_port()}/",
            "good": camera.url,
        }
        sources = {name: {"input": url, "model": drift_model} | PROMPT for name, url in inputs.items()}
        sources = {name: one | {"offline_s": 0.5 if name == "refused" else 600} for name, one in sources.items()}
        with watching({"sources": sources}) as events:
            until(lambda: told(events, "good") and told(events, "refused"))
            assert [told(events, name) for name in inputs] == [[], [], [], ["offline raised"], ["alignment raised"]]


def test_a_real_rtsp_server_with_a_login_and_a_camera_that_is_killed(
    watcher, cli, belt, drift_model, tmp_path, monkeypatch
):
    write_video(tmp_path / "raw.mp4", (belt(True) for _ in range(40)), 20, (240, 136))
    video = parts.h264("raw.mp4", "belt.mp4", "-g", "10")
    with parts.mediamtx(tmp_path) as server:
        url = f"rtsp://me:$PASSWORD@127.0.0.1:{server.port}/belt"
        sources = {"belt": {"input": url}, "wrong": {"input": url.replace("me:", "you:")}}
        sources = {name: one | {"model": drift_model, "offline_s": 3} | PROMPT for name, one in sources.items()}
        with parts.rtsp_camera(video, server.port):
            running = watcher({"sources": sources}, PASSWORD=PASSWORD)
            running.wait_for("alignment raised", "belt")
            outages = told(running.events, "belt").count("offline raised")
        running.wait_for("offline raised", "belt", outages + 1)
        with parts.rtsp_camera(video, server.port):
            running.wait_for("offline cleared", "belt", outages + 1)
            monkeypatch.setenv("PASSWORD", PASSWORD)
            assert cli("record", url, "--out", "new.mp4", "--minutes", 0.02).exit_code == 0
        assert running.end(signal.SIGTERM) == 0
    assert told(running.events, "belt").count("alignment raised") == 1
    assert told(running.events, "wrong") == ["offline raised"]
    assert probe(tmp_path / "new.mp4").size == (240, 136)
    assert_password_is_nowhere(running, tmp_path)


def test_no_event_is_lost_when_the_broker_and_then_watch_are_killed(watcher, belt, drift_model, tmp_path):
    broker = parts.mosquitto(tmp_path, secure=True)
    with mjpeg_camera(belt) as camera, broker, parts.subscriber(broker.port, "plant/#", tmp_path / "ca.pem") as client:
        site = {"sources": {"belt": {"input": camera.url, "model": drift_model} | PROMPT}}
        site["mqtt"] = {"url": f"mqtts://me:$PASSWORD@127.0.0.1:{broker.port}/plant", "ca_file": "ca.pem"}
        states = lambda: [one["state"] for one in client.heard if "sources" in one]  # noqa: E731
        first = watcher(site, PASSWORD=PASSWORD)
        until(lambda: "ok" in states())
        camera.picture = lambda: belt(True)
        until(lambda: "alarm" in states() and any("event" in one for one in client.heard))

        broker.__exit__()
        camera.picture = belt
        first.wait_for("alignment cleared")
        camera.picture = lambda: belt(True)
        first.wait_for("alignment raised", times=2)
        first.kill()
        assert told(stored(tmp_path)) == ["alignment raised", "alignment cleared", "alignment raised"]

        broker.__enter__()
        until(client.is_connected)
        second = watcher(site, PASSWORD=PASSWORD)
        until(lambda: len({one["id"] for one in client.heard if "event" in one}) == 3)
        camera.picture = belt
        second.wait_for("alignment cleared")  # the alarm that the first run raised
        until(lambda: states()[-1] == "ok" and any(one.get("id") == 4 for one in client.heard))
        second.kill()
        until(lambda: states()[-1] == "unknown")
        with parts.subscriber(broker.port, "plant/state", tmp_path / "ca.pem") as latecomer:
            (will,) = until(lambda: latecomer.heard)

    assert will["running"] is False and will["sources"]["belt"]["state"] == "unknown"
    assert list({one["id"]: one for one in client.heard if "event" in one}.values()) == stored(tmp_path)
    assert len(stored(tmp_path)) == 4
    assert_password_is_nowhere(second, tmp_path)


@pytest.mark.parametrize(
    ("login", "ca_file", "words"), [("me:$P@", None, "not trusted"), ("you:$P@", "ca.pem", "refuses")]
)
def test_a_broker_that_is_not_trusted_or_refuses_the_login_is_named(tmp_path, monkeypatch, login, ca_file, words):
    monkeypatch.setenv("P", PASSWORD)
    with parts.mosquitto(tmp_path, secure=True) as server:
        settings = BrokerSettings(url=f"mqtts://{login}127.0.0.1:{server.port}", ca_file=ca_file)
        with closing(Broker(settings, ["belt"])) as broker:
            broker.start()
            assert until(lambda: words in broker.problem)


def test_a_webhook_gets_every_event_in_order_after_it_fails(belt, drift_model, monkeypatch):
    answers, taken = [500, 302], []

    def post(request):
        body = json.loads(request.rfile.read(int(request.headers["Content-Length"])))
        taken.extend([] if answers else [(request.headers["Authorization"], body)])
        request.send_response(answers.pop() if answers else 204)
        request.send_header("Location", "/elsewhere")
        request.end_headers()

    monkeypatch.setenv("TOKEN", "s3cret")
    with mjpeg_camera(lambda: belt(True)) as camera, parts.http_server(post=post) as port:
        site = {"sources": {"belt": {"input": camera.url, "model": drift_model} | PROMPT}}
        with watching(site | {"webhook": {"url": f"http://127.0.0.1:{port}/", "token": "$TOKEN"}}) as events:
            until(lambda: events)
            camera.picture = belt
            until(lambda: len(taken) == 2)
    assert taken == [("Bearer s3cret", event) for event in events]


def test_a_folder_that_fills_is_judged_once_across_a_restart(belt, drift_model, tmp_path):
    site = {"sources": {"belt": {"input": "uploads", "model": drift_model, "persistence_s": 0, "clear_s": 0}}}
    with watching(site) as first:
        write_image(tmp_path / "uploads/day 1/Öl.jpg", belt(True))
        until(lambda: first)
        jpeg = encode(belt())
        with (tmp_path / "uploads/slow.jpg").open("wb", buffering=0) as file:
            file.write(jpeg[:900])
            time.sleep(1.2)
            file.write(jpeg[900:])
        until(lambda: len(first) == 2)
    write_image(tmp_path / "uploads/meanwhile.jpg", belt(True))
    with watching(site) as second:
        until(lambda: second)
    assert [event["file"] for event in first + second] == ["Öl.jpg", "slow.jpg", "meanwhile.jpg"]
    assert told(first + second) == ["alignment raised", "alignment cleared", "alignment raised"]


def test_photos_that_come_seldom_still_add_up_to_an_alarm(belt, drift_model, tmp_path):
    source = {"input": "uploads", "model": drift_model, "offline_s": 0.5, "persistence_s": 0.3}
    with watching({"sources": {"belt": source}}) as events:
        for at in (1, 2):
            until(lambda at=at: told(events).count("offline raised") == at)
            write_image(tmp_path / f"uploads/{at}.jpg", belt(True))
        until(lambda: "alignment raised" in told(events))


def test_a_clip_that_grows_is_taken_up_where_it_was_left(belt, drift_model, tmp_path):
    write_video(tmp_path / "raw.mp4", (belt(drifted=10 <= at < 40) for at in range(90)), 5, (240, 136))
    whole = parts.h264("raw.mp4", tmp_path / "whole.ts", "-g", "5", "-crf", "18").read_bytes()
    (tmp_path / "clips").mkdir()
    with watching({"sources": {"belt": {"input": "clips", "model": drift_model}}}) as events:
        (tmp_path / "clips/now.ts").write_bytes(whole[: len(whole) * 6 // 10 // 188 * 188])
        until(lambda: events)
        (tmp_path / "clips/now.ts").write_bytes(whole)
        until(lambda: len(events) == 2)
    assert [(what, event["frame"]) for what, event in zip(told(events), events, strict=True)] == [
        ("alignment raised", 35), ("alignment cleared", 65),
    ]  # fmt: skip


def test_an_alarm_of_a_model_that_was_replaced_is_cleared(drift_model, tmp_path):
    with closing(Store(tmp_path / "events.db", create=True)) as store:
        store.enrol("caller")
        store.raise_incident("belt", "roller", "left", 1.75e9, {}, None)
    with watching({"sources": {"belt": {"input": "uploads", "model": drift_model}}}) as events:
        until(lambda: len(events) == 2)
    assert told(events) == ["roller raised", "roller cleared"]


def test_a_growing_log_with_a_title_a_garbled_line_a_restart_and_a_rotation(tag_model):
    def text(crack, start_s, header=False):
        reads = reader_log(np.random.default_rng(start_s), {TAG: crack}, 12, 1.75e9 + start_s)
        return ("Reader 7, north drive\n" if header else "") + reads.to_csv(
            index=False, header=header, sep=";", decimal=","
        )

    log, site = (
        Path("reads.csv"),
        {"sources": {"tags": {"input": "reads.csv", "model": tag_model, "settings": {"silent_after_s": 900}}}},
    )
    with watching(site) as first, log.open("w", buffering=1) as file:
        cracked = text("vertical", 12)
        file.write(text(None, 0, header=True) + "garbled;;;loud;;\n" + cracked[:25])
        time.sleep(0.7)
        file.write(cracked[25:])
        until(lambda: first)
    with watching(site) as second:
        with log.open("a") as file:
            file.write(text(None, 100))
        until(lambda: second)
        log.replace("reads.old.csv")
        log.write_text(text("vertical", 200, header=True) + text("vertical", 212) * 4)
        until(lambda: len(second) == 2)
    assert told(first + second) == ["rfid raised", "rfid cleared", "rfid raised"]


def test_tag_reads_from_an_mqtt_topic(tag_model, tmp_path):
    reads = (
        reader_log(np.random.default_rng(0), {TAG: "vertical"}, 600).rename(columns={"epc": "EPC"}).to_dict("records")
    )
    with parts.mosquitto(tmp_path) as broker, parts.subscriber(broker.port, "unused") as client:
        source = {"input": f"mqtt://127.0.0.1:{broker.port}/reader/#", "model": tag_model}
        with watching({"sources": {"tags": source}}) as events:

            def publish():
                for message in (
                    "{broken",
                    json.dumps({"data": reads.pop(0)}),
                    json.dumps([reads.pop(0) for _ in range(9)]),
                ):
                    client.publish("reader/7", message)
                return events

            until(publish)
    assert (told(events)[0], events[0]["subject"]) == ("rfid raised", TAG)
