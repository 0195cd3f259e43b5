"""A live camera: an RTSP or HTTP stream, or a webcam."""

import math
import os
import threading
import time
from collections.abc import Iterator
from typing import Any

import cv2

from beltguard.monitor.address import Address
from beltguard.monitor.sources.base import POLL_S, Source, Throttle, Tick, idle
from beltguard.vision.frames import Frame

READER_NAME = "beltguard camera"
OFFLINE_S = 10.0
_MOST_LAG_S = 5.0
_LONGEST_RETRY_S = 5.0

# Otherwise OpenCV holds one lock while it connects, and a camera that hangs keeps the others from connecting.
os.environ.setdefault("OPENCV_FFMPEG_IS_THREAD_SAFE", "1")


class Camera(Source):
    """A thread decodes every frame, as compressed video needs, and keeps only the newest for analysis."""

    def __init__(self, name: str, where: Address | int, fps: float | None, offline_s: float | None) -> None:
        self._name, self._where, self._fps = name, where, fps
        self.offline_s: float = offline_s or max(OFFLINE_S, 3 / (fps or math.inf))
        self._arrival = threading.Condition()
        self._newest: tuple[float, float, Any] | None = None
        self._problem = ""
        self._clock_s = 0.0

    def ticks(self, stop: threading.Event) -> Iterator[Tick]:
        done = threading.Event()
        reader = threading.Thread(target=self._keep_connected, args=[done], name=READER_NAME, daemon=True)
        reader.start()
        try:
            index = 0
            while not stop.is_set():
                with self._arrival:
                    newest, self._newest = self._arrival.wait_for(lambda: self._newest, POLL_S), None
                if newest is None:
                    yield idle(self._clock_s, self._problem)
                    continue
                clock_s, unix_time, bgr = newest
                rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr)
                size, index = (rgb.shape[1], rgb.shape[0]), index + 1
                yield Tick(
                    clock_s, unix_time, Frame(source=self._name, rgb=rgb, size=size, index=index, time_s=clock_s)
                )
        finally:
            done.set()
            reader.join(1)

    def _keep_connected(self, done: threading.Event) -> None:
        retry_s, throttle = 0.0, Throttle(self._fps)
        while not done.wait(retry_s):
            frames, capture = 0, cv2.VideoCapture()
            try:
                if self._open(capture):
                    frames = self._read(capture, throttle, done)
                    self._problem = "the stream stopped"
                else:
                    self._problem = "no connection: check the camera, its address and its login"
            except cv2.error:  # its text can hold the address, password and all
                self._problem = "the stream cannot be decoded"
            finally:
                capture.release()
            # An address that gives one still is asked again when the next frame is due.
            retry_s = (
                1 / (self._fps or 25) if frames == 1 else 0.2 if frames else min(2 * retry_s + 0.2, _LONGEST_RETRY_S)
            )

    def _open(self, capture: Any) -> bool:
        if isinstance(self._where, int):
            return capture.open(self._where)
        # Opening waits for a key frame, however short the deadline for later frames is.
        deadlines_ms = round(1000 * OFFLINE_S), round(1000 * min(self.offline_s, 60))
        options = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, deadlines_ms[0], cv2.CAP_PROP_READ_TIMEOUT_MSEC, deadlines_ms[1]]
        # Each further decoding thread holds one frame back.
        return capture.open(self._where.url, cv2.CAP_FFMPEG, [*options, cv2.CAP_PROP_N_THREADS, 1])

    def _read(self, capture: Any, throttle: Throttle, done: threading.Event) -> int:
        """Read until the stream fails or falls behind, and give the number of frames."""
        timed = isinstance(self._where, Address) and self._where.parts.scheme.startswith("rtsp")
        frames, zero_s = 0, math.inf
        while not done.is_set() and capture.grab():
            frames, self._problem = frames + 1, ""
            now_s = clock_s = time.monotonic()
            if timed:  # the camera's own times, unlike those of arrival, are free of the network's jitter
                stream_s = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
                zero_s = min(zero_s, now_s - stream_s)
                clock_s = zero_s + stream_s
                if now_s - clock_s > _MOST_LAG_S:
                    break  # a new connection drops the backlog
            if clock_s > self._clock_s and throttle.passes(clock_s) and (bgr := capture.retrieve()[1]) is not None:
                with self._arrival:
                    self.dropped += self._newest is not None
                    self._newest, self._clock_s = (clock_s, time.time() - (now_s - clock_s), bgr), clock_s
                    self._arrival.notify()
        return frames
