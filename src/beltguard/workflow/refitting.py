"""Fitting a run's method again on parts of its data, for folds and studies."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from beltguard.core import model_file, registry
from beltguard.core.config import Config
from beltguard.core.contract import Fitted, Predictor, Training
from beltguard.core.dataset import Dataset
from beltguard.core.errors import DataError
from beltguard.core.progress import say
from beltguard.workflow.fingerprint import digest
from beltguard.workflow.scoring import TooLittleError
from beltguard.workflow.workers import Workers, check_sizes, sizes

_WORTH_KEEPING = 10 * 2**20
"""Bytes of model for each second of fitting. A larger model is quicker to fit again than to write each time."""


@dataclass(frozen=True)
class Refits:
    config: Config
    earlier: Fitted | None
    seconds: float
    """The time budget of each fit."""
    shelf: Path
    """Where finished folds wait for the same run to resume."""
    workers: Workers

    def one(self, data: Dataset) -> Predictor:
        return self._predictor(_fit(data, self.config, self.earlier, self.seconds, {})[0])

    def folds(self, parts: Mapping[int, Dataset]) -> Iterator[tuple[int, Predictor]]:
        """A predictor for each fold's training data, as they finish."""
        # A time budget can settle on other epochs when the run resumes.
        paths = {fold: self.shelf / f"fold-{fold + 1}-{digest(self.config.plain())}.beltguard" for fold in parts}
        tasks = {}
        for fold, data in parts.items():
            if paths[fold].is_file():
                say(f"Resuming: fold {fold + 1} is fitted already.")
                yield fold, self._predictor(model_file.load(paths[fold]).fitted)
            else:
                files = sizes(data.samples.get("path", ())) if self.workers.remote else {}
                tasks[fold] = data, self.config, self.earlier, self.seconds, files
        for fold, (fitted, seconds) in self.workers.map(_fit, tasks):
            keep(model_file.Stored(self.config, fitted, parts[fold].memory()), paths[fold], seconds)
            yield fold, self._predictor(fitted)

    def _predictor(self, fitted: Fitted) -> Predictor:
        return registry.method(self.config.job, self.config.method.name).predictor(fitted, self.config)


def keep(stored: model_file.Stored, path: Path, seconds: float) -> None:
    """Save a fit that took `seconds`, so that a stopped run need not repeat it."""
    size = sum(map(len, stored.fitted.files.values())) + sum(array.nbytes for array in stored.fitted.arrays.values())
    if size <= _WORTH_KEEPING * max(seconds, 1):
        model_file.save(stored, path)


def _fit(
    data: Dataset, config: Config, earlier: Fitted | None, seconds: float, files: Mapping[Path, int | None]
) -> tuple[Fitted, float]:
    """Perhaps on a worker: the fit, and the seconds that it took."""
    check_sizes(files)
    started = time.monotonic()
    training = Training(started + seconds, earlier)
    try:
        fitted = registry.method(config.job, config.method.name).fit(data, config, training)
    except DataError as error:
        raise TooLittleError(error.problems) from error
    if training.stopped:
        raise KeyboardInterrupt
    return fitted, time.monotonic() - started
