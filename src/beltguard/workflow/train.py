"""`train`: from a config to a saved, scored model."""

import math
import shutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import yaml

from beltguard.core import model_file, registry
from beltguard.core.config import Config
from beltguard.core.config_file import ConfigSource, changed, load_config
from beltguard.core.contract import Method, Training
from beltguard.core.dataset import Dataset
from beltguard.core.errors import DataError, Problem, UsageError, summarise
from beltguard.core.files import is_simulated
from beltguard.core.progress import say
from beltguard.core.results import Scorecard
from beltguard.workflow.fingerprint import fingerprint
from beltguard.workflow.model import Model, load
from beltguard.workflow.refitting import Refits, keep
from beltguard.workflow.run import CONFIG, FILES, MODEL, Run, Scored, results_folder, staging, write_results
from beltguard.workflow.scoring import Plan, make_plan, score_folds, score_test
from beltguard.workflow.workers import Workers


def train(
    config: ConfigSource,
    out: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Run:
    """Train and score the model that a YAML file or a dict describes. `settings` maps dotted keys to new values.

    The results go to `out`, by default a new folder under `runs`. After Ctrl-C the best model so far is saved, and
    the same call resumes. Folds are shared among `jobs` processes, or the workers of the Dask cluster at `scheduler`.
    """
    inputs = [] if isinstance(config, Mapping) else [Path(config)]
    validated = load_config(config, settings)
    with Workers(jobs, scheduler) as workers:
        experiment = Experiment.of(validated)
        if experiment.plan.folds is None and (jobs or scheduler):
            say("This run has no folds to share out, so it runs here.")
        return run_training(experiment, out, overwrite, inputs, workers)


@dataclass(frozen=True)
class Experiment:
    """A config with its data loaded and split."""

    method: Method
    config: Config
    plan: Plan
    name: str
    """Its fingerprint."""
    started: float

    @classmethod
    def of(cls, config: Config) -> Self:
        started, method = time.monotonic(), registry.method(config.job, config.method.name)
        config, data = load_data(config)
        plan = make_plan(method.job, config, data)
        return cls(method, config, plan, fingerprint(config, plan), started)


def load_data(config: Config) -> tuple[Config, Dataset]:
    """The config's data, and the config with what the loader worked out."""
    if not config.data.path.exists():
        raise DataError(
            Problem("no such file or folder. data.path counts from the config file.", str(config.data.path))
        )
    data = registry.method(config.job, config.method.name).job.load(config)
    return changed(config, data.resolved), data


def budget_minutes(method: Method, config: Config) -> float:
    """The time for all of a run's fits."""
    return config.train.minutes or (None if config.train.epochs else method.minutes) or math.inf


def run_training(
    experiment: Experiment, out: str | PathLike[str] | None, overwrite: bool, inputs: list[Path], workers: Workers
) -> Run:
    """`train`, once the data is loaded. `inputs` are files that must not be written over."""
    config, plan, unfinished = experiment.config, experiment.plan, f"unfinished-{experiment.name}"
    earlier = _earlier_model(experiment.method, config)
    inputs = [*inputs, *filter(None, (config.data.path, config.data.test, config.train.earlier))]
    with results_folder(out, config.job, FILES, overwrite, inputs, lambda one: (one / unfinished).is_dir()) as folder:
        if plan.training.problems:
            say(summarise(plan.training.problems))
        seconds = 60 * budget_minutes(experiment.method, config) / plan.fits
        continued = earlier.stored.fitted if earlier else None
        training = Training(experiment.started + seconds, continued, folder / unfinished)
        with staging(folder) as scratch:
            model = _fit(experiment, training, earlier, scratch)
            timing = {"fit_seconds": time.monotonic() - experiment.started}
            # Where the first fit settled the epochs, its config has no budget, and the others repeat those epochs.
            seconds = 60 * budget_minutes(model.method, model.config) / plan.fits
            refits = Refits(model.config, continued, seconds, folder / unfinished, workers)
            scored = _score(model, plan, training, refits, earlier)
            problems = [*plan.training.problems, *(scored.data.problems if scored.data is not None else ())]
            simulated = model.stored.simulated or (config.data.test is not None and is_simulated(config.data.test))
            timing["total_seconds"] = time.monotonic() - experiment.started
            metrics = write_results(scratch, model, scored, problems, simulated, timing)
        if training.stopped:
            (folder / unfinished).mkdir(exist_ok=True)
        else:
            forget_unfinished(folder)
    model.path = folder / MODEL
    return Run(folder, model, metrics)


def forget_unfinished(folder: Path) -> None:
    """Delete what stopped runs kept in a folder that now holds a whole run."""
    for checkpoint in folder.glob("unfinished-" + "[0-9a-f]" * 16):
        shutil.rmtree(checkpoint)


def _fit(experiment: Experiment, training: Training, earlier: Model | None, scratch: Path) -> Model:
    """Write the model and its resolved config, and open that file."""
    config, plan = experiment.config, experiment.plan
    assert training.checkpoint is not None
    if (kept := training.checkpoint / MODEL).is_file():
        say("Resuming: the model is fitted already.")
        stored = model_file.load(kept)
    else:
        say(f"Training {config.job} ({config.method.name}) on {len(plan.training):,} samples")
        fitted = experiment.method.fit(plan.training, config, training)
        memory = plan.training.memory().joined(earlier.stored.memory) if earlier else plan.training.memory()
        stored = model_file.Stored(_resolved(config, plan, training), fitted, memory, is_simulated(config.data.path))
        if plan.folds is not None and not training.stopped:
            keep(stored, kept, time.monotonic() - experiment.started)
    model_file.save(stored, scratch / MODEL)
    settings = stored.config.plain() | {"compare": None}
    (scratch / CONFIG).write_text(yaml.safe_dump(settings, sort_keys=False, allow_unicode=True), "utf-8")
    return load(scratch / MODEL)


def _earlier_model(method: Method, config: Config) -> Model | None:
    if config.train.earlier is None:
        return None
    if not method.continues:
        raise UsageError(f"train.from: the method {config.method.name} cannot continue from an earlier model.")
    earlier = load(config.train.earlier, config.job)
    if earlier.config.method.name != config.method.name:
        raise UsageError(f"train.from holds a model of method {earlier.config.method.name}; set method.name to that.")
    return earlier


def _resolved(config: Config, plan: Plan, training: Training) -> Config:
    """The config that repeats this run: the folds made, and the epochs run in place of a time budget."""
    changes = {"train.minutes": None} if "train.epochs" in training.resolved else {}
    return changed(config, changes | training.resolved | ({"split": plan.split.model_dump()} if plan.split else {}))


def _score(model: Model, plan: Plan, training: Training, refits: Refits, earlier: Model | None) -> Scored:
    job = model.method.job
    scored = Scored(Scorecard(), "the run was stopped before scoring ended")
    try:
        predictor = model.predictor()
        if plan.test is not None:
            scored = score_test(job, predictor, plan.test, model.stored.memory, plan.protocol)
        elif plan.folds is None:
            scored = Scored(Scorecard(), plan.protocol)
        elif not training.stopped:
            scored = score_folds(job, predictor, plan, refits.folds, earlier.stored.memory if earlier else None)
        if job.study and not training.stopped:
            scored = replace(scored, card=scored.card + job.study(plan.training, predictor, refits.one))
    except KeyboardInterrupt:
        training.stopped = True
    if training.stopped:
        remark = "The run was stopped early, and the best model so far was kept. The same command resumes it."
        scored = replace(scored, card=scored.card + Scorecard(remarks=[remark], details={"stopped": True}))
    return scored
