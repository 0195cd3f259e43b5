"""The folder of results that `train` and `evaluate` write."""

import json
import math
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from itertools import count
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from beltguard.core.dataset import Dataset
from beltguard.core.errors import Problem, UsageError
from beltguard.core.files import check_output, claimed
from beltguard.core.model_file import json_default
from beltguard.core.results import Scorecard
from beltguard.core.table_output import write_table
from beltguard.report import page, sections
from beltguard.report.verdict import verdict
from beltguard.workflow.model import Model

MODEL, REPORT, METRICS, PREDICTIONS, CONFIG = FILES = (
    "model.beltguard", "report.html", "metrics.json", "predictions.csv", "config.yaml"
)  # fmt: skip
_SCRATCH = ".partial-"
_STOPPED_WORK = ("unfinished-*", "cells")


@dataclass(frozen=True)
class Run:
    """What `train` and `evaluate` return."""

    folder: Path
    model: Model
    metrics: dict[str, Any] = field(repr=False)
    """The contents of metrics.json."""

    @property
    def report(self) -> Path:
        return self.folder / REPORT


@dataclass(frozen=True)
class Scored:
    """A scorecard, and what it was measured on."""

    card: Scorecard
    protocol: str
    """How the scored data was kept apart from training or, with no scores, why there are none."""
    data: Dataset | None = None
    outcomes: pd.DataFrame = field(default_factory=pd.DataFrame)


@contextmanager
def results_folder(
    out: str | PathLike[str] | None,
    default_name: str,
    names: Sequence[str],
    overwrite: bool,
    inputs: Sequence[Path] = (),
    resumable: Callable[[Path], bool] = lambda folder: False,
) -> Iterator[Path]:
    """`out` if the files called `names` may be written there; without one, the first free `runs/<name>[-N]`.

    Until the block ends, no other run takes that folder.
    """
    numbered = (Path("runs", default_name if n == 1 else f"{default_name}-{n}") for n in count(1))
    for folder in numbered if out is None else [Path(out)]:
        with claimed(folder) as ours:
            may_replace = overwrite or resumable(folder)
            taken = any(any(folder.glob(name)) for name in (*names, *_STOPPED_WORK))
            if not ours or (out is None and taken and not may_replace):
                continue
            if folder.is_file():
                raise UsageError(f"--out {folder} is a file. Name a folder.")
            for name in names:
                check_output(folder / name, inputs, may_replace)
            yield folder
            return
    raise UsageError(f"Another run is writing to {out}. Wait for it, or choose another folder.")


@contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """A scratch folder whose files move into `folder` only once all are written."""
    folder.mkdir(parents=True, exist_ok=True)
    for left_by_a_kill in folder.glob(_SCRATCH + "?" * 8):
        shutil.rmtree(left_by_a_kill, ignore_errors=True)
    scratch = Path(tempfile.mkdtemp(prefix=_SCRATCH, dir=folder))
    try:
        yield scratch
        for file in sorted(scratch.iterdir(), key=lambda file: file.name == METRICS):  # it marks a finished run
            file.replace(folder / file.name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def write_results(
    folder: Path, model: Model, scored: Scored, problems: Sequence[Problem], simulated: bool, timing: dict[str, float]
) -> dict[str, Any]:
    """Write the report, the metrics and the predictions, and return the metrics."""
    card, config = scored.card, model.config
    said = verdict(card, scored.protocol, simulated)
    metrics = {
        "job": config.job,
        "method": config.method.name,
        "simulated": simulated,
        "verdict": said.text,
        "protocol": scored.protocol,
        "samples": len(scored.data) if scored.data else 0,
        "groups": len(set(scored.data.groups)) if scored.data else 0,
        "scores": {score.name: asdict(score) for score in card.scores},
        "details": card.details,
        "timing": timing,
        "problems": [str(problem) for problem in dict.fromkeys(problems)],
    }
    metrics = write_json(folder / METRICS, metrics)
    write_table(folder / PREDICTIONS, scored.outcomes[[name for name in scored.outcomes if name[0] != "_"]])
    parts = [
        sections.scores(card.scores, scored.protocol),
        *card.sections,
        sections.history(model.stored.fitted.history),
        sections.problems(problems),
        sections.settings(config),
    ]
    page.write(folder / REPORT, page.heading(config), said, parts)
    return metrics


def write_json(path: Path, content: dict[str, Any]) -> dict[str, Any]:
    """Write strict JSON, in which an undefined figure is null, and return what was written."""
    loose = json.dumps(content, default=json_default)
    strict = json.loads(loose, parse_constant=lambda _: None, parse_float=_tidy_float)
    path.write_text(json.dumps(strict, indent=2) + "\n", encoding="utf-8")
    return strict


def _tidy_float(text: str) -> float | None:
    return float(f"{float(text):.8g}") if math.isfinite(float(text)) else None
