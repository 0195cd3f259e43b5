"""What every method does before it learns: choosing features, scaling them and encoding the targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core.contract import Fitted
from beltguard.core.errors import DataError, UsageError, nearest
from beltguard.core.names import fold
from beltguard.rfid import layout
from beltguard.rfid.data import Measurements, read_reference
from beltguard.rfid.features import LEAST_SPAN, Reference, default_kinds, kind_of
from beltguard.rfid.inputs import Inputs
from beltguard.rfid.network.model import unit_scale

MAX_CLASSES = 200
_FRAGILE_KINDS = ("phase", "phase_change", "phase_spread", "rssi_spread", "read_rate")
_SCREENED = 1500
_LEAST_GROUPS_GAINED = 2.5
"""With few recordings, one that a feature puts right may be luck."""


@dataclass(frozen=True)
class Task:
    """One target: the samples to which it applies, and their class numbers or their values scaled to [-1, 1]."""

    rows: np.ndarray
    y: np.ndarray
    facts: dict[str, Any]

    @property
    def classes(self) -> list[str] | None:
        return self.facts.get("classes")


@dataclass(frozen=True)
class Prepared:
    """The scaled inputs `x`, the tasks, and the part of the model that holds no weights."""

    inputs: Inputs
    values: np.ndarray
    tasks: list[Task]
    fitted: Fitted

    @property
    def x(self) -> np.ndarray:
        return self.inputs.scaled(self.values)


def prepare(data: Measurements) -> Prepared:
    facts: dict[str, Any] = {}
    arrays: dict[str, np.ndarray] = {}
    if data.reads is None:
        features = data.features()
    else:
        reference = _reference(data)
        features = data.features(_kinds(data, reference), reference)
    inputs = Inputs.of(features, data.reads is not None)
    if data.reads is not None:
        kinds = list(dict.fromkeys(map(kind_of, inputs.names.tolist())))
        reads = data.own_reads(data.samples.index)
        facts = {"kinds": kinds, "pause_s": layout.longest_pause_s(reads), "recording_s": layout.usual_length_s(reads)}
        if data.settings.reference or "phase" in kinds:
            arrays = reference.arrays()
            facts["reference"] = str(data.settings.reference or "")
    tasks = [_task(name, data.labels, features.get("silent")) for name in data.labels]
    facts["targets"] = [task.facts for task in tasks]
    return Prepared(inputs, inputs.pick(features), tasks, Fitted(facts, arrays | inputs.arrays()))


def _reference(data: Measurements) -> Reference:
    """The healthy logs if there are some. Otherwise one class sets the phase from which each channel counts."""
    if data.settings.reference:
        if "reference" not in data.cache:
            data.cache["reference"] = read_reference(data.settings)
        return data.cache["reference"]
    strata = data.samples["stratum"]
    reads = data.own_reads(strata.index[strata == strata.mode()[0]])
    return Reference.of(reads.assign(epc="") if data.settings.per_tag else reads, data.settings)


def _kinds(data: Measurements, reference: Reference) -> list[str]:
    """The kinds asked for. By default the sturdy ones, and a fragile one only if classes are confused without it."""
    if asked := data.settings.features:
        known = {fold(kind): kind for kind in LEAST_SPAN}
        if wrong := [name for name in asked if fold(name) not in known]:
            raise UsageError(f"data.features: reader logs give no '{wrong[0]}'. {nearest(wrong[0], LEAST_SPAN)}")
        return [known[fold(name)] for name in asked]
    kinds = default_kinds(data.settings)
    fragile = [kind for kind in _FRAGILE_KINDS if kind not in kinds]
    some = data.take(np.arange(0, len(data), -(-len(data) // _SCREENED)))
    features = some.features([*kinds, *fragile], reference)
    inputs = Inputs.of(features, from_logs=True)
    x, column_kinds = inputs.scaled(inputs.pick(features)), [kind_of(name) for name in inputs.names]

    def error(chosen: list[str]) -> float:
        return _neighbour_error(x[:, np.isin(column_kinds, chosen)], some.samples["stratum"].to_numpy(), some.groups)

    while fragile and (now := error(kinds)) > 0.1:
        lowest, kind = min((error([*kinds, kind]), kind) for kind in fragile)
        if lowest > now / 2 or (now - lowest) * len(set(some.groups)) < _LEAST_GROUPS_GAINED:
            break
        kinds.append(kind)
        fragile.remove(kind)
    return kinds


def _neighbour_error(x: np.ndarray, classes: np.ndarray, groups: np.ndarray) -> float:
    """How often the nearest sample of another group is of another class."""
    group = pd.factorize(groups)[0]
    distance = np.where(group[:, None] == group, np.inf, (x**2).sum(axis=1) - 2 * x @ x.T)
    return float(np.mean(classes[distance.argmin(axis=1)] != classes))


def _task(name: str, labels: pd.DataFrame, silent: pd.Series | None) -> Task:
    column, main = labels[name], labels.iloc[:, 0]
    applies = column.notna() & (column != "")
    facts: dict[str, Any] = {"name": name}
    if main.dtype.kind != "f":
        facts["not_for"] = sorted(set(main[~applies]) - set(main[applies]) - {""})
    if column[applies].nunique() < 2:
        raise DataError(f"The target '{name}' needs samples of at least two values. Add some, or set data.targets.")
    if column.dtype.kind == "f":
        values = column[applies].to_numpy()
        centre, half = map(float, unit_scale(values))
        facts |= {"centre": centre, "half_span": half, "usual": float(np.median(values))}
        return Task(np.flatnonzero(applies), (values - centre) / half, facts)
    classes, codes, counts = np.unique(column[applies].to_numpy(str), return_inverse=True, return_counts=True)
    if len(classes) > MAX_CLASSES or (counts.max() == 1 and len(classes) > 5):
        raise DataError(
            f"The target '{name}' has {len(classes):,} classes in {len(codes):,} samples, such as '{classes[0]}'. Each "
            f"class needs several samples, and the limit is {MAX_CLASSES}. For a number, set data.quantities."
        )
    facts |= {"classes": classes.tolist(), "usual": str(classes[counts.argmax()])}
    if silent is not None:
        seen = pd.DataFrame({"label": column, "tag": silent})[applies].explode("tag").dropna().value_counts()
        usual = [pair for pair, count in seen.items() if count >= counts[classes == pair[0]][0] / 10]
        facts["silences"] = sorted(map(list, usual))
    return Task(np.flatnonzero(applies), codes, facts)
