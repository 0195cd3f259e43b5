"""Tag reads from a growing log or from an MQTT topic, through the same table reader as files."""

import json
import math
import tempfile
import time
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from threading import Event
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from beltguard.core.dates import UNIX_TIMES
from beltguard.core.errors import DataError, Problem
from beltguard.core.names import fold
from beltguard.monitor.address import Address
from beltguard.monitor.mqtt import Connection
from beltguard.monitor.sources.base import POLL_S, Bookmarks, Source, Tick, idle
from beltguard.rfid.layout import wanted
from beltguard.rfid.predictor import Readings, RfidPredictor
from beltguard.rfid.reads import open_table

T = TypeVar("T")

_GRACE_S = 2.0  # loggers and brokers deliver reads a little late
_LINES_AT_ONCE = 2_000
_MOST_WAITING = 50_000
_MOST_MESSAGE_BYTES = 2**20
_REPAIRS = 10


class _Reads(Source):
    """Keeps the reads' own clock, and lets it run on while none come."""

    def __init__(self, name: str, predictor: RfidPredictor) -> None:
        self._name, self._predictor = name, predictor
        self._clock_s = self._heard_s = math.nan
        self._heard_at = time.monotonic()
        self._shift_s = 0.0
        self._none: pd.DataFrame | None = None

    def _parsed(self, rows: list[T], build: Callable[[list[T]], Any], first_row: int) -> pd.DataFrame:
        """The table of the rows that can be read. One garbled row must not cost the reads around it."""
        for _ in range(_REPAIRS):
            try:
                return self._predictor.table(build(rows))
            except DataError as error:
                bad = {problem.row - first_row for problem in error.problems if problem.row is not None}
                kept = [row for at, row in enumerate(rows) if at not in bad]
                last_error, self.dropped = error, self.dropped + len(rows) - len(kept)
                if len(kept) in (0, len(rows)):
                    break
                rows = kept
        raise last_error

    def _ticks_of(self, table: pd.DataFrame) -> Iterator[Tick]:
        """The reads in half-second pieces, so that a backlog gives the events that it would have given live."""
        if not self._predictor.from_logs:
            for at in range(len(table)):  # rows of features have no time, and count as a second apart
                self._clock_s = np.nan_to_num(self._clock_s) + 1
                yield Tick(self._clock_s, time.time(), Readings(source=self._name, table=table.iloc[[at]]))
            return
        if not len(table):
            return
        stamps = table["time_s"].fillna(time.time()).to_numpy()
        if stamps.max() + self._shift_s < self._heard_s - 60:  # the reader restarted, or its clock was put back
            self._shift_s = self._clock_s - stamps.min()
        table = table.assign(time_s=stamps + self._shift_s, recording="")
        self._none = table.iloc[:0]
        for _, piece in table.groupby(table["time_s"] // POLL_S):
            step_s, next_s = 1.0, piece["time_s"].min()
            while self._clock_s + step_s < next_s:  # time passes in a pause, in ever longer steps
                self._clock_s, step_s = self._clock_s + step_s, 1.2 * step_s
                yield idle(self._clock_s, item=Readings(source=self._name, time_s=self._clock_s, table=self._none))
            self._heard_s, self._heard_at = piece["time_s"].max(), time.monotonic()
            self._clock_s = float(np.fmax(self._clock_s, self._heard_s))
            item = Readings(source=self._name, time_s=self._clock_s, table=piece)
            if len(wanted(piece, self._predictor.config.data)):
                yield Tick(self._clock_s, time.time(), item)
            else:
                yield idle(self._clock_s, "none of the reads is of the model's tags and antennas", item)

    def _idle(self, problem: str) -> Tick:
        if self._none is None:
            return idle(0.0, problem)
        self._clock_s = max(self._clock_s, self._heard_s + time.monotonic() - self._heard_at - _GRACE_S)
        return idle(self._clock_s, problem, Readings(source=self._name, time_s=self._clock_s, table=self._none))

    def _refusal(self, error: DataError) -> Tick:
        problem = f"the reads cannot be used: {error.problems[0].message}"
        clock_s = float(np.nan_to_num(self._heard_s)) + time.monotonic() - self._heard_at
        return Tick(clock_s, time.time(), Readings(source=self._name, problem=problem))


class RecordedLog(_Reads):
    live = False

    def __init__(self, name: str, predictor: RfidPredictor, path: Path) -> None:
        super().__init__(name, predictor)
        self._path = path

    def ticks(self, stop: Event) -> Iterator[Tick]:
        table = self._predictor.table(self._path)
        if self._predictor.from_logs and not len(wanted(table, self._predictor.config.data)):
            raise DataError(Problem("has no reads of the model's tags and antennas.", str(self._path)))
        last_s = table["time_s"].max() if self._predictor.from_logs else len(table)
        zero = 0 if not last_s < UNIX_TIMES[0] else self._path.stat().st_mtime - last_s
        for tick in self._ticks_of(table):
            if stop.is_set():
                return
            yield Tick(tick.clock_s, zero + tick.clock_s, tick.item, tick.fresh, tick.problem)


class GrowingLog(_Reads):
    """The file is opened anew each time, so that its writer can rotate it, on Windows too."""

    def __init__(self, name: str, predictor: RfidPredictor, path: Path, marks: Bookmarks) -> None:
        super().__init__(name, predictor)
        self._path, self._marks = path, marks
        self._encoding = predictor.config.data.encoding or "utf-8"
        self._mark: dict[str, int] = marks.read().get("log", {})

    def ticks(self, stop: Event) -> Iterator[Tick]:
        with tempfile.TemporaryDirectory(prefix="beltguard-") as scratch:
            self._piece = Path(scratch, "reads.csv")
            saved_at = time.monotonic()
            while not stop.is_set():
                problem = ""
                lines: list[str] = []
                try:
                    head, lines = self._new_lines()
                    if any(map(str.strip, lines)):
                        yield from self._ticks_of(self._parsed(lines, partial(self._written, head), len(head) + 1))
                except DataError as error:
                    yield self._refusal(error)
                except (OSError, UnicodeError) as error:
                    problem = f"the log cannot be read: {getattr(error, 'strerror', None) or 'check data.encoding'}"
                if lines and time.monotonic() - saved_at > 5:
                    self._marks.write({"log": self._mark})
                    saved_at = time.monotonic()
                if len(lines) < _LINES_AT_ONCE:
                    if not lines:
                        yield self._idle(problem)
                    stop.wait(POLL_S)
            self._marks.write({"log": self._mark})

    def _written(self, *parts: list[str]) -> Path:
        self._piece.write_text("".join(chain(*parts)), self._encoding, errors="replace")
        return self._piece

    def _new_lines(self) -> tuple[list[str], list[str]]:
        """The lines down to the header, and the whole lines that have not been read yet."""
        with self._path.open(encoding=self._encoding, errors="replace") as file:

            def lines(most: int) -> Iterator[str]:
                return islice(iter(lambda: file.readline(_MOST_MESSAGE_BYTES), ""), most)

            top = [line for line in lines(100) if line.endswith("\n")]
            size, mark = self._path.stat().st_size, self._mark
            # A file is known by its first read, since a rotated one can be as long as the last already.
            if not mark or size < mark["size"] or _digest(top[: mark["head"] + 1]) != mark["digest"]:
                if len(top) < 2 or not len(table := open_table(self._written(top), self._predictor.config.data)):
                    return [], []
                head = int(table.rows[0]) - 1
                file.seek(0)
                deque(lines(head), 0)
                mark = {"head": head, "digest": _digest(top[: head + 1]), "offset": file.tell()}
            file.seek(offset := mark["offset"])
            new = []
            for line in lines(_LINES_AT_ONCE):
                if not line.endswith("\n") and len(line) < _MOST_MESSAGE_BYTES:
                    break  # the rest of it is still to come
                new.append(line)
                offset = file.tell()
        self._mark = mark | {"offset": offset, "size": size}
        return top[: mark["head"]], new


class Topic(_Reads):
    """Each message is a JSON object for one read, or a list of them."""

    def __init__(self, name: str, predictor: RfidPredictor, address: Address, ca_file: Path | None) -> None:
        super().__init__(name, predictor)
        self._topic = address.parts.path[1:]
        self._connection = Connection(address, ca_file, self._topic)
        self._waiting: deque[tuple[float, bytes]] = deque(maxlen=_MOST_WAITING)

    def ticks(self, stop: Event) -> Iterator[Tick]:
        client = self._connection.client
        client.on_message = lambda _client, _data, message: self._receive(message)
        with closing(self._connection.start(lambda: client.subscribe(self._topic, qos=1))):
            while not stop.wait(POLL_S):
                if not self._waiting:
                    yield self._idle(self._connection.problem)
                    continue
                reads = [read for _ in range(len(self._waiting)) for read in self._reads(*self._waiting.popleft())]
                try:
                    if not reads:
                        raise DataError(Problem("a message must be a JSON object for one read, or a list of them."))
                    yield from self._ticks_of(self._parsed(reads, self._table, 1))
                except DataError as error:
                    yield self._refusal(error)

    def _receive(self, message: Any) -> None:
        if not message.retain:  # a retained read is of unknown age
            self.dropped += len(self._waiting) == _MOST_WAITING or len(message.payload) > _MOST_MESSAGE_BYTES
            if len(message.payload) <= _MOST_MESSAGE_BYTES:
                self._waiting.append((time.time(), message.payload))

    def _reads(self, arrived: float, payload: bytes) -> list[dict[str, Any]]:
        try:
            content = json.loads(payload, parse_int=str, parse_float=str)  # an EPC of digits stays text
            reads = [_flat(read) for read in (content if isinstance(content, list) else [content])]
        except (ValueError, AttributeError, RecursionError):
            self.dropped += 1
            return []
        return [read | {"arrived": arrived} for read in reads]

    def _table(self, reads: list[dict[str, Any]]) -> pd.DataFrame:
        table = pd.DataFrame(reads, dtype=object)
        timed = not self._predictor.from_logs or "timestamp" in open_table(table[:1], self._predictor.config.data)
        return table.drop(columns="arrived") if timed else table.rename(columns={"arrived": "timestamp"})


def _flat(read: dict[str, Any]) -> dict[str, Any]:
    """Readers nest their fields; only the innermost name counts."""
    flat: dict[str, Any] = {}
    for name, value in read.items():
        flat |= _flat(value) if isinstance(value, dict) else {fold(name): value}
    return flat


def _digest(lines: list[str]) -> int:
    return zlib.crc32("".join(lines).encode())
