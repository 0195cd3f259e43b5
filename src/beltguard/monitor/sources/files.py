"""Pictures from disk: a recorded video, and a folder that fills."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from urllib.parse import quote, unquote_to_bytes

from beltguard.core.errors import DataError, Problem
from beltguard.core.files import list_files
from beltguard.core.runtime import read_ahead
from beltguard.monitor.sources.base import POLL_S, Bookmarks, Source, Throttle, Tick, idle
from beltguard.vision.frames import MEDIA_SUFFIXES, read_still, video_frames
from beltguard.vision.images import Levels
from beltguard.vision.video import is_video, probe

_COPIED_WITHIN_S = 0.02
_PATIENCE_S = 5.0


class Video(Source):
    live = False

    def __init__(self, path: Path, fps: float | None, start: float | None) -> None:
        self._path, self._fps, self._start = path, fps, start

    def ticks(self, stop: Event) -> Iterator[Tick]:
        info, throttle = probe(self._path), Throttle(self._fps)
        start = self._path.stat().st_mtime - info.frames / info.fps if self._start is None else self._start
        wanted = (at for at in range(2**62) if throttle.passes(at / info.fps))
        for frame in read_ahead(video_frames(self._path, wanted)):
            if stop.is_set():
                return
            if frame.problem:
                raise DataError(Problem(frame.problem, frame.source))
            yield Tick(frame.time_s or 0.0, start + (frame.time_s or 0.0), frame)


class Folder(Source):
    """Files wait on disk, so each one is judged, oldest first. The files' own times are the clock."""

    def __init__(self, path: Path, follow: bool, fps: float | None, levels: Levels | None, marks: Bookmarks) -> None:
        self._path, self.live, self._fps, self._levels, self._marks = path, follow, fps, levels, marks
        self._clock_s = self._time = 0.0
        self._last_written = float("-inf")

    def ticks(self, stop: Event) -> Iterator[Tick]:
        if not self.live:
            if not (found := self._scan()):
                raise DataError(Problem("is not a folder with pictures or video in it.", str(self._path)))
            for name, (written, _) in found.items():
                yield from self._judge(name, written, stop)
            return
        done = {name: tuple(state) for name, state in self._marks.read().items()}
        before: dict[str, tuple[float, int]] = {}
        failing_since: dict[str, float] = {}
        while not stop.is_set():
            began = time.monotonic()
            found = self._scan()
            pause_s = max(POLL_S, 20 * (time.monotonic() - began))  # a large folder is listed less often
            # An empty folder may be a share that has dropped out, whose files will come back.
            if found and (gone := done.keys() - found.keys()):
                self._marks.write(dict.fromkeys(gone))
                done = {name: state for name, state in done.items() if name in found}
            for name, state in found.items():
                if done.get(name) == state or stop.is_set():
                    continue
                if before.get(name) != state:  # still being written
                    failing_since.pop(name, None)
                elif self._readable(name) or time.monotonic() - failing_since.setdefault(name, began) > _PATIENCE_S:
                    yield from self._judge(name, state[0], stop)
                    if not stop.is_set():
                        failing_since.pop(name, None)
                        done[name] = state
                        self._marks.write({name: state})
            before = found
            while not stop.is_set() and time.monotonic() < began + pause_s:
                stop.wait(POLL_S)
                yield idle(self._clock_s, "" if self._path.is_dir() else "the folder does not exist")

    def _scan(self) -> dict[str, tuple[float, int]]:
        """The time and size of each file, oldest first. Names are quoted, since not all are valid Unicode."""
        found = {}
        for path in list_files(self._path, MEDIA_SUFFIXES):
            with suppress(OSError):  # gone since it was listed
                stat = path.stat()
                found[quote(os.fsencode(path.relative_to(self._path).as_posix()))] = stat.st_mtime, stat.st_size
        return dict(sorted(found.items(), key=lambda pair: pair[1][0]))

    def _file(self, name: str) -> Path:
        return self._path / os.fsdecode(unquote_to_bytes(name))

    def _readable(self, name: str) -> bool:
        """False for what may be an upload that has paused."""
        path = self._file(name)
        try:
            return bool(probe(path)) if is_video(path) else not read_still(path, self._levels, min_side=32).problem
        except DataError:
            return False

    def _judge(self, name: str, written: float, stop: Event) -> Iterator[Tick]:
        path, gap_s = self._file(name), written - self._last_written
        # Pictures that were copied in together count as a second apart.
        self._clock_s += gap_s if _COPIED_WITHIN_S < gap_s < float("inf") and not is_video(path) else 1.0
        self._last_written, start_s = written, self._clock_s
        try:
            still = None if is_video(path) else Tick(0, written, read_still(path, self._levels))
            for tick in [still] if still else Video(path, self._fps, None).ticks(stop):
                yield self._timed(tick, start_s)
        except DataError as error:
            broken = replace(read_still(path), problem=error.problems[0].message)
            yield self._timed(Tick(self._clock_s - start_s, written, broken), start_s)

    def _timed(self, tick: Tick, start_s: float) -> Tick:
        self._clock_s, self._time = start_s + tick.clock_s, max(self._time, min(tick.time, time.time()))
        return Tick(self._clock_s, self._time, replace(tick.item, time_s=self._clock_s))
