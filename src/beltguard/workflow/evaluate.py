"""`evaluate`: score a saved model on labelled data."""

import time
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from beltguard.core.config_file import typed_paths
from beltguard.core.errors import DataError, Problem, summarise
from beltguard.core.files import is_simulated
from beltguard.core.progress import say
from beltguard.workflow.model import Model, load
from beltguard.workflow.run import METRICS, PREDICTIONS, REPORT, Run, results_folder, staging, write_results
from beltguard.workflow.scoring import load_labelled, score_test


def evaluate(
    model: Model | str | PathLike[str],
    data: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    settings: Mapping[str, Any] | None = None,
    overwrite: bool = False,
) -> Run:
    """Score `data`, or its test part where it names one, leaving out what the model trained on."""
    started = time.monotonic()
    model = model if isinstance(model, Model) else load(model)
    path, job, settings = Path(data).resolve(), model.method.job, typed_paths(settings or {}, model.method.config)
    predictor = model.predictor(settings)
    with results_folder(out, f"{model.job}-evaluation", (REPORT, METRICS, PREDICTIONS), overwrite, [path]) as folder:
        test = load_labelled(job, predictor.config, path, keep_groups="data.groups" in settings)
        scored = score_test(
            job, predictor, test, model.stored.memory, f"data that the model did not train on ({path.name})"
        )
        if not scored.data:
            raise DataError(
                Problem("all of it was in the model's training data, so no honest score is left.", str(data))
            )
        if scored.data.problems:
            say(summarise(scored.data.problems))
        timing = {"total_seconds": time.monotonic() - started}
        with staging(folder) as scratch:
            simulated = model.stored.simulated or is_simulated(path)
            metrics = write_results(scratch, model, scored, scored.data.problems, simulated, timing)
    return Run(folder, model, metrics)
