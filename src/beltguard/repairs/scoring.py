"""The scores of a forecast, on held-out segments and in a back-test."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from beltguard.core.errors import DataError
from beltguard.core.metrics import Statistic, auroc, estimate, mean_of
from beltguard.core.progress import say
from beltguard.core.results import Score, Scorecard, Section
from beltguard.repairs import sections, statistics
from beltguard.repairs.cautions import leaks, limits
from beltguard.repairs.data import RepairData
from beltguard.repairs.fitting import time_cut
from beltguard.repairs.forecaster import TITLES
from beltguard.repairs.judging import judge
from beltguard.repairs.plan import NOUNS
from beltguard.repairs.predictor import Planner

PAST, GAP, FLAT = "most past repairs first", "the median gap", "one repair rate for all"
_RESAMPLES = 200
_BACK_TEST_SHARE = 0.25
_SCORES = {
    "auroc": ("AUROC of risk", PAST, True),
    "concordance": ("Concordance of the gaps", PAST, True),
    "brier": ("Brier score at the horizon", FLAT, False),
    "caught_in_top_tenth": ("Share of repairs in the top 10% of segments", PAST, True),
    "gap_error": ("Mean error of the gap", GAP, False),
}
_OF_PLANS = ("auroc", "brier", "caught_in_top_tenth")


class Measures:
    """Each score as a function of rows, for the model, one of its members or a baseline."""

    def __init__(self, outcomes: pd.DataFrame) -> None:
        self.plans, self.gaps = (outcomes[outcomes["forecast"] == kind] for kind in ("plan", "repair"))
        self.horizon = float(outcomes["_horizon"].max())
        wait, event = self.plans["_wait"].to_numpy(), self.plans["_event"].to_numpy()
        self.weights = statistics.horizon_weights(wait, event, self.horizon)
        self.repaired = self.plans["repaired_within_horizon"].to_numpy() == 1

    def cases(self, name: str) -> pd.DataFrame:
        return self.plans if name in _OF_PLANS else self.gaps

    def of(self, who: str) -> dict[str, Statistic]:
        """The scores that `who` can be given."""
        plans, gaps = self.plans, self.gaps
        wait, event = gaps["_wait"].to_numpy(), gaps["_event"].to_numpy()
        if who == FLAT:
            return {"brier": self._brier(plans["_flat_risk"].to_numpy())}
        column = {PAST: "past_repairs", GAP: "_waited"}.get(who, f"_hazard_{who}")
        rank, gap_rank, day, repairs = (
            part.to_numpy() for part in (plans[column], gaps[column], plans["_now"], plans["_repairs"])
        )
        known = self.weights > 0
        found: dict[str, Statistic] = {
            "auroc": lambda rows: auroc(self.repaired[rows[known[rows]]], rank[rows[known[rows]]]),
            "concordance": lambda rows: statistics.concordance(wait[rows], event[rows], gap_rank[rows]),
            "caught_in_top_tenth": lambda rows: statistics.caught(day[rows], rank[rows], repairs[rows]),
        }
        if who != PAST:
            median = gaps["_median_gap" if who == GAP else f"_median_{who}"]
            found["gap_error"] = mean_of(np.abs(np.minimum(median, gaps["_window"]) - wait))
        if who not in (PAST, GAP):
            level = gaps[f"_level_{who}"].to_numpy()
            found["brier"] = self._brier(-np.expm1(-rank))
            found["interval_coverage"] = lambda rows: statistics.coverage(level[rows], event[rows])
        return found

    def _brier(self, risk: np.ndarray) -> Statistic:
        return mean_of(self.weights * (risk - self.repaired) ** 2)

    def table(self, members: list[str]) -> dict[str, dict[str, float]]:
        """Every score of the model, of each member and of each baseline."""
        return {
            who: {name: statistic(np.arange(len(self.cases(name)))) for name, statistic in self.of(who).items()}
            for who in ("model", *members, PAST, GAP, FLAT)
        }


def score(outcomes: pd.DataFrame, data: RepairData, predictor: Planner) -> Scorecard:
    card = _measure(outcomes, data, predictor, "On held-out data")
    remarks = [*sections.choice_in_words(predictor), *(leak.message for leak in leaks(data.whole)), *limits(data.whole)]
    parts = [*sections.plan_sections(data, predictor), *card.sections, sections.misses(outcomes)]
    parts += [sections.selection(predictor), sections.inputs(data, predictor)]
    details = card.details | {"weights": predictor.forecaster.weights}
    return Scorecard(card.scores, parts, [*card.remarks, *remarks], details)


def back_test(data: RepairData, predictor: Planner, fit: Callable[[RepairData], Planner]) -> Scorecard:
    """Train on the log up to a time, and score what followed."""
    log, clock = data.log, data.whole.clock
    room = data.end - clock.span(predictor.config.horizon_days)
    cut = max(min(time_cut(log, _BACK_TEST_SHARE), np.floor(room)), time_cut(log, 0.5))
    if cut >= data.end:
        return Scorecard(remarks=["There is no back-test: most repairs are at the very end of the log."])
    say(f"Back-test: training up to {clock.text(cut)}")
    try:
        earlier = fit(replace(data, as_of=cut))
    except DataError as error:
        return Scorecard(remarks=[f"There is no back-test, for up to {clock.text(cut)} it fails: {error}"])
    title = f"Back-test: trained up to {clock.text(cut)}, scored on what followed"
    card = _measure(judge(earlier, data.after(cut)), data, earlier, title)
    scores = [replace(one, name=f"backtest_{one.name}", title=f"Back-test: {one.title}") for one in card.scores]
    failed = any(one.name == "auroc" and one.beats_baseline == "no" for one in card.scores)
    remarks = [f"In the back-test from {clock.text(cut)} it does not beat {PAST}."] if failed else []
    return Scorecard(scores, card.sections, remarks, {"backtest": card.details | {"trained_until": clock.text(cut)}})


def _measure(outcomes: pd.DataFrame, data: RepairData, predictor: Planner, title: str) -> Scorecard:
    if not outcomes["_event"].any():
        return Scorecard(remarks=["No repair follows any forecast, so there is nothing to score."])
    measures, clock = Measures(outcomes), data.whole.clock
    ours, scores = measures.of("model"), []
    for name, (words, baseline, higher) in _SCORES.items():
        words += f", in {clock.unit or 'units of age'}" if name == "gap_error" else ""
        groups = measures.cases(name)["_group"].to_numpy()
        theirs = measures.of(baseline)[name]
        scores.append(estimate(name, words, ours[name], theirs, baseline, groups, higher, _RESAMPLES, higher))
    scores += [_coverage(measures), *_count_errors(measures.gaps)]

    members = [name for name in TITLES if f"_hazard_{name}" in outcomes and outcomes[f"_hazard_{name}"].notna().all()]
    table = measures.table(members)
    risk, happened = measures.plans["risk"].to_numpy(), measures.weights * measures.repaired
    details = {
        "horizon": measures.horizon,
        "expected_over_actual": float(risk.sum() / happened.sum()) if happened.any() else np.nan,
        "side_by_side": table,
    }
    remarks = []
    if measures.horizon < clock.span(predictor.config.horizon_days):
        remarks.append(
            f"The log is too short for the horizon, so risks are scored at {clock.length(measures.horizon)}."
        )
    blocks = [*sections.side_by_side(table, predictor), *sections.calibration(risk, happened, measures.plans, clock)]
    return Scorecard([one for one in scores if np.isfinite(one.value)], [Section(title, blocks)], remarks, details)


def _coverage(measures: Measures) -> Score:
    """Coverage should be neither high nor low, so it is only ever "within noise" of its aim, or not."""
    statistic, groups = measures.of("model")["interval_coverage"], measures.gaps["_group"].to_numpy()
    found = estimate(
        "interval_coverage", "Coverage of 80% intervals", statistic, 0.8, "the aim", groups, True, _RESAMPLES
    )
    return replace(found, beats_baseline="within noise" if found.low <= 0.8 <= found.high else "no")


def _count_errors(gaps: pd.DataFrame) -> list[Score]:
    scores, gaps = [], gaps[gaps["_event"]]
    for name, noun in NOUNS.items():
        if f"actual_{noun}" in gaps and gaps[f"actual_{noun}"].std() > 0:
            ours, last = (
                mean_of((gaps[one] - gaps[f"actual_{noun}"]) ** 2) for one in (f"next_{noun}", f"_last_{name}")
            )
            title, groups = f"Squared error of the next {name}", gaps["_group"].to_numpy()
            scores.append(
                estimate(f"{noun}_error", title, ours, last, "the last count again", groups, False, _RESAMPLES, False)
            )
    return scores
