"""Running a fitted model. Methods differ only in `outputs`."""

import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core.contract import Fitted, Item, Predictor, Row, Stream
from beltguard.core.errors import DataError, UsageError
from beltguard.core.names import fold
from beltguard.rfid import measurements, touchstone
from beltguard.rfid.config import RfidConfig
from beltguard.rfid.data import SUFFIXES, data_files, read_reference
from beltguard.rfid.features import Reference
from beltguard.rfid.inputs import Inputs
from beltguard.rfid.reads import open_table, read_log
from beltguard.rfid.stream import PassStream, ReadStream, WindowStream

NOT_APPLICABLE = "none"
_PASS_S = 5.0
_NO_REFERENCE = "a tag has no healthy reference; set data.reference to a new folder with its healthy logs"
_HEALTHY = re.compile(r"\d*(healthy|intact|uncracked|undamaged|nocrack|normal|good|ok|no|false|0)")


@dataclass(frozen=True, kw_only=True)
class Readings(Item):
    """Reads as `reads.read_log` gives them or, for a model of feature tables, features by row number.

    A live reader pushes small batches, empty ones too, with `time_s` on the clock of its timestamps.
    """

    table: pd.DataFrame | None = None


class RfidPredictor(Predictor):
    """Gives a row for each sample and target."""

    config: RfidConfig

    def __init__(self, fitted: Fitted, config: RfidConfig) -> None:
        super().__init__(fitted, config)
        self.inputs = Inputs.stored_in(fitted)
        self.targets: list[dict[str, Any]] = fitted.facts["targets"]
        self.kinds: list[str] = fitted.facts.get("kinds", [])
        self.from_logs = "kinds" in fitted.facts
        self.columns = ["source", "sample", "target", "label", "confidence"]
        self.columns += ["value"] if any("classes" not in target for target in self.targets) else []
        self.columns += ["silent"] if self.from_logs else []
        self.reference = Reference.from_arrays(fitted.arrays) if "reference" in fitted.facts else None
        trained_on, given = fitted.facts.get("reference"), config.data.reference
        if bool(trained_on) != bool(given):
            raise UsageError("data.reference cannot be added to a trained model, or taken away. Train again.")
        if self.reference and trained_on and given != Path(trained_on):
            self.reference = self.reference.updated(read_reference(config.data))

    @abstractmethod
    def outputs(self, number: int, x: np.ndarray) -> np.ndarray:
        """For target `number`: each sample's class probabilities, or its value scaled to [-1, 1] in one column."""

    def count(self, inputs: Sequence[Any]) -> int:
        return len(self._sources(inputs))

    def recordings(self, inputs: Sequence[Path]) -> list[list[Path]]:
        return [[file] for file in self._sources(inputs)]

    def read(self, inputs: Sequence[Any]) -> Iterator[Item]:
        for number, source in enumerate(self._sources(inputs)):
            name = str(source) if isinstance(source, Path) else "table"
            try:
                yield Readings(source=name, origin=str(number), table=self.table(source))
            except DataError as error:
                first = error.problems[0]
                place = "" if first.row is None else f"row {first.row}: "
                more = f" ({len(error.problems) - 1} more faults follow)" if error.problems[1:] else ""
                yield Readings(source=name, origin=str(number), problem=place + first.message + more)

    def stream(self) -> Stream:
        return ReadStream(self) if self.from_logs else Stream(self)

    def live_stream(self, longest_pass_s: float | None = None) -> Stream:
        """A stream for a reader that never ends. It gives no rows for silence.

        A pass is by default at most as long as the recordings of training, where the model file says that.
        """
        if not self.from_logs:
            return self.stream()
        if self.config.data.window_s:
            return WindowStream(self)
        return PassStream(self, longest_pass_s or self.fitted.facts.get("recording_s") or _PASS_S)

    def predict(self, items: Sequence[Any]) -> list[Row]:
        rows = []
        for item in items:
            if self.from_logs:
                stream = self.stream()
                rows += stream.push([item]) + stream.close()
            else:
                rows += self.rows(item.source, [str(row) for row in item.table.index], item.table)
        return rows

    def unknown(self, item: Any, reason: str) -> Row:
        return super().unknown(item, reason) | {"target": self.targets[0]["name"]}

    def rows(self, source: str, samples: Sequence[str], features: pd.DataFrame) -> list[Row]:
        """The rows of `predict`, sample by sample."""
        answers = pd.concat([table.assign(source=source, sample=samples) for table in self.answers(features)])
        shown = answers.sort_index(kind="stable").reindex(columns=[*self.columns, "status", "reason"])
        return [dict(zip(shown.columns.tolist(), row, strict=True)) for row in shown.to_numpy(object).tolist()]

    def answers(self, features: pd.DataFrame, outputs: Any = None) -> list[pd.DataFrame]:
        """A table for each target with a row for each sample, and the class probabilities as `_p <class>`."""
        values = self.inputs.pick(features)
        x = self.inputs.scaled(values)
        doubts = np.array(self.inputs.doubts(values, self.config.range_margin), object)
        silent = features["silent"].tolist() if "silent" in features else [()] * len(x)
        if self.config.data.reference:
            doubts[features["unreferenced"].to_numpy()] = _NO_REFERENCE
        tables: list[pd.DataFrame] = []
        for number, target in enumerate(self.targets):
            table = self._answer(target, (outputs or self.outputs)(number, x))
            reason = np.where(table["confidence"] < self.config.min_confidence, "below min_confidence", "")
            reason = np.where(doubts != "", doubts, reason)
            for row in (row for row, tags in enumerate(silent) if tags):
                if not _explains(target, table["label"].iat[row], silent[row]):
                    reason[row] = f"tag {', '.join(silent[row])} is silent"
            if tables and target.get("not_for"):
                first = tables[0]
                moot = first["label"].isin(target["not_for"]).to_numpy()
                table.loc[moot, ["label", "value"]] = NOT_APPLICABLE, np.nan
                table.loc[moot, "confidence"] = first["confidence"][moot]
                reason = np.where(moot | (first["reason"] != ""), first["reason"], reason)
            table.loc[reason != "", "label"] = "unknown"
            status = np.where(reason != "", "unknown", "ok")
            tables.append(table.assign(silent=list(map(" ".join, silent)), status=status, reason=reason))
        return tables

    def _answer(self, target: dict[str, Any], y: np.ndarray) -> pd.DataFrame:
        if classes := target.get("classes"):
            answer = {"label": np.array(classes)[y.argmax(axis=1)], "confidence": y.max(axis=1), "value": np.nan}
            answer |= {f"_p {name}": column for name, column in zip(classes, y.T, strict=True)}
        else:
            value = target["centre"] + target["half_span"] * y[:, 0]
            answer = {"label": [f"{one:.4g}" for one in value], "confidence": np.nan, "value": value}
        return pd.DataFrame({"target": target["name"]} | answer)

    def _sources(self, inputs: Sequence[Any]) -> list[Any]:
        if any(not isinstance(one, Path | pd.DataFrame) for one in inputs):
            raise UsageError("An rfid model takes files, folders or DataFrames.")
        found = (data_files(one, self.config.data) or [one] if isinstance(one, Path) else [one] for one in inputs)
        return [source for sources in found for source in sources]

    def table(self, source: Path | pd.DataFrame) -> pd.DataFrame:
        """What a `Readings` holds for this log, feature table or Touchstone file."""
        settings = self.config.data
        if isinstance(source, Path) and source.is_dir():
            raise DataError(f"holds no data files ({', '.join(SUFFIXES)}).")
        if isinstance(source, Path) and source.suffix.lower() == touchstone.SUFFIX:
            if self.from_logs:
                raise DataError("is a Touchstone file, and this model was trained on reader logs.")
            return measurements.sweep_features(source, settings)
        if not self.from_logs:
            return measurements.table_features(open_table(source, settings), settings)
        reads = read_log(source, settings)
        if settings.window_s and reads["time_s"].isna().any():
            raise DataError("has no timestamps, which this model needs to cut windows.")
        return reads


def is_healthy(label: str) -> bool:
    """Whether a class's name says that nothing is wrong."""
    return _HEALTHY.fullmatch(fold(label)) is not None


def _explains(target: dict[str, Any], label: str, silent: Sequence[str]) -> bool:
    """Whether training showed these tags falling silent in this class. Silence never shows health."""
    return not is_healthy(label) and all([label, tag] in target.get("silences", ()) for tag in silent)
