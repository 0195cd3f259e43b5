"""Levenberg-Marquardt on ten tanh units, beside pyrenn, SciPy and torch-levenberg-marquardt."""

import numpy as np

from beltguard.rfid.network.model import unit_scale
from benchmarks.common import Bench, Lines, beside


def surface(samples: int) -> np.ndarray:
    """Four inputs and a noisy target."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (samples, 4))
    return np.column_stack([x, np.sin(3 * x[:, 0]) * x[:, 1] + x[:, 2] ** 2 + rng.normal(0, 0.1, samples)])


def measure(bench: Bench) -> Lines:
    twoinput = np.loadtxt(bench.data / "brnn_twoinput/twoinput.csv", delimiter=",", skiprows=1)
    for table in (twoinput, surface(100 if bench.tiny else 3000)):
        centre, half = unit_scale(table)
        results = bench.peer("least_squares", table=((table - centre) / half).tolist(), starts=1 if bench.tiny else 5)
        for peer, (seconds, errors) in results.items():
            task = "an epoch" if peer == "pyrenn" else "to the same error"
            yield beside(f"rfid: {len(table):,} rows, {task}", peer, seconds, "RMS error", errors)
