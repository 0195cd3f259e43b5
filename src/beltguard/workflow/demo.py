"""`demo`: simulate a job's data, then train and score on it."""

from pathlib import Path

import yaml

from beltguard.core import registry
from beltguard.core.contract import Job, Sample
from beltguard.core.files import SIMULATED_MARK
from beltguard.core.names import fold
from beltguard.core.progress import say
from beltguard.workflow.compare import compare
from beltguard.workflow.run import REPORT, results_folder
from beltguard.workflow.train import train


def mark_simulated(folder: Path) -> None:
    """Make a folder for simulated data."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / SIMULATED_MARK).write_text("Simulated data. Reports on anything under this folder say so.\n", "utf-8")


def write_sample(job: Job, folder: Path, seed: int = 0, tiny: bool = False) -> tuple[Path, Sample]:
    """Simulate data in `folder`, mark it as simulated, and write a config for it there."""
    mark_simulated(folder)
    sample = job.simulate(folder, seed, tiny)
    config = folder / "experiment.yaml"
    config.write_text(yaml.safe_dump(sample.config, sort_keys=False), "utf-8")
    return config, sample


def demo(job: str | None, out: Path | None, overwrite: bool) -> list[Path]:
    """Run one job or all, and return the reports. One job alone also runs its sample's comparison."""
    jobs = [fold(job)] if job else list(registry.JOBS)
    subjects = [registry.subject(name) for name in jobs]
    reports = []
    with results_folder(out, "demo", [f"{name}/{REPORT}" for name in jobs], overwrite) as folder:
        for name, subject in zip(jobs, subjects, strict=True):
            say(f"\n{registry.JOBS[subject[0]].title} ({name}), on simulated data")
            config, sample = write_sample(registry.method(*subject).job, folder / name / "data")
            run = train(config, folder / name, overwrite=overwrite)
            say(f"{run.metrics['verdict']}\nTry: beltguard predict {run.model.path} {sample.fresh}")
            reports.append(run.report)
            if run.metrics["details"].get("stopped"):
                break
            if job and sample.config.get("compare"):
                reports.append(compare(config, folder / name / "comparison", overwrite=overwrite).report)
    return reports
