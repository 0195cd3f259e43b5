"""How long a new process takes to answer, beside importing the libraries that it cannot do without."""

import sys
from functools import partial

from benchmarks import samples
from benchmarks.common import Bench, Line, Lines, duration, median_seconds

_LIBRARIES = "import numpy, pandas, cv2, onnxruntime"


def measure(bench: Bench) -> Lines:
    def seconds(*arguments: object) -> float:
        return median_seconds(partial(bench.run, sys.executable, *arguments), bench.rounds)

    def line(command: str, ours: float, program: str) -> Line:
        row = {"Command": command, "Time": duration(ours), "Beside": f"`{program}`"}
        return "Start-up", row | {"Its time": duration(floors[program]), "Ratio": f"{ours / floors[program]:.1f}"}

    floors = {program: seconds("-c", program) for program in ("import click", _LIBRARIES)}
    yield line("`beltguard --help`", seconds("-m", "beltguard", "--help"), "import click")
    yield line("`import beltguard`", seconds("-c", "import beltguard"), "import click")
    for name, case in (samples.CAMERAS | samples.TABLES).items():
        if bench.wants(name):
            one = (
                samples.stills(bench, case)[0]
                if name in samples.CAMERAS
                else samples.fresh(samples.config(bench, case))
            )
            yield line(
                f"`predict`, {name}", seconds("-m", "beltguard", "predict", samples.model(bench, name), one), _LIBRARIES
            )
