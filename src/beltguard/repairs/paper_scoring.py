"""The paper's scores: median relative error, the indicators A, B and C, and their breakdown."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core.metrics import Statistic, estimate
from beltguard.core.results import Picture, Scorecard, Section
from beltguard.repairs.cautions import absent_columns
from beltguard.repairs.data import RepairData
from beltguard.repairs.log import DAYS_IN
from beltguard.repairs.spells import spells_of
from beltguard.repairs.variables import MODELS, PREVIOUS, indicators, paper_variables, relative_error
from beltguard.report import figures

_TARGETS = {"Y1": "age", "Y2": "damage", "Y3": "cumulative damage", "Y4": "cables cut", "Y5": "cumulative cables cut"}
_CARRIED, _GAP = "the previous value carried forward", "the median gap"
_BANDS = {"X1": ("Loop length, m", (1200, 2400)), "X2": ("Segment length, m", (200, 225))}
_CAVEAT = (
    "As in the paper, only repairs that came are learnt from and scored, which makes forecasts early, and an error "
    "relative to age flatters old segments. For planning, use method auto."
)


def judge(predictor: Any, data: RepairData) -> pd.DataFrame:
    """X and Y at each repair, with the network's answers."""
    forecaster, log = predictor.forecaster, data.log
    forecaster.check_clock(log)
    spells, table = spells_of(log), paper_variables(log)
    table = table[(spells.origin + spells.length > data.since[spells.segment])[table.index]]
    answers = forecaster.members["paper"].targets(forecaster.history(spells), table.index.to_numpy())
    unit = DAYS_IN["months"] if log.clock.dated else 1
    answers["Y1"] = answers["Y1"] / unit
    return table.assign(
        **{f"{target}_forecast": answer for target, answer in answers.items() if target in table},
        Y1_median_gap=table["X7"] + forecaster.facts["median_gap"] / unit,
        _group=data.samples["group"].sort_index().to_numpy()[spells.segment[table.index]],
    )


def score(outcomes: pd.DataFrame, data: RepairData, predictor: Any) -> Scorecard:
    if not len(outcomes):
        return Scorecard(remarks=["The held-out segments have no repair that follows a known one."])
    wanted, groups = MODELS[predictor.config.method.model], outcomes["_group"].to_numpy()
    targets = [target for target in wanted if f"{target}_forecast" in outcomes]
    scores, rows, errors = [], [], {}
    details: dict[str, Any] = {}
    for target in targets:
        kind = "age" if target == "Y1" else "count"
        columns = {"the LSTM": f"{target}_forecast", _CARRIED: PREVIOUS[target], _GAP: f"{target}_median_gap"}
        found = {
            who: relative_error(outcomes[column].to_numpy(), outcomes[target].to_numpy(), kind == "count")
            for who, column in columns.items()
            if column in outcomes
        }
        errors[target], baseline = found["the LSTM"], _GAP if kind == "age" else _CARRIED
        title = f"Median relative error of the {kind}, %"
        medians = (_median(errors[target]), _median(found[baseline]))
        scores.append(
            estimate(f"{kind}_error", title, *medians, baseline, groups, higher_is_better=False, is_share=False)
        )
        rows += [{"Target": _TARGETS[target], "Forecast": who} | _summary(one) for who, one in found.items()]
        details |= {f"{kind}_{name}": share for name, share in indicators(errors[target]).items()}
        details |= {
            f"{kind}_{name}": float(np.median(found[who]))
            for name, who in (("carry_forward", _CARRIED), ("median_gap", _GAP))
            if who in found
        }
    key = "A is the percentage of relative errors below 50%, B from 50% to 100%, and C above 100%."
    absent = absent_columns(data.whole)
    inputs = [f"Inputs that need these columns are left out: {', '.join(absent)}."] if absent else []
    sections = [
        Section("Indicators", [pd.DataFrame(rows), key, *inputs, *(_scatter(outcomes, one) for one in targets)]),
        Section("Where it errs", [table] if len(table := pd.DataFrame(_breakdown(outcomes, errors))) else []),
    ]
    missing = [f"The log does not give the {_TARGETS[one]}, so it is left out." for one in wanted if one not in targets]
    return Scorecard(scores, sections, [*missing, _CAVEAT], details | {"breakdown": table.to_dict("records")})


def _median(errors: np.ndarray) -> Statistic:
    return lambda rows: float(np.median(errors[rows]))


def _summary(errors: np.ndarray) -> dict[str, float]:
    return {"Median error, %": float(np.median(errors))} | indicators(errors)


def _breakdown(outcomes: pd.DataFrame, errors: dict[str, np.ndarray]) -> Iterator[dict[str, Any]]:
    kinds = {"Material": outcomes.get("X3")}
    for name, (title, no, yes) in {"X4": ("Inclination", "flat", "inclined"), "X5": ("Origin", "new", "moved")}.items():
        kinds[title] = (
            outcomes[name].ne(0).map({False: no, True: yes}).where(outcomes[name].notna()) if name in outcomes else None
        )
    for name, (title, (low, high)) in _BANDS.items():
        labels = [f"up to {low}", f"{low} to {high}", f"over {high}"]
        kinds[title] = pd.cut(outcomes[name], [-np.inf, low, high, np.inf], labels=labels) if name in outcomes else None
    for target, values in errors.items():
        for title, kind in kinds.items():
            for level, part in () if kind is None else pd.Series(values, outcomes.index).groupby(kind, observed=True):
                yield {"Target": _TARGETS[target], "By": title, "Group": level, "Repairs": len(part)} | _summary(
                    part.to_numpy()
                )


def _scatter(outcomes: pd.DataFrame, target: str) -> Picture:
    with figures.plot(f"The {_TARGETS[target]} at each held-out repair.") as drawn:
        drawn.axes.plot(outcomes[target], outcomes[f"{target}_forecast"], ".", alpha=0.5)
        drawn.axes.axline((outcomes[target].min(),) * 2, slope=1, color=figures.GREY, linestyle=":")
        drawn.axes.set(xlabel="recorded", ylabel="forecast")
    return drawn.picture
