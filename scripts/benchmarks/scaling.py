"""The repair forecast on logs of up to a million rows."""

import pandas as pd

from beltguard.repairs.sample import simulate_mine
from benchmarks import samples
from benchmarks.common import Bench, Lines


def measure(bench: Bench) -> Lines:
    model, tables = samples.model(bench, "repairs"), dict(zip(("segments", "repairs"), simulate_mine(1), strict=True))
    for rows in (2000,) if bench.tiny else (10_000, 100_000, 1_000_000):
        copies = range(round(rows / len(tables["repairs"])))
        (folder := bench.scratch / str(rows)).mkdir()
        for name, table in tables.items():
            grown = pd.concat([table.assign(segment_id=table["segment_id"] + f"-{copy}") for copy in copies])
            grown.to_csv(folder / f"{name}.csv", index=False)
        run = bench.command("predict", model, folder, "--out", "plan.csv", "--overwrite")
        cells = {"CPU seconds": f"{run['seconds']['work']:.1f}", "Peak memory": f"{run['peak_mb']:,.0f} MB"}
        yield "Large repair logs", {"Repairs": f"{len(grown):,}"} | cells
