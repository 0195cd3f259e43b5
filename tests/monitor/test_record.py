from contextlib import closing
from itertools import islice
from threading import Event

import numpy as np
import pytest

from beltguard.monitor.address import Address
from beltguard.monitor.record import _Videos
from beltguard.monitor.sources import camera
from beltguard.monitor.sources.base import Tick
from beltguard.vision.frames import Frame
from beltguard.vision.images import decode, encode
from beltguard.vision.video import probe, write_video
from tests.monitor import parts

RED = np.full((48, 64, 3), (250, 0, 0), np.uint8)


def test_pictures_from_a_recording_keep_their_colour_and_replace_nothing(cli, tmp_path):
    write_video(tmp_path / "belt.mp4", [RED] * 50, 10, (64, 48))
    for _ in range(2):
        assert "Saved 5 frames" in cli("record", "belt.mp4", "--out", "normal").stdout
    pictures = list(tmp_path.glob("normal/*.jpg"))
    assert len(pictures) == 10
    assert decode(pictures[0]).pixels[9, 9].tolist() == pytest.approx([250, 0, 0], abs=8)
    assert cli("record", "belt.mp4", "--out", "belt.mp4", "--overwrite").exit_code == 2


def test_an_address_that_gives_one_still_is_asked_again():
    def get(request):
        request.send_response(200)
        request.send_header("Content-Type", "image/jpeg")
        request.send_header("Content-Length", len(jpeg := encode(RED)))
        request.end_headers()
        request.wfile.write(jpeg)

    with parts.http_server(get) as port:
        source = camera.Camera("belt", Address(f"http://127.0.0.1:{port}/still.jpg", "input", ("http",)), 20, None)
        with closing(source.ticks(Event())) as ticks:
            frames = (tick.item for tick in islice(ticks, 100) if tick.fresh)
            assert [next(frames).size for _ in range(3)] == [(64, 48)] * 3


def test_a_webcam_is_opened_by_its_number(cli, tmp_path, monkeypatch):
    write_video(tmp_path / "belt.mp4", [RED] * 5, 10, (64, 48))
    opened, real = [], camera.cv2.VideoCapture

    class Webcam:
        def __getattr__(self, name):
            return getattr(self.__dict__.setdefault("file", real()), name)

        def open(self, number):
            opened.append(number)
            return self.__getattr__("open")("belt.mp4")

    monkeypatch.setattr(camera.cv2, "VideoCapture", Webcam)
    assert cli("record", "1", "--minutes", 0.001).exit_code == 0
    assert set(opened) == {1} and list(tmp_path.glob("runs/recording/*.jpg"))


def test_a_camera_that_never_answers_is_an_error(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(camera, "OFFLINE_S", 0.5)
    result = cli("record", f"rtsp://127.0.0.1:{parts.free_port()}/belt", "--fps", 30)
    assert result.exit_code == 1 and "Nothing was saved" in result.stderr
    assert not (tmp_path / "runs").exists()


def test_video_plays_at_true_speed_and_an_outage_starts_a_new_file(tmp_path):
    videos = _Videos(tmp_path, 5, one_file=False)
    for clock_s in (*np.arange(0, 10, 0.4), *np.arange(60, 64, 0.2)):  # at first the camera gives only half the rate
        videos.add(Tick(clock_s, 1.75e9 + clock_s, Frame(source="", rgb=RED, size=(64, 48))))
    videos.close()
    assert [probe(path).frames for path in sorted(tmp_path.glob("*.mp4"))] == [49, 20]
