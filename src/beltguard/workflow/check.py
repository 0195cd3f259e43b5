"""`check`: what the data holds, and everything that is wrong with it."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from beltguard.core import registry
from beltguard.core.config import Config
from beltguard.core.config_file import ConfigSource, load_config
from beltguard.core.dataset import Dataset
from beltguard.core.errors import DataError, Problem
from beltguard.core.results import Section
from beltguard.report import page, sections
from beltguard.report.verdict import Verdict
from beltguard.workflow.run import results_folder, staging
from beltguard.workflow.scoring import Plan, make_plan
from beltguard.workflow.train import load_data

CHECK = "check.html"
_CLASSES_NAMED = 20


@dataclass(frozen=True)
class Checked:
    usable: bool
    summary: list[str]
    problems: list[Problem]
    report: Path


def check(source: ConfigSource, out: Path | None, settings: Mapping[str, Any], overwrite: bool) -> Checked:
    """Load the data as `train` would, and write a page about it."""
    config = load_config(source, settings)
    with results_folder(out, f"{config.job}-check", [CHECK], overwrite) as folder:
        return _check(config, folder)


def _check(config: Config, folder: Path) -> Checked:
    job = registry.method(config.job, config.method.name).job
    described: list[Section] = []
    try:
        config, data = load_data(config)
        plan = make_plan(job, config, data)
    except DataError as error:
        problems, verdict = error.problems, Verdict("bad", "The data cannot be used until these are fixed.", [])
    else:
        problems = list(dict.fromkeys([*data.problems, *_duplicates(data), *_test_problems(plan)]))
        headline = f"The data can be used. {len(problems) or 'No'} problem{'' if len(problems) == 1 else 's'} found."
        verdict = Verdict("unsure" if problems else "good", headline, [*summary(data), _scoring(plan)])
        described = list(job.describe(data, config)) if job.describe else []
    with staging(folder) as scratch:
        page.write(
            scratch / CHECK, page.heading(config, "the data"), verdict, [sections.problems(problems), *described]
        )
    return Checked(verdict.tone != "bad", [verdict.headline, *verdict.sentences], problems, folder / CHECK)


def summary(data: Dataset) -> list[str]:
    """Counts of samples, groups and classes, in sentences."""
    held = f", {data.held_out.sum():,} of them in its own test part" if data.held_out.any() else ""
    lines = [f"{len(data):,} samples{held}.", f"{len(set(data.groups)):,} groups: {data.grouped_by}."]
    if data.strata is not None:
        counts = pd.Series(data.strata).value_counts()
        named = ", ".join(f"{name or 'none'} {count:,}" for name, count in counts.head(_CLASSES_NAMED).items())
        lines.append(f"Balance: {named}{', ...' if len(counts) > _CLASSES_NAMED else '.'}")
    return lines


def _scoring(plan: Plan) -> str:
    scored = plan.test is not None or plan.folds is not None
    return f"`train` will score on {plan.protocol}." if scored else f"`train` will give no score: {plan.protocol}."


def _duplicates(data: Dataset) -> list[Problem]:
    repeated = data.samples[data.samples["key"].duplicated(keep=False)]
    if repeated.empty:
        return []
    if "path" not in repeated:
        return [
            Problem(f"{repeated['key'].duplicated().sum():,} samples are exact copies of others. Keep one of each.")
        ]
    first = repeated.groupby("key")["path"].transform("first")
    pairs = zip(repeated["path"], first, strict=True)
    return [Problem(f"is an exact copy of {kept}. Keep one.", str(path)) for path, kept in pairs if path != kept]


def _test_problems(plan: Plan) -> list[Problem]:
    return [] if plan.test is None else plan.test.unseen(plan.training.memory()).problems
