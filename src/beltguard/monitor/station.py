"""One source with its model and its rule, run in a thread of its own so that it fails alone."""

import time
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache
from threading import Event
from typing import Any

import numpy as np

from beltguard.core.contract import Row
from beltguard.core.errors import BeltguardError, UsageError
from beltguard.core.progress import say
from beltguard.monitor.attendance import Attendance
from beltguard.monitor.faults import Faults
from beltguard.monitor.health import Glance, Health
from beltguard.monitor.journal import FAULTS, Journal, is_alarm
from beltguard.monitor.rules import rule_for
from beltguard.monitor.site import SourceSettings
from beltguard.monitor.sources import picture_source, read_source
from beltguard.monitor.sources.base import Tick
from beltguard.monitor.store import Snapshot, Store, StoreError
from beltguard.vision.frames import Frame
from beltguard.vision.images import encode, resize
from beltguard.workflow.model import load

_SHOWN_SIDE = 960
_RETRY_S = 5.0
_STUCK_S = 30.0


class _Bookmarks:
    def __init__(self, store: Store, source: str) -> None:
        self._store, self._source = store, source

    def read(self) -> dict[str, Any]:
        return self._store.bookmarks(self._source)

    def write(self, values: Mapping[str, Any]) -> None:
        self._store.bookmark(self._source, values)


class Station:
    def __init__(self, name: str, settings: SourceSettings, store: Store) -> None:
        self.name, self._settings, self.journal = name, settings, Journal(store, name)
        try:
            self.rule = rule_for(load(settings.model), settings, self.journal)
            predictor, marks = self.rule.predictor, _Bookmarks(store, name)
            if self.rule.kind == "rfid":
                self.source = read_source(name, settings, predictor, marks)
            else:
                self.source = picture_source(name, settings, self.rule.live_fps, marks, predictor.config.data.levels)
        except UsageError as error:
            raise UsageError(f"sources.{name}: {error}") from error
        for kind, subject in list(self.journal.open):
            if not self.rule.knows(kind, subject):
                self.journal.clear(kind, subject, "the source's model or settings have changed")
        self._faults = Faults(self.journal, settings.offline_s or self.source.offline_s)
        self._health = Health(settings.frozen_s, {*settings.ignore, *self.rule.no_fault})
        self._attendance = Attendance(store, name)
        self._stream = self.rule.stream()
        self._latest: tuple[Frame, Sequence[Row]] | None = None
        self._doubt: str | None = "nothing has been judged yet"
        self._ticked_at = time.monotonic()
        self._judged_at: deque[float] = deque(maxlen=20)
        self.frames, self.age_s, self.ended = 0, 0.0, False
        self.failure: str | None = None
        """Why a recording could not be read to its end."""

    def run(self, stop: Event) -> None:
        """Watch until the source ends or `stop` is set. Only a failure of the database gets out."""
        if not self.source.live:
            self.journal.end()
        while not stop.is_set():
            try:
                self._follow(stop)
                break
            except StoreError:
                raise
            except Exception as error:
                self._doubt = message = _describe(error)
                self.journal.now, self.journal.place = max(self.journal.now, self._fallback_time()), {}
                self._faults.now("error" if self.source.live or self.frames else "offline", message)
                if not self.source.live:
                    self.failure = message
                    break
                stop.wait(_RETRY_S)
        self.rule.close()
        self._attendance.save()
        self.ended = True
        if not self.source.live:
            self.journal.end()

    def _fallback_time(self) -> float:
        return time.time() if self.source.live or not self.frames else 0

    def _follow(self, stop: Event) -> None:
        tick, zero = None, None
        with closing(self.source.ticks(stop)) as ticks:  # type: ignore[type-var]
            for tick in ticks:
                if self._settings.real_time and not self.source.live:
                    zero = time.time() - tick.clock_s if zero is None else zero
                    tick = replace(tick, time=zero + tick.clock_s)
                    stop.wait(tick.time - time.time())
                self._take(tick)
        if tick and not self.source.live and (rows := self._stream.close()):
            self.rule.judge(tick, rows, None)

    def _take(self, tick: Tick) -> None:
        journal, item = self.journal, tick.item
        journal.now, journal.place = tick.time, _place(tick, self.source.live)
        was_blind = self._faults.standing
        if tick.fresh:
            self.frames += 1
            self._judged_at.append(time.monotonic())
        self._faults.heard(tick)
        if was_blind and (was_blind != "offline" or self.source.continuous):
            self.rule.interrupt()
        if item is not None:
            try:
                self._judge(tick)
            except StoreError:
                raise
            except Exception as error:  # a model's failure on one item must not end the watch
                self._doubt, self._stream = _describe(error), self.rule.stream()
                self._faults.update(tick.clock_s, ("error", self._doubt))
        self._ticked_at = time.monotonic()
        self.age_s = time.time() - tick.time if tick.fresh else self.age_s
        if not was_blind and self._faults.standing in ("frozen", "offline"):
            frozen = self._faults.standing == "frozen"
            self._attendance.was_blind(
                self._settings.frozen_s if frozen else self._faults.patience_s * bool(self.frames)
            )
        blind = bool(was_blind or self._blindness())
        attended = time.time() if self.source.live else tick.time
        self._attendance.add(attended, blind, tick.fresh, self.source.dropped, self._faults.patience_s + _STUCK_S)

    def _judge(self, tick: Tick) -> None:
        item, rule = tick.item, self.rule
        fault, glance, rows = ("blind", item.problem) if item.problem else None, None, []
        is_picture = isinstance(item, Frame) and not item.problem
        if isinstance(item, Frame) and item.problem:
            say(f"{item.source}: {item.problem}")
        if is_picture:
            glance = Glance(item.rgb)
            fault = self._health.fault(glance, tick.clock_s)
        looked = not fault or (fault[0] == "blurred" and rule.sees_through_blur)
        if looked:
            rule.hear(tick)
            rows = self._stream.push([item])
        if is_picture:
            self._latest = latest = item, rule.shown(rows)
            self.journal.photographer = cache(lambda: Snapshot(self._marked(*latest), encode(item.rgb, quality=95)))
        if rows:
            rule.judge(tick, rows, glance)
        if rows or fault:  # a reader's stream gives rows only when a window ends
            fault = fault or rule.doubt(rows)
            self._doubt = fault and fault[1]
            self._faults.update(tick.clock_s, fault)

    def picture(self) -> bytes | None:
        """The latest frame with its findings, as a JPEG. It is drawn only when someone looks."""
        return self._marked(*latest) if (latest := self._latest) else None

    def _marked(self, frame: Frame, rows: Sequence[Row]) -> bytes:
        rgb: np.ndarray = self.rule.predictor.annotated(frame, rows) if rows else frame.rgb
        scale = min(1.0, _SHOWN_SIDE / max(rgb.shape[:2]))
        return encode(resize(rgb, max(1, round(rgb.shape[1] * scale)), max(1, round(rgb.shape[0] * scale))), quality=82)

    def _blindness(self) -> str | None:
        faults = (message for (kind, _), message in self.journal.standing() if kind in FAULTS)
        return next(faults, self._doubt)

    def state(self) -> dict[str, str]:
        """`ok`, `alarm` or `unknown`, with the reason. Any thread may ask."""
        alarms = [message for (kind, _), message in self.journal.standing() if is_alarm(kind)]
        if self.ended:
            return {"state": "unknown", "reason": self.failure or "the recording has ended"}
        if time.monotonic() - self._ticked_at > _STUCK_S:
            return {"state": "unknown", "reason": self._doubt or "the analysis has stalled"}
        # One silent tag must not hide another's crack, but a blind camera cannot vouch for its alarm.
        if (blindness := self._blindness()) and (self._faults.standing or self._doubt or not alarms):
            return {"state": "unknown", "reason": blindness}
        return {"state": "alarm", "reason": alarms[-1]} if alarms else {"state": "ok", "reason": ""}

    def status(self) -> dict[str, Any]:
        times = list(self._judged_at)
        rate = len(times) and (len(times) - 1) / max(time.monotonic() - times[0], 1e-3)
        counts = {"frames": self.frames, "dropped": self.source.dropped, "fps": round(rate, 1)}
        counts |= {"age_s": round(self.age_s, 3)} if self.source.live else {}
        known = {"name": self.name, "job": self.rule.kind, "summary": self.rule.summary, "picture": bool(self._latest)}
        return known | self.state() | counts | self.rule.status()


def _place(tick: Tick, live: bool) -> dict[str, Any]:
    """Where an item is in its recording or its folder."""
    item = tick.item
    if not isinstance(item, Frame) or item.path is None:
        return {}
    return {"file": item.path.name, "frame": item.index} | ({} if live else {"time_s": tick.clock_s})


def _describe(error: Exception) -> str:
    return str(error) if isinstance(error, BeltguardError | OSError) else f"{type(error).__name__}: {error}"[:300]
