"""Simulated measurements of the paper's sensor: a feature table, reader logs and Touchstone files.

Only vertical cracks at the first two positions come from the paper (Table 3). The rest is assumed: see docs/rfid.md.
"""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from beltguard.core.contract import Sample
from beltguard.rfid import physics

WIDTHS_MM = (0.5, 1.0, 2.0, 3.0, 4.0, 5.0)
TABLE_3_OHM = np.array([
    [15.96 + 220.15j, 16.38 + 220.09j, 18.78 + 217.89j, 19.38 + 217.84j, 19.70 + 217.73j, 19.90 + 216.79j],
    [33.30 + 263.98j, 33.90 + 262.40j, 32.22 + 263.34j, 30.73 + 262.43j, 30.31 + 261.87j, 28.63 + 262.26j],
])  # fmt: skip
TABLE_3_GAIN_DB = np.array([[2.218, 2.197, 1.973, 1.970, 2.027, 2.021], [1.579, 1.566, 1.744, 1.819, 1.727, 1.848]])
"""Vertical cracks of each width, at positions 1 and 2."""

# Position 1 is the sensor's edge, so a crack of no width there stands for a healthy belt.
HEALTHY_OHM = complex(2 * TABLE_3_OHM[0, 0] - TABLE_3_OHM[0, 1])
HEALTHY_GAIN_DB = float(2 * TABLE_3_GAIN_DB[0, 0] - TABLE_3_GAIN_DB[0, 1])
ORIENTATIONS = {"vertical": 90.0, "horizontal": 0.0, "diagonal": 45.0}
_NOISE_OHM, _NOISE_GAIN_DB = 0.5, 0.03


def sensor(orientation: str | None, width_mm: float = 0.5, position: int = 1) -> tuple[complex, float]:
    """The antenna's impedance and gain with a crack at position 1 to 10, or with none."""
    if orientation is None:
        return HEALTHY_OHM, HEALTHY_GAIN_DB
    anchor, beyond = min(position, 2) - 1, max(position - 2, 0)
    change = np.interp(width_mm, WIDTHS_MM, TABLE_3_OHM[anchor]) - HEALTHY_OHM
    loss = np.interp(width_mm, WIDTHS_MM, TABLE_3_GAIN_DB[anchor]) - HEALTHY_GAIN_DB
    # The current is strongest mid-sensor, and a crack along it cuts less of it than one across it.
    current = np.sin(np.pi * (1.5 + beyond) / 10) / np.sin(np.pi * 1.5 / 10)
    along = np.cos(np.radians(ORIENTATIONS[orientation])) ** 2
    strength, turn = current * (1 - along / 2), np.radians(4 * beyond - 20 * along)
    return complex(HEALTHY_OHM + change * strength * np.exp(-1j * turn)), float(HEALTHY_GAIN_DB + loss * strength)


def paper_table(rng: np.random.Generator, healthy: int = 60, widths_mm: tuple[float, ...] = WIDTHS_MM) -> pd.DataFrame:
    """One noisy measurement of each of the paper's 180 cracks, and `healthy` of a sound belt."""
    cracks = list(product(ORIENTATIONS, widths_mm, range(1, 11)))
    labels = [
        ("cracked", orientation, "narrow" if width <= 0.5 else "wide", f"region {(position + 1) // 2}", width)
        for orientation, width, position in cracks
    ] + [("healthy", "", "", "", np.nan)] * healthy
    z, gain = map(np.array, zip(*[sensor(*crack) for crack in cracks], *[sensor(None)] * healthy, strict=True))
    z = (z + rng.normal(0, _NOISE_OHM, (len(z), 2)) @ np.array([1, 1j])).round(2)
    measured = {
        "resistance": z.real,
        "reactance": z.imag,
        "s11_db": physics.s11_db(z).round(4),
        "gain": (gain + rng.normal(0, _NOISE_GAIN_DB, len(z))).round(3),
    }
    return pd.DataFrame(measured).join(
        pd.DataFrame(labels, columns=["cracked", "orientation", "width", "region", "width_mm"])
    )


def reader_log(
    rng: np.random.Generator, tags: dict[str, str | None], seconds: float = 3.0, start_s: float = 1.75e9
) -> pd.DataFrame:
    """A hopping reader's log of tags at rest. `tags` gives each EPC's crack orientation, or None.

    Each EPC always lies at the same distance, 0.3 to 0.8 m, so tags differ more than a crack changes one.
    """
    logs = []
    for epc, orientation in tags.items():
        distance_m = np.random.default_rng(list(epc.encode())).uniform(0.3, 0.8)
        z, gain = sensor(orientation, rng.uniform(0.5, 5), position=5)
        time_s = np.sort(rng.uniform(0, seconds, rng.poisson(20 * seconds)))
        mhz = 902.75 + 5.0 * ((time_s // 0.4 * 3) % 5)
        rssi = physics.backscattered_power_dbm(20, distance_m, physics.power_transmission(z), gain, frequency_mhz=mhz)
        phase = 4 * np.pi * distance_m * mhz / 299.79 - 2 * np.angle(z + physics.CHIP_OHM) + 7 * mhz
        phase += rng.normal(0, 0.08, len(mhz)) + np.pi * rng.integers(2, size=len(mhz))
        columns = {"timestamp": (start_s + time_s).round(4), "epc": epc, "antenna": 1}
        columns["rssi"] = np.round(2 * (rssi - 18 + rng.normal(0, 0.3) + rng.normal(0, 0.5, len(mhz)))) / 2
        logs.append(pd.DataFrame(columns | {"phase": (phase % (2 * np.pi)).round(3), "frequency": mhz}))
    return pd.concat(logs).sort_values("timestamp", ignore_index=True)


def simulate(folder: Path, seed: int, tiny: bool) -> Sample:
    rng = np.random.default_rng(seed)
    for name in ("features.csv", "fresh.csv"):
        (paper_table(rng, 20, (0.5, 4.0)) if tiny else paper_table(rng)).to_csv(folder / name, index=False)
    config = {"job": "rfid", "data": {"path": "features.csv"}}
    return Sample(config | {"compare": {"method.trainer": ["bayesian", "lm", "scg", "rprop"]}}, folder / "fresh.csv")
