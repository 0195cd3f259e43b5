"""Scores with a baseline and an interval bootstrapped over groups."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from beltguard.core.results import Score

Statistic = Callable[[np.ndarray], float]
"""A score of the samples at the given positions, which may repeat. NaN where it is undefined."""


def estimate(
    name: str,
    title: str,
    statistic: Statistic,
    baseline: Statistic | float,
    baseline_name: str,
    groups: np.ndarray,
    higher_is_better: bool = True,
    resamples: int = 500,
    is_share: bool = True,
) -> Score:
    """Score all samples, and bootstrap whole groups for a 95% interval.

    The model beats its baseline "clearly" when it is ahead in 97.5% of the resamples, each scored for both.
    One group gives no interval. A share that is 0 or 1 in every resample gets Clopper and Pearson's interval for that
    many groups all alike; `is_share` is false for a score with a unit.
    """

    def both(rows: np.ndarray) -> tuple[float, float]:
        return float(statistic(rows)), float(baseline(rows) if callable(baseline) else baseline)

    value, naive = both(np.arange(len(groups)))
    resamples = min(resamples, max(100, 10_000_000 // max(len(groups), 1)))
    draws = np.array([both(rows) for rows in _resample(groups, resamples)]).reshape(-1, 2)
    values = draws[np.isfinite(draws[:, 0]), 0]
    low, high = np.percentile(values, [2.5, 97.5]) if len(values) else (np.nan, np.nan)
    if is_share and low == high and np.isclose(low, [0, 1]).any():
        certain = 0.025 ** (1 / _informative(statistic, groups))
        low, high = (certain, high) if high > 0.5 else (low, 1 - certain)
    sign = 1 if higher_is_better else -1
    draws = draws[np.isfinite(draws).all(axis=1)]
    clearly = len(draws) > 0 and np.percentile(sign * (draws[:, 0] - draws[:, 1]), 2.5) > 0
    ahead = sign * (value - naive) > 0
    return Score(
        name, title, value, float(low), float(high), naive, baseline_name, higher_is_better,
        "no" if not ahead else "clearly" if clearly else "within noise",
    )  # fmt: skip


def _informative(statistic: Statistic, groups: np.ndarray) -> float:
    """How many groups a score rests on: those that have one alone or, as for AUROC, those of the rarer kind."""
    members = list(pd.Series(groups).groupby(groups, sort=False, dropna=False).indices.values())
    some = members[:: -(-len(members) // 500)]
    if not (share := np.mean([np.isfinite(statistic(rows)) for rows in some])):
        share = np.mean([np.isfinite(statistic(np.append(some[0], rows))) for rows in some])
        share = min(share, 1 - share)
    return max(1.0, float(share) * len(members))


def _resample(groups: np.ndarray, count: int) -> Iterator[np.ndarray]:
    codes = pd.factorize(groups, use_na_sentinel=False)[0]
    sizes = np.bincount(codes)
    if len(sizes) < 2:
        return
    order, starts = np.argsort(codes, kind="stable"), np.cumsum(sizes) - sizes
    rng = np.random.default_rng(0)
    for _ in range(count):
        drawn = rng.integers(len(sizes), size=len(sizes))
        ends = np.cumsum(sizes[drawn])
        yield order[np.arange(ends[-1]) + np.repeat(starts[drawn] - (ends - sizes[drawn]), sizes[drawn])]


def mean_of(values: np.ndarray) -> Statistic:
    """The mean of per-sample values, such as hits. NaN marks a sample that does not count."""
    values = np.asarray(values, float)

    def statistic(rows: np.ndarray) -> float:
        counted = values[rows][~np.isnan(values[rows])]
        return float(counted.mean()) if len(counted) else np.nan

    return statistic


def roc_curve(positive: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """False and true positive rates, from the highest threshold down. Both classes must be present."""
    ranks = np.unique(-np.asarray(scores, float), return_inverse=True)[1]
    positive = np.asarray(positive, bool)
    hits, false = (np.append(0, np.bincount(ranks, kind).cumsum()) for kind in (positive, ~positive))
    return false / false[-1], hits / hits[-1]


def auroc(positive: np.ndarray, scores: np.ndarray) -> float:
    """The chance that a positive outscores a negative, ties counting half. NaN without both classes.

    A bootstrap calls this thousands of times, where scikit-learn's input checks would cost more than the sums.
    """
    if np.all(positive) or not np.any(positive):
        return np.nan
    false, hits = roc_curve(positive, scores)
    return float(np.trapezoid(hits, false))
