"""Every verb of every job, in CPU seconds, on its demo's data and on ten times that. One part is held out."""

import json

import yaml

from benchmarks import samples
from benchmarks.common import Bench, Lines

NAMES = ("rfid", "repairs", "tear `fast`", "blockage `fast`", "roller `accurate`", "alignment")


def measure(bench: Bench) -> Lines:
    for name in filter(bench.wants, NAMES):
        case = samples.CASES[name]
        settings = [f"--set={key}={json.dumps(value)}" for key, value in (case.settings | {"split.folds": 1}).items()]
        for times in (1, 2 if bench.tiny else 10):
            config = samples.multiplied(samples.config(bench, case), bench.scratch / f"{case.subject}-{times}", times)
            fresh, run = samples.fresh(config), config.parent / "run"
            data = config.parent / yaml.safe_load(config.read_text("utf-8"))["data"]["path"]
            commands = {
                "init": [case.subject, data, "--overwrite"],
                "check": [config, *settings],
                "train": [config, *settings, "--out", run],
                "evaluate": [run, fresh],
                "predict": [run, fresh],
            }
            if times == 1:
                commands["compare"] = [config, *settings, "--set=compare={seed: [0]}"]
            runs = {verb: bench.command(verb, *arguments) for verb, arguments in commands.items()}
            spent = {verb: one["seconds"] for verb, one in runs.items()}
            row = {"Job": name, "Data": f"{times} ×"}
            totals = {verb: sum(kinds.values()) for verb, kinds in spent.items()}
            cells = {
                f"`{verb}`": f"{total:.1f} ({total - spent[verb]['imports']:.1f})" for verb, total in totals.items()
            }
            yield "Every verb", row | cells
            kinds = ("work", "imports", "tracing", "export", "figures")
            shares = {kind.capitalize(): f"{spent['train'].get(kind, 0) / totals['train']:.0%}" for kind in kinds}
            yield "Where training's time goes", row | shares | {"Peak memory": f"{runs['train']['peak_mb']:,.0f} MB"}
