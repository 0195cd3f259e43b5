"""`demo watch`: train four models on simulated data, then watch a simulated plant with them."""

from collections.abc import Callable
from pathlib import Path

import yaml

from beltguard.core import registry
from beltguard.core.progress import say
from beltguard.monitor import plant, shift
from beltguard.workflow.demo import mark_simulated, write_sample
from beltguard.workflow.run import MODEL, REPORT, results_folder
from beltguard.workflow.train import train

SITE, DATABASE = "site.yaml", "events.db"
_SOURCES = {"blockage": "chute", "tear": "belt", "alignment": "edges", "rfid": "tags"}


def demo_watch(out: Path | None, overwrite: bool, run_site: Callable[[Path], None]) -> Path:
    """Give the shift report. `run_site` watches a site file and shows its events."""
    names = [SITE, DATABASE, REPORT, *(f"{job}/{MODEL}" for job in _SOURCES)]
    with results_folder(out, "demo-watch", names, overwrite) as folder:
        for job in _SOURCES:
            say(f"\n{registry.JOBS[job].title} ({job}), on simulated data")
            config, _ = write_sample(registry.method(job).job, data := folder / job / "data")
            if job == "rfid":  # a live reader gives logs, where the job's own sample is the paper's table
                config.write_text(yaml.safe_dump(plant.write_tag_logs(data, 0), sort_keys=False), "utf-8")
            if train(config, folder / job, overwrite=overwrite).metrics["details"].get("stopped"):
                raise KeyboardInterrupt
        mark_simulated(folder)
        sources = {
            _SOURCES[job]: settings | {"model": f"{job}/{MODEL}", "real_time": True}
            for job, settings in plant.write_plant(folder, 0).items()
        }
        (folder / SITE).write_text(yaml.safe_dump({"sources": sources}, sort_keys=False), "utf-8")
        for earlier in folder.glob(f"{DATABASE}*"):  # only with --overwrite
            earlier.unlink()
    say(f"\nPlaying a minute of a simulated plant. To play it again: beltguard watch {folder / SITE}")
    run_site(folder / SITE)
    say(shift.report(folder / DATABASE, folder, overwrite=True).splitlines()[0])
    return folder / REPORT
