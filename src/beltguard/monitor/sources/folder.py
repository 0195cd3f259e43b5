"""A folder of pictures and clips, which may go on filling."""

import os
import time
import zlib
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from threading import Event
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes

from beltguard.core.errors import DataError, Problem
from beltguard.core.files import list_files
from beltguard.monitor.sources.base import POLL_S, Bookmarks, Source, Tick, idle
from beltguard.monitor.sources.video import Video
from beltguard.vision.frames import MEDIA_SUFFIXES, read_still
from beltguard.vision.images import Levels
from beltguard.vision.video import is_video, probe

_COPIED_WITHIN_S, _WAS_COPIED_WITHIN_S = 0.02, 0.15  # for files that arrive now, and files that were there
_PATIENCE_S = 5.0
_BEGINNING_BYTES = 2**16


class _Done(NamedTuple):
    """A file as it was when it was judged. A clip that has only grown since is known by its `beginning`."""

    written: float
    size: int
    frames: int = 0
    beginning: int = 0


class Folder(Source):
    """Files wait on disk, so each one is judged, oldest first. The files' own times are the clock."""

    continuous = False

    def __init__(self, path: Path, follow: bool, fps: float | None, levels: Levels | None, marks: Bookmarks) -> None:
        self._path, self.live, self._fps, self._levels, self._marks = path, follow, fps, levels, marks
        self._clock_s = self._time = 0.0
        self._last_written, self._began = float("-inf"), time.time()

    def ticks(self, stop: Event) -> Iterator[Tick]:
        return self._follow(stop) if self.live else self._once(stop)

    def _once(self, stop: Event) -> Iterator[Tick]:
        if not (found := self._scan()):
            raise DataError(Problem("is not a folder with pictures or video in it.", str(self._path)))
        problems = []
        for name, (written, _) in found.items():
            for tick in self._judge(self._file(name), written, 0, stop):
                problems += [Problem(tick.item.problem, tick.item.source)] if tick.item.problem else []
                yield tick
            if stop.is_set():
                return
        if problems:
            raise DataError(problems)

    def _follow(self, stop: Event) -> Iterator[Tick]:
        done = {name: _Done(*state) for name, state in self._marks.read().items() if isinstance(state, list)}
        before: dict[str, tuple[float, int]] = {}
        failing_since: dict[str, float] = {}
        while not stop.is_set():
            began = time.monotonic()
            found = self._scan()
            pause_s = max(POLL_S, 5 * (time.monotonic() - began))  # a large folder is listed less often
            # An empty folder may be a share that has dropped out, whose files will come back.
            if found and (gone := done.keys() - found.keys()):
                self._marks.write(dict.fromkeys(gone))
                done = {name: state for name, state in done.items() if name in found}
            for name, state in found.items():
                if (name in done and done[name][:2] == state) or stop.is_set():
                    continue
                path = self._file(name)
                if before.get(name) != state:  # still being written
                    failing_since.pop(name, None)
                elif self._readable(path) or time.monotonic() - failing_since.setdefault(name, began) > _PATIENCE_S:
                    earlier = done.get(name, _Done(0, 0))
                    first = earlier.frames if earlier.beginning == _beginning(path, earlier.size) else 0
                    frames = yield from self._judge(path, state[0], first, stop)
                    failing_since.pop(name, None)
                    # A clip that was stopped part-way gets a time that matches no file, and so is taken up again.
                    written = 0 if stop.is_set() and is_video(path) else state[0]
                    done[name] = _Done(written, state[1], frames, _beginning(path, state[1]))
                    self._marks.write({name: done[name]})
            before = found
            while not stop.is_set() and time.monotonic() < began + pause_s:
                stop.wait(POLL_S)
                yield idle(self._clock_s, "" if self._path.is_dir() else "the folder does not exist")

    def _scan(self) -> dict[str, tuple[float, int]]:
        """The time and size of each file, oldest first. Names are quoted, since not all are valid Unicode."""
        found, start = {}, len(self._path.parts)
        for path in list_files(self._path, MEDIA_SUFFIXES) if self._path.is_dir() else ():
            with suppress(OSError):  # gone since it was listed
                stat = path.stat()
                found[quote(os.fsencode("/".join(path.parts[start:])))] = stat.st_mtime, stat.st_size
        return dict(sorted(found.items(), key=lambda pair: pair[1][0]))

    def _file(self, name: str) -> Path:
        return self._path / os.fsdecode(unquote_to_bytes(name))

    def _readable(self, path: Path) -> bool:
        """False for what may be an upload that has paused."""
        try:
            return bool(probe(path)) if is_video(path) else not read_still(path, self._levels, min_side=32).problem
        except DataError:
            return False

    def _judge(self, path: Path, written: float, first: int, stop: Event) -> Generator[Tick, None, int]:
        """Yield a file's frames from `first` on, and give the number of the next."""
        gap_s, self._last_written = written - self._last_written, written
        copied_within_s = _COPIED_WITHIN_S if written > self._began else _WAS_COPIED_WITHIN_S
        # Times of copying say nothing about the plant, so such pictures count as evenly spaced.
        step_s = gap_s if copied_within_s < gap_s < float("inf") and not is_video(path) else 1 / (self._fps or 1)
        self._clock_s += 0 if first else step_s
        if not is_video(path):
            yield self._timed(Tick(0, written, read_still(path, self._levels)), self._clock_s)
            return 0
        try:
            # A clip that is taken up again goes on from its last frame, or rules would count time that never passed.
            zero_s = self._clock_s - (first - 1) / probe(path).fps if first else self._clock_s
            for tick in Video(path, self._fps, None, first).ticks(stop):
                yield self._timed(tick, zero_s)
                first = tick.item.index + 1
        except DataError as error:
            broken = replace(read_still(path), problem=error.problems[0].message)
            yield self._timed(Tick(0, written, broken), self._clock_s)
        return first

    def _timed(self, tick: Tick, zero_s: float) -> Tick:
        self._clock_s, self._time = zero_s + tick.clock_s, max(self._time, min(tick.time, time.time()))
        return Tick(self._clock_s, self._time, replace(tick.item, time_s=self._clock_s))


def _beginning(path: Path, size: int) -> int:
    with suppress(OSError), path.open("rb") as file:
        return zlib.crc32(file.read(min(size, _BEGINNING_BYTES)))
    return 0
