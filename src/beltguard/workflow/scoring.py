"""Choosing the data that a score comes from, and scoring it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from beltguard.core import splits
from beltguard.core.config import Config, SplitSettings
from beltguard.core.contract import Job, Predictor
from beltguard.core.dataset import Dataset, Memory
from beltguard.core.errors import DataError, Problem
from beltguard.core.progress import say
from beltguard.core.results import Scorecard
from beltguard.workflow.run import Scored


class TooLittleError(DataError):
    """A part of the data is too little to fit on."""


@dataclass(frozen=True)
class Plan:
    """What the saved model is fitted on, and what is scored: a test set, or folds of the training data."""

    training: Dataset
    protocol: str
    test: Dataset | None = None
    folds: np.ndarray | None = None
    split: SplitSettings | None = None
    """The split as it was applied, if one was."""

    @property
    def fits(self) -> int:
        return 1 if self.folds is None else 1 + len(np.unique(self.folds))


def load_labelled(job: Job, config: Config, path: Path, keep_groups: bool) -> Dataset:
    """Data to score: its own test part where it names one, or else all of it."""
    if not path.exists():
        raise DataError(Problem("no such file or folder.", str(path)))
    groups = config.data.groups if keep_groups or not config.data.groups_table else None
    data_settings = config.data.model_copy(update={"path": path, "test": None, "groups": groups})
    data = job.load(config.model_copy(update={"data": data_settings}))
    return data.take(data.held_out) if data.held_out.any() else data


def make_plan(job: Job, config: Config, data: Dataset) -> Plan:
    """`data.test` comes first; then a split that the user asked for; the data's own test part; the job's split."""
    asked, training = config.split, data.take(~data.held_out)
    if not len(training):
        raise DataError(Problem("holds nothing to train on.", str(config.data.path)))
    if config.data.test:
        test = load_labelled(job, config, config.data.test, keep_groups=False)
        return Plan(training, f"a separate test set ({config.data.test.name})", test)
    if data.held_out.any() and asked.folds is None and asked.kind in (None, "group"):
        return Plan(training, "the data's own test part", data.take(data.held_out))

    kind = asked.kind or ("group" if asked.folds and asked.folds > 1 else job.split.kind)
    folds = asked.folds or {"time": 1, "random": 1, "kfold": 5}.get(str(kind)) or job.split.folds or 1
    ungrouped = kind in ("random", "kfold")
    groups = np.arange(len(training)) if ungrouped else training.groups
    units = "samples, ignoring groups, which flatters a model" if ungrouped else f"whole {data.grouped_by}"
    folds = 1 if kind == "time" else min(folds, len(set(groups)))
    split = SplitSettings(kind=kind, folds=folds, test_share=asked.test_share)
    if folds > 1:
        protocol = f"{folds}-fold cross-validation on {units}; the saved model was then fitted on everything"
        return Plan(training, protocol, None, splits.group_folds(groups, folds, config.seed, training.strata), split)
    if kind == "time":
        held = splits.hold_out_last(groups, split.test_share)
    else:
        held = splits.hold_out(groups, split.test_share, config.seed, training.strata)
    if not held.any():
        return Plan(training, f"there are too few {data.grouped_by} to hold any out. Add more, or set data.test")
    protocol = f"the last {held.mean():.0%} of the data" if kind == "time" else f"a held-out {held.mean():.0%}"
    return Plan(training.take(~held), f"{protocol}, in {units}", training.take(held), None, split)


def score_test(job: Job, predictor: Predictor, test: Dataset, memory: Memory, protocol: str) -> Scored:
    """Score the part of `test` that the model did not train on."""
    test = test.unseen(memory)
    if not len(test):
        return Scored(Scorecard(), "all of the test data was in the training data", test)
    outcomes = job.judge(predictor, test)
    return Scored(job.score(outcomes, test, predictor), protocol, test, outcomes)


def score_folds(
    job: Job,
    predictor: Predictor,
    plan: Plan,
    fit_each: Callable[[Mapping[int, Dataset]], Iterable[tuple[int, Predictor]]],
    earlier: Memory | None,
) -> Scored:
    """Judge each fold with a model fitted on the others, leaving out what the `train.from` model had seen.

    `fit_each` takes the training data of each fold, and gives their predictors in any order.
    """
    assert plan.folds is not None

    def unseen(data: Dataset) -> Dataset:
        return data if earlier is None else data.unseen(earlier)

    tests = {fold: unseen(plan.training.take(plan.folds == fold)) for fold in range(plan.fits - 1)}
    rests = {fold: plan.training.take(plan.folds != fold) for fold, test in tests.items() if len(test)}
    if not rests:
        return Scored(Scorecard(), "the earlier model had trained on all of this data")
    judged = {}
    try:
        for fold, fitted in fit_each(rests):
            judged[fold] = job.judge(fitted, tests[fold]).assign(fold=fold + 1)
            say(f"Scored {len(judged)} of {len(rests)} folds")
    except TooLittleError as error:
        return Scored(Scorecard(), f"too little is left to train on when a fold is held out ({error})")
    outcomes, data = pd.concat([judged[fold] for fold in rests], ignore_index=True), unseen(plan.training)
    return Scored(job.score(outcomes, data, predictor), plan.protocol, data, outcomes)
