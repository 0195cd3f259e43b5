"""`record`: frames or video from a camera, to train a first model on."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from itertools import count
from pathlib import Path
from threading import Event
from typing import Any

import cv2

from beltguard.core.errors import BeltguardError, UsageError
from beltguard.core.files import check_output
from beltguard.core.progress import duration, say
from beltguard.monitor.address import is_address
from beltguard.monitor.site import SourceSettings
from beltguard.monitor.sources import picture_source
from beltguard.monitor.sources.base import NoBookmarks, Source, Tick
from beltguard.vision.images import write_image
from beltguard.vision.video import is_video, video_writer

_PART_S = 300.0
_GAP_S = 2.0


def record(
    given: str, out: Path | None, video: bool, fps: float | None, minutes: float, overwrite: bool, stop: Event
) -> str:
    """Save from a source until the time is up, it ends or `stop` is set, and say what was saved."""
    one_file = out is not None and is_video(out)
    if out is None:
        names = (Path("runs", "recording" if n == 1 else f"recording-{n}") for n in count(1))
        out = next(folder for folder in names if not folder.exists())
    if one_file:
        if out.suffix.lower() != ".mp4":
            raise UsageError(f"--out {out}: a video is saved as .mp4.")
        check_output(out, [Path(given)] if "://" not in given else [], overwrite)
    elif out.is_file() or out.resolve().is_relative_to(Path(given).resolve()):
        raise UsageError(f"--out {out} is a file, or lies in the source. Name another folder.")
    fps = fps or (5.0 if video or one_file else 1.0)
    if not (is_address(given) or given.isdecimal() or (given and Path(given).exists())):
        raise UsageError("SOURCE is not a file, a folder, a webcam's number, or an rtsp:// or http:// address.")
    source = picture_source("camera", SourceSettings(input=given, model=Path(), fps=fps), None, NoBookmarks())
    saved = 0
    with closing(_Videos(out, fps, one_file)) as videos:
        for tick in _frames(source, 60 * minutes, stop):
            if video or one_file:
                videos.add(tick)
            else:
                write_image(_free_name(out, tick.time, ".jpg"), tick.item.rgb)
            saved += 1
    if not saved:
        raise BeltguardError("No frame arrived, so nothing was saved.")
    return f"Saved {saved:,} frames in {out}. If all was running normally, next: beltguard init blockage {out}"


def _frames(source: Source, seconds: float, stop: Event) -> Iterator[Tick]:
    """A camera that never answers is an error. One that drops out later is waited for."""
    first_s, began, heard, said = None, time.monotonic(), time.monotonic(), False
    for tick in source.ticks(stop):
        now = time.monotonic()
        if tick.fresh and tick.item.problem:
            say(f"{tick.item.source}: {tick.item.problem}")
        elif tick.fresh:
            if first_s is None:
                first_s, began = tick.clock_s, now
                say(f"Recording {tick.item.size[0]}×{tick.item.size[1]} for {duration(seconds)}. Ctrl-C stops sooner.")
            if not source.live and tick.clock_s - first_s >= seconds:
                return
            heard, said = now, False
            yield tick
        elif source.offline_s and now - heard > source.offline_s and not said:
            problem, said = tick.problem or "it sends no frames", True
            if first_s is None:
                raise BeltguardError(f"Nothing was saved: {problem}.")
            say(f"The camera is offline ({problem}). Still trying.")
        if source.live and now - began >= seconds and (first_s is not None or not source.offline_s):
            return


class _Videos:
    """Video that plays at true speed. A new file starts every few minutes, so a power cut costs only the last."""

    def __init__(self, out: Path, fps: float, one_file: bool) -> None:
        self._out, self._fps, self._one_file = out, fps, one_file
        self._open = ExitStack()
        self._writer: Any = None
        self._start_s, self._written, self._size = 0.0, 0, (0, 0)

    def add(self, tick: Tick) -> None:
        # Repeating a frame through an outage would teach a model that a frozen picture is normal.
        outage = (tick.clock_s - self._start_s) - self._written / self._fps > _GAP_S
        full = self._written / self._fps >= _PART_S
        if self._writer is None or (not self._one_file and (outage or full or tick.item.size != self._size)):
            self.close()
            self._size, self._written, outage = tick.item.size, 0, True
            path = self._out if self._one_file else _free_name(self._out, tick.time, ".mp4")
            self._writer = self._open.enter_context(video_writer(path, self._fps, self._size))
        if outage:
            self._start_s = tick.clock_s - self._written / self._fps
        bgr = cv2.resize(cv2.cvtColor(tick.item.rgb, cv2.COLOR_RGB2BGR), self._size)
        for _ in range(max(1, round((tick.clock_s - self._start_s) * self._fps) + 1 - self._written)):
            self._writer.write(bgr)
            self._written += 1

    def close(self) -> None:
        self._open.close()


def _free_name(folder: Path, unix_time: float, suffix: str) -> Path:
    stem = f"{datetime.fromtimestamp(unix_time):%Y-%m-%d_%H-%M-%S.%f}"[:-3]
    paths = (folder / f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in count(1))
    return next(path for path in paths if not path.exists())
