"""All that the workflow knows of a job and a method.

config --Job.load--> Dataset --Method.fit--> Fitted --Method.predictor--> Predictor
Predictor, Dataset --Job.judge--> outcomes --Job.score--> Scorecard
inputs --Predictor.read--> items --Stream.push--> rows
"""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd

from beltguard.core.config import TABLE_SUFFIXES, Config, SplitSettings
from beltguard.core.dataset import Dataset
from beltguard.core.errors import UsageError
from beltguard.core.results import Scorecard, Section

Row = dict[str, Any]
"""One result. `status` defaults to "ok"; keys outside `Predictor.columns` (`_heat`) are not shown to users."""


@dataclass(frozen=True)
class Fitted:
    """Everything that a method learnt. It is stored as it is in the model file."""

    facts: dict[str, Any] = field(default_factory=dict)
    """JSON values: classes, thresholds, preprocessing."""
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)
    """ONNX graphs and other formats that hold no code. `network.keras` is the one that users can take out."""
    history: dict[str, list[float]] = field(default_factory=dict)
    """Curves with one value an epoch, which the report draws."""


@dataclass
class Training:
    """The circumstances of one fit."""

    deadline: float = math.inf
    """When, on `time.monotonic`, this fit's share of `train.minutes` ends."""
    earlier: Fitted | None = None
    """What `train.from` holds."""
    checkpoint: Path | None = None
    """A folder, perhaps not made yet, that is given again when the same run resumes after a stop."""
    stopped: bool = False
    """Set by a method that caught Ctrl-C and returns its best model so far."""
    resolved: dict[str, Any] = field(default_factory=dict)
    """Set by the method: dotted settings that repeat this fit without a clock, such as `train.epochs`."""

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


@dataclass(frozen=True, kw_only=True)
class Item:
    """One input: a frame, a table of reads, a log. A job subclasses this to carry the content."""

    source: str
    origin: str = ""
    """Consecutive items of one origin (a video, a folder of stills) go through one stream."""
    time_s: float | None = None
    problem: str = ""
    """Why the item could not be read. Such an item gets an "unknown" row and never reaches a stream."""


class Stream:
    """Turns the items of one source into rows. Subclass it to keep state between items."""

    def __init__(self, predictor: "Predictor") -> None:
        self.predictor = predictor

    def push(self, items: Sequence[Any]) -> list[Row]:
        """The rows of the next items."""
        return self.predictor.predict(items)

    def close(self) -> list[Row]:
        """Rows still held back when the source ends."""
        return []


class Canvas(Protocol):
    """Where `--draw` goes."""

    def add(self, items: Sequence[Any], rows: Sequence[Row]) -> None: ...

    def close(self) -> None: ...


class Predictor(ABC):
    """A fitted method, ready to run. It is built from `Fitted` alone, and never imports TensorFlow."""

    columns: Sequence[str]
    """The columns of `predict`. The workflow adds `status` and `reason`."""
    batch = 1
    """How many items to push at once when they are all at hand."""
    table_suffixes: Sequence[str] = TABLE_SUFFIXES
    """The tables that `read` takes from a folder, which `--out` must therefore never replace."""

    def __init__(self, fitted: Fitted, config: Any) -> None:
        self.fitted = fitted
        self.config = config

    @abstractmethod
    def read(self, inputs: Sequence[Any]) -> Iterator[Item]:
        """Turn what the user gave (each a `Path`, an array or a DataFrame) into items."""

    @abstractmethod
    def predict(self, items: Sequence[Any]) -> list[Row]:
        """At least one row for each item, in order, judging each on its own."""

    def count(self, inputs: Sequence[Any]) -> int | None:
        """How many items `read` will give, for the progress bar, where that is cheap to know."""
        return None

    def rank_by(self, inputs: Sequence[Any]) -> str | None:
        """A column that sorts the whole result, highest first. Without one, rows stream out in input order."""
        return None

    def recordings(self, inputs: Sequence[Path]) -> list[list[Path]] | None:
        """The files of `inputs`, in order, in lists that give the same rows when each is predicted on its own.

        `--jobs` shares these out. None: the inputs must be read together.
        """
        return None

    def stream(self) -> Stream:
        """A fresh stream for one source."""
        return Stream(self)

    def unknown(self, item: Any, reason: str) -> Row:
        """The row of an item that could not be judged."""
        return {"source": item.source, "label": "unknown", "status": "unknown", "reason": reason}

    def canvas(self, folder: Path, inputs: Sequence[Any], overwrite: bool) -> Canvas:
        raise UsageError(f"The {self.config.job} job has no pictures to draw on; leave out --draw.")

    def sheets(self, table: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """The sheets of the workbook that holds `table`, the result of `predict`."""
        return {"predictions": table}


@dataclass(frozen=True)
class Sample:
    """What a simulator wrote."""

    config: dict[str, Any]
    """Trains on the data in under a minute. Paths count from the simulator's folder."""
    fresh: Path
    """More labelled data, not part of the training data: good for both `evaluate` and `predict`."""


@dataclass(frozen=True)
class Job:
    """How a job's data is read, scored and simulated. Use `registry.lazy` for what imports much."""

    load: Callable[[Any], Dataset]
    """(config) Read `config.data.path`."""
    judge: Callable[[Any, Any], pd.DataFrame]
    """(predictor, data) Outcomes: predictions beside the truth and the baseline's answer, for predictions.csv.

    The outcomes of several folds are concatenated. Columns that start with `_` are not written.
    """
    score: Callable[[pd.DataFrame, Any, Any], Scorecard]
    """(outcomes, data, predictor) `data` is all that was judged, and `predictor` the saved model."""
    simulate: Callable[[Path, int, bool], Sample]
    """(folder, seed, tiny) Write sample data; `tiny` is the least that a test can train on."""
    split: SplitSettings = field(default_factory=lambda: SplitSettings(kind="group", folds=5))
    """The default split."""
    describe: Callable[[Any, Any], Sequence[Section]] | None = None
    """(data, config) What `check` shows beyond counts and problems."""
    suggest: Callable[[Path], tuple[dict[str, Any], list[str]]] | None = None
    """(path) For `init`: the dotted settings that this data needs, and comments on what was found."""
    study: Callable[[Any, Any, Callable[[Any], Any]], Scorecard] | None = None
    """(data, predictor, fit) Further experiments after training, such as a back-test. `fit(data)` gives a predictor."""


@dataclass(frozen=True)
class Method:
    """Each module in a job's `methods` package has one of these, named `METHOD`."""

    job: Job
    """A method with a loader or scorer of its own gives `dataclasses.replace(JOB, load=...)`."""
    config: type[Config]
    fit: Callable[[Any, Any, Training], Fitted]
    """(data, config, training) Whatever stops training or sets a threshold is split off `data` in here."""
    predictor: Callable[[Fitted, Any], Predictor]
    """(fitted, config)"""
    minutes: float | None = None
    """The time budget when the config gives neither `train.epochs` nor `train.minutes`."""
    continues: bool = False
    """Whether `fit` uses `training.earlier`. If not, `train.from` is refused."""
    cost: Callable[[Any, Any], float] | None = None
    """(data, config) Roughly the minutes of one fit with no time budget, which `compare` announces."""
