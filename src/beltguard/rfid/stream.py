"""Windows of reads from one source, be it a log or a live reader."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from beltguard.core.contract import Row, Stream
from beltguard.rfid import features, layout
from beltguard.rfid.reads import tag_name

if TYPE_CHECKING:
    from beltguard.rfid.predictor import RfidPredictor

_PAUSES = 3
_LEAST_SILENCE_S = 5.0
_BETWEEN_PASSES_S = 2.0


class ReadStream(Stream):
    """With `data.window_s`, holds reads until their window has passed. Otherwise each item is a whole recording."""

    predictor: "RfidPredictor"

    def __init__(self, predictor: "RfidPredictor") -> None:
        super().__init__(predictor)
        self.settings = predictor.config.data
        self._pause_s = predictor.fitted.facts["pause_s"]
        self._source = ""
        self._recording = ""
        self._begin("")

    def push(self, items: Sequence[Any]) -> list[Row]:
        rows = []
        for item in items:
            self._source = item.source
            recordings = list(item.table.groupby("recording", sort=False)) or [(self._recording, item.table)]
            for name, reads in recordings:
                rows += self.close() if name != self._recording else []
                self._recording = name
                rows += self._add(reads, item.time_s)
                rows += [] if self.settings.window_s else self.close()
        return rows

    def close(self) -> list[Row]:
        """The last window, if at least half of it passed or it is the only one."""
        rows = []
        if self._held:
            reads, width = pd.concat(self._held), self.settings.window_s
            if not width or not self._done or self._now_s - self._start_s >= (self._done + 0.5) * width:
                rows = self._judge(reads, self._done + 1, final=True)
        self._begin(self._recording)
        return rows

    def _begin(self, recording: str) -> None:
        self._recording = recording
        self._held: list[pd.DataFrame] = []
        self._start_s = self._now_s = math.nan
        self._done = 0
        self._heard_s: dict[str, float] = {}
        self._silent: set[str] = set()

    def _arrived(self, reads: pd.DataFrame, time_s: float | None) -> pd.DataFrame:
        """Move the clock on, and give the reads that the model uses."""
        times = np.append(reads["time_s"].to_numpy(float), np.nan if time_s is None else time_s)
        self._now_s = float(np.fmax.reduce(times, initial=self._now_s))
        reads = layout.wanted(reads, self.settings)
        if math.isnan(self._start_s):
            self._start_s = float(reads["time_s"].min() if len(reads) else np.fmin.reduce(times))
        return reads

    def _add(self, reads: pd.DataFrame, time_s: float | None) -> list[Row]:
        reads = self._arrived(reads, time_s)
        self._held = [*(held for held in self._held if len(held)), reads]
        width = self.settings.window_s
        if not width or not (passed := (self._now_s - self._start_s) // width) > self._done:
            return []
        reads = pd.concat(self._held)
        # A read that arrives after its window was judged counts in the next one.
        reads["time_s"] = reads["time_s"].clip(
            lower=self._start_s + (self._done + 1e-6) * width if self._done else None
        )
        ripe = ((reads["time_s"] - self._start_s) // width < passed).to_numpy()
        self._held = [reads[~ripe]]
        return self._judge(reads[ripe], int(passed), final=False)

    def _judge(self, reads: pd.DataFrame, until: int, final: bool) -> list[Row]:
        """Rows for the windows before number `until`, in order of time."""
        settings, found = self.settings, []
        if len(reads):
            span = (self._start_s, self._now_s if final else math.inf) if settings.window_s else None
            reads = layout.cut(reads, settings, span)
            found = self._answers(reads)
        if settings.per_tag:
            found += self._silent_tags(reads, until, final)
        elif settings.window_s:
            found += self._empty_windows([part for part, _ in found], until)
        if final and not found and not (self._done and (self._heard_s or not settings.per_tag)):
            found.append((0, self._unknown(self._recording or "all", "no reads of the model's tags and antennas")))
        self._done = until
        return [row for _, row in sorted(found, key=lambda pair: pair[0])]

    def _answers(self, reads: pd.DataFrame) -> list[tuple[float, Row]]:
        """The rows for reads that `layout.cut` has numbered, each with the number of its window."""
        settings, predictor = self.settings, self.predictor
        samples = features.index_samples(reads, settings)[0]
        if not len(samples):
            return []
        parts = reads.groupby("window")["part"].first().loc[samples["window"]].to_numpy()
        names = layout.sample_names([self._recording] * len(parts), parts, samples["epc"], settings)
        measured = features.measure(reads, settings, predictor.kinds, predictor.reference)
        rows, each = predictor.rows(self._source, names, measured), len(predictor.targets)
        if settings.per_tag:
            rows = [row | {"_tag": tag} for row, tag in zip(rows, samples["epc"].repeat(each), strict=True)]
        return list(zip(parts.repeat(each).tolist(), rows, strict=True))

    def _empty_windows(self, parts: Sequence[float], until: int) -> list[tuple[float, Row]]:
        """One row for each run of windows without a read."""
        width, edges = self.settings.window_s or 0, np.array([self._done - 1, *parts, until])
        tags = " ".join(map(tag_name, self.settings.tags or ()))
        return [
            (last + 1, self._unknown(f"{(last + 1) * width:.10g}-{part * width:.10g} s", "every tag is silent", tags))
            for last, part in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True)
            if part > last + 1
        ]

    def _silent_tags(self, reads: pd.DataFrame, until: int, final: bool) -> list[tuple[float, Row]]:
        """One row when a tag stops answering. On a moving belt, each is only read once a revolution."""
        width, given = self.settings.window_s, self.predictor.config.silent_after_s
        times = reads.groupby("epc")["time_s"]
        first_s, last_s = times.min().to_dict(), times.max().to_dict()
        if len(reads):
            back = (tag for tag in first_s if tag in self._heard_s and tag not in self._silent)
            pauses = [first_s[tag] - self._heard_s[tag] for tag in back]
            self._pause_s = max(self._pause_s, layout.longest_pause_s(reads), *pauses)
        self._heard_s |= last_s
        self._silent -= set(last_s)
        limit_s = given or max(_PAUSES * self._pause_s, _LEAST_SILENCE_S, width or 0)
        now_s = self._now_s if final or not width else self._start_s + until * width
        found = []
        for tag in dict.fromkeys([*self._heard_s, *map(tag_name, self.settings.tags or ())]):
            never = tag not in self._heard_s
            quiet_s = now_s - self._heard_s.get(tag, self._start_s)
            if tag not in self._silent and (quiet_s > limit_s or (never and final)):
                self._silent.add(tag)
                reason = f"tag {tag} is silent: " + ("it was never read" if never else f"unread for {quiet_s:.0f} s")
                found.append((math.inf, self._unknown(f"{self._recording} {tag}".strip(), reason, tag)))
        return found

    def _unknown(self, sample: str, reason: str, silent: str = "") -> Row:
        row = {"source": self._source, "sample": sample, "target": self.predictor.targets[0]["name"]}
        return row | {"label": "unknown", "silent": silent, "status": "unknown", "reason": reason}


class WindowStream(ReadStream):
    """For a live reader: only windows with reads in them give rows, since the caller follows silence itself."""

    def _judge(self, reads: pd.DataFrame, until: int, final: bool) -> list[Row]:
        self._done, span = until, (self._start_s, self._now_s if final else math.inf)
        found = self._answers(layout.cut(reads, self.settings, span)) if len(reads) else []
        return [row for _, row in sorted(found, key=lambda pair: pair[0])]


class PassStream(ReadStream):
    """For a live reader and a model of whole recordings: the reads between two pauses are one recording."""

    def __init__(self, predictor: "RfidPredictor", longest_pass_s: float) -> None:
        super().__init__(predictor)
        self._longest_pass_s = longest_pass_s
        self._first_s = self._last_s = math.nan

    def push(self, items: Sequence[Any]) -> list[Row]:
        rows: list[Row] = []
        for item in items:
            self._source = item.source
            reads = self._arrived(item.table, item.time_s).sort_values("time_s", kind="stable")
            start = 0
            for at, time_s in enumerate(reads["time_s"].tolist()):
                if self._is_over(time_s):
                    self._held.append(reads[start:at])
                    rows, start = rows + self.close(), at
                self._first_s, self._last_s = np.fmin(self._first_s, time_s), np.fmax(self._last_s, time_s)
            self._held += [reads[start:]] if len(reads) else []
            rows += self.close() if self._is_over(self._now_s) else []
        return rows

    def close(self) -> list[Row]:
        """The rows of the pass so far."""
        held, self._held = self._held, []
        self._first_s = self._last_s = math.nan
        return [row for _, row in self._answers(layout.cut(pd.concat(held), self.settings))] if held else []

    def _is_over(self, now_s: float) -> bool:
        return now_s - self._last_s >= _BETWEEN_PASSES_S or now_s - self._first_s >= self._longest_pass_s
