"""`compare`: train every combination under `compare:` on the same folds, and report them side by side."""

import itertools
import json
import math
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from beltguard.core.config import Config
from beltguard.core.config_file import ConfigSource, read_raw, validate, with_changes, with_typed
from beltguard.core.errors import BeltguardError, DataError, UsageError
from beltguard.core.progress import duration, say
from beltguard.core.table_output import write_table
from beltguard.report import comparison, page
from beltguard.workflow.run import FILES, METRICS, REPORT, results_folder, staging, write_json
from beltguard.workflow.train import Experiment, budget_minutes, forget_unfinished, run_training
from beltguard.workflow.workers import SAME_FILES, Workers

MAX_CELLS = 1000
TABLE = "comparison.csv"


@dataclass(frozen=True)
class Comparison:
    """What `compare` returns. `table` has a row for each combination; its `problem` says why one did not run."""

    folder: Path
    table: pd.DataFrame = field(repr=False)

    @property
    def report(self) -> Path:
        return self.folder / REPORT


@dataclass(frozen=True)
class _Cell:
    choice: dict[str, Any]
    config: Config
    name: str
    minutes: float


def compare(
    config: ConfigSource,
    out: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Comparison:
    """Each combination is a whole run under `cells/`. Calling again skips those that finished.

    They are shared among `jobs` processes, or the workers of the Dask cluster at `scheduler`.
    """
    chosen = combinations(config, settings or {})
    with Workers(jobs, scheduler) as workers:
        cells = [_prepare(*combination) for combination in chosen]
        first = cells[0].config

        def is_ours(folder: Path) -> bool:
            present = {path.name for path in folder.glob("cells/*")}
            return bool(present) and present <= {cell.name for cell in cells}

        names = REPORT, METRICS, TABLE
        with results_folder(out, f"{first.job}-comparison", names, overwrite, resumable=is_ours) as folder:
            results = _results(cells, folder / "cells", workers)
            table = comparison.table(results)
            with staging(folder) as scratch:
                write_json(scratch / METRICS, {"job": first.job, "cells": results})
                write_table(scratch / TABLE, table)
                page.write(scratch / REPORT, page.heading(first, "comparison"), *comparison.contents(results))
    return Comparison(folder, table)


def combinations(source: ConfigSource, settings: Mapping[str, Any]) -> list[tuple[dict[str, Any], Config]]:
    """Each choice of values under `compare:`, with its validated config."""
    raw, base = read_raw(source)
    raw = with_typed(raw, settings)
    whole = validate(raw, base)
    return [(choice, validate(_applied(raw, whole, choice), base)) for choice in _choices(whole)]


def _choices(config: Config) -> Iterator[dict[str, Any]]:
    if not config.compare:
        raise UsageError("The config has nothing under `compare:`. Add, for example, `compare: {seed: [0, 1, 2]}`.")
    grids = config.compare if isinstance(config.compare, list) else [config.compare]
    if not 0 < sum(math.prod(map(len, grid.values())) for grid in grids) <= MAX_CELLS:
        raise UsageError(f"compare: there must be from 1 to {MAX_CELLS} combinations.")
    for grid in grids:
        for values in itertools.product(*grid.values()):
            yield dict(zip(grid, values, strict=True))


def _applied(raw: dict[str, Any], whole: Config, choice: dict[str, Any]) -> dict[str, Any]:
    """The config of one combination. Choosing another method drops the settings that belong to the config's own."""
    if choice.get("method.name", whole.method.name) != whole.method.name:
        raw = with_changes(raw, {"method": {}})
    return with_changes(raw, choice)


def _prepare(choice: dict[str, Any], config: Config) -> _Cell:
    experiment = Experiment.of(config)
    method, plan = experiment.method, experiment.plan
    estimate = plan.fits * method.cost(plan.training, experiment.config) if method.cost else math.inf
    return _Cell(choice, config, experiment.name, min(estimate, budget_minutes(method, config)))


def _results(cells: list[_Cell], folder: Path, workers: Workers) -> list[dict[str, Any]]:
    """Each cell's metrics. One that fails, as for a missing extra, does not stop the others."""
    remaining = {cell.name: cell for cell in cells if not _finished(folder / cell.name)}
    _announce(list(remaining.values()), len(cells))
    tasks = {name: (cell, None if workers.remote else folder.absolute() / name) for name, cell in remaining.items()}
    problems = {}
    for done, (name, (problem, files)) in enumerate(workers.map(_run, tasks), 1):
        if files:
            with staging(folder / name) as scratch:
                for file, content in files.items():
                    (scratch / file).write_bytes(content)
            forget_unfinished(folder / name)
        problems[name] = problem
        ending = f"left out: {problem}" if problem else "done"
        say(f"[{done}/{len(tasks)}] {comparison.label(remaining[name].choice)}: {ending}")

    def result(name: str) -> dict[str, Any]:
        if problem := problems.get(name):
            return {"problem": problem}
        return json.loads((folder / name / METRICS).read_text("utf-8"))

    return [{"choice": cell.choice, "folder": f"cells/{cell.name}"} | result(cell.name) for cell in cells]


def _announce(remaining: list[_Cell], total: int) -> None:
    known = [cell.minutes for cell in remaining if math.isfinite(cell.minutes)]
    parts = [f"{len(remaining)} of {total} combinations to run."]
    if known:
        parts.append(f"Expect up to about {duration(60 * sum(known))} of training; train.minutes caps each one.")
    if len(known) < len(remaining):
        parts.append(f"{len(remaining) - len(known)} have no time estimate.")
    say(" ".join([*parts, "Ctrl-C stops, and the same command resumes."]))


def _finished(folder: Path) -> bool:
    return (folder / METRICS).is_file() and not any(folder.glob("unfinished-*"))


def _run(cell: _Cell, folder: Path | None) -> tuple[str, dict[str, bytes]]:
    """Train into `folder`, and give the reason if that fails. With no folder, give the run's files too."""
    if folder is None:
        with tempfile.TemporaryDirectory(prefix="beltguard-") as scratch:
            problem, _ = _run(cell, Path(scratch))
            return problem, {} if problem else {name: Path(scratch, name).read_bytes() for name in FILES}
    say(comparison.label(cell.choice))
    try:
        experiment = Experiment.of(cell.config)
    except DataError as error:
        raise BeltguardError(f"The data can no longer be read, or a worker lacks it. {SAME_FILES}\n{error}") from None
    if experiment.name != cell.name:
        raise BeltguardError(f"The data has changed since the comparison began, or a worker's differs. {SAME_FILES}")
    try:
        metrics = run_training(experiment, folder, True, [], Workers()).metrics
    except BeltguardError as error:
        return str(error), {}
    if metrics["details"].get("stopped"):
        raise KeyboardInterrupt
    return "", {}
