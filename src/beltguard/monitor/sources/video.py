"""A recorded video."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from threading import Event

from beltguard.core.errors import DataError, Problem
from beltguard.core.runtime import read_ahead
from beltguard.monitor.sources.base import Source, Throttle, Tick
from beltguard.vision.frames import video_frames
from beltguard.vision.video import probe


class Video(Source):
    live = False

    def __init__(self, path: Path, fps: float | None, start: float | None, first: int = 0) -> None:
        self._path, self._fps, self._start, self._first = path, fps, start, first

    def ticks(self, stop: Event) -> Iterator[Tick]:
        info, throttle = probe(self._path), Throttle(self._fps)
        start = self._path.stat().st_mtime - info.frames / info.fps if self._start is None else self._start
        wanted = (at for at in count(self._first) if throttle.passes(at / info.fps))
        for frame in read_ahead(video_frames(self._path, wanted)):
            if stop.is_set():
                return
            if frame.problem:
                raise DataError(Problem(frame.problem, frame.source))
            yield Tick(frame.time_s or 0.0, start + (frame.time_s or 0.0), frame)
