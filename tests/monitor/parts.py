"""Cameras, brokers and watchers that a test starts on loopback."""

import base64
import getpass
import hashlib
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
import yaml
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

import beltguard
from beltguard.vision.images import encode

PASSWORD = "a@b#c/d"


def until(condition, seconds=90):
    """Wait for something to be true, and give it. The deadline only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.03)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def program(name):
    return shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not installed")


def told(events, source=None):
    return [f"{event['kind']} {event['event']}" for event in events if source in (None, event["source"])]


class Watcher:
    def __init__(self, folder, site, environment, events=None):
        (folder / "site.yaml").write_text(yaml.safe_dump({"page": False} | site))
        command = [sys.executable, "-m", "beltguard", "watch", str(folder / "site.yaml")]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"}
        self.process = subprocess.Popen(command, env=os.environ | environment, **pipes)
        self.events, self.messages = [] if events is None else events, []
        self._readers = [
            threading.Thread(target=lambda: self.events.extend(map(json.loads, self.process.stdout))),
            threading.Thread(target=lambda: self.messages.extend(self.process.stderr)),
        ]
        for reader in self._readers:
            reader.start()

    def wait_for(self, what, source=None, times=1):
        until(lambda: told(self.events, source).count(what) >= times or self.process.poll() is not None)
        assert told(self.events, source).count(what) >= times, self.messages

    def said(self, words):
        return until(lambda: next((line for line in self.messages if words in line), None))

    def end(self, signal_number):
        self.process.send_signal(signal_number)
        return self.kill(after_s=60)

    def kill(self, after_s=0):
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(after_s)
        self.process.kill()
        for reader in self._readers:
            reader.join()
        self.process.communicate()
        return self.process.returncode


@contextmanager
def watching(site):
    """Watch in this process, and give the list that the events are added to."""
    events, stop = [], threading.Event()
    thread = threading.Thread(target=lambda: events.extend(beltguard.watch({"page": False} | site, stop)))
    thread.start()
    try:
        yield events
    finally:
        stop.set()
        thread.join()


@contextmanager
def http_server(get=None, post=None):
    handler = type("Handler", (BaseHTTPRequestHandler,), {"do_GET": get, "do_POST": post, "log_message": lambda *_: 0})
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@contextmanager
def mjpeg_camera(picture, fps=20, password=None):
    """An HTTP camera that sends what `camera.picture()` gives, and hangs while that is None."""
    camera = SimpleNamespace(picture=picture, sent=0, running=True)

    def get(request):
        if (
            password
            and request.headers["Authorization"] != "Basic " + base64.b64encode(f"me:{password}".encode()).decode()
        ):
            request.send_response(401)
            request.send_header("WWW-Authenticate", 'Basic realm="camera"')
            return request.end_headers()
        request.send_response(200)
        request.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        request.end_headers()
        with suppress(OSError):
            while camera.running:
                if (rgb := camera.picture()) is not None:
                    jpeg = encode(rgb)
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
                    request.wfile.write(head.encode() + jpeg + b"\r\n")
                    camera.sent += 1
                time.sleep(1 / fps)
        return None

    with http_server(get) as port:
        camera.url = f"http://{'me:$PASSWORD@' if password else ''}127.0.0.1:{port}/video"
        try:
            yield camera
        finally:
            camera.running = False


class Server:
    """A real program that listens on a port."""

    def __init__(self, command, port):
        self._command, self.port, self._process = [str(word) for word in command], port, None

    def __enter__(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        until(self._listens)
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _listens(self):
        assert self._process.poll() is None, f"{self._command[0]} did not start"
        with socket.socket() as probe:
            return self.port is None or probe.connect_ex(("127.0.0.1", self.port)) == 0


def mosquitto(folder, secure=False):
    """A broker that keeps its clients' sessions when it is killed. `secure` adds TLS and a login."""
    port = free_port()
    lines = [f"user {getpass.getuser()}", f"listener {port} 127.0.0.1", f"allow_anonymous {str(not secure).lower()}"]
    lines += ["persistence true", f"persistence_location {folder}/", "autosave_on_changes true", "autosave_interval 1"]
    if secure:
        certificate = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out ca.pem -subj /CN=test -days 2"
        commands = [
            [program("openssl"), *certificate.split(), "-addext", "subjectAltName=IP:127.0.0.1"],
            [program("mosquitto_passwd"), "-c", "-b", "logins", "me", PASSWORD],
        ]
        for command in commands:
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        lines += [f"certfile {folder}/ca.pem", f"keyfile {folder}/key.pem", f"password_file {folder}/logins"]
    (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
    return Server([program("mosquitto"), "-c", folder / "mosquitto.conf"], port)


@contextmanager
def subscriber(port, topic="#", ca_file=None):
    """A client with a lasting session. Its `heard` lists the messages."""
    client, ready = Client(CallbackAPIVersion.VERSION2, f"test {topic}", clean_session=False), threading.Event()
    client.heard = []
    client.on_connect = lambda *_: client.subscribe(topic, qos=1)
    client.on_subscribe = lambda *_: ready.set()
    client.on_message = lambda _client, _data, message: client.heard.append(json.loads(message.payload))
    if ca_file:
        client.tls_set(str(ca_file))
        client.username_pw_set("me", PASSWORD)
    client.reconnect_delay_set(1, 1)
    client.connect("127.0.0.1", port)
    client.loop_start()
    try:
        until(ready.is_set)
        yield client
    finally:
        client.disconnect()
        client.loop_stop()


def mediamtx(folder):
    """An RTSP server on which anyone may publish, and only `me` may read."""
    port, hashed = free_port(), base64.b64encode(hashlib.sha256(PASSWORD.encode()).digest()).decode()
    config = dict.fromkeys(("rtmp", "hls", "webrtc", "srt"), False) | {
        "rtspAddress": f"127.0.0.1:{port}",
        "rtspTransports": ["tcp"],
        "authInternalUsers": [
            {"user": "any", "permissions": [{"action": "publish"}]},
            {"user": "me", "pass": f"sha256:{hashed}", "permissions": [{"action": "read"}]},
        ],
        "paths": {"all_others": None},
    }
    (folder / "mediamtx.yml").write_text(yaml.safe_dump(config))
    return Server([program("mediamtx"), folder / "mediamtx.yml"], port)


def h264(video, target, *options):
    command = [program("ffmpeg"), "-v", "error", "-i", video, "-c:v", "libx264", "-preset", "veryfast", "-bf", "0"]
    subprocess.run([*map(str, command), *options, str(target)], check=True)
    return target


def rtsp_camera(video, port, path="belt"):
    """Plays a file to the server again and again, at its own speed."""
    play = [program("ffmpeg"), "-re", "-stream_loop", "-1", "-i", video, "-c", "copy"]
    return Server([*play, "-f", "rtsp", "-rtsp_transport", "tcp", f"rtsp://127.0.0.1:{port}/{path}"], None)
