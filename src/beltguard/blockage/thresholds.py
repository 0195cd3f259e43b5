"""Thresholds from the scores of held-back footage, a few frames of which may really be anomalies."""

import math
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from beltguard.core.alarms import Threshold, threshold_for_rate

_SKEW = 0.2
_LEAST_FITTED = 20


def strays(scores: np.ndarray, most_share: float, rate: float) -> np.ndarray:
    """A mask of the scores that lie far past the tail of the rest, which would lift the threshold over real anomalies.

    The tail is taken as exponential through the 60th and 88th percentiles. The fence is where it leaves a fifth of the
    budget, so setting these aside costs clean footage little.
    """
    low, high = np.quantile(scores, [0.6, 0.88])
    fence = low + (high - low) * math.log(0.4 / min(rate / 5, 0.002)) / math.log(0.4 / 0.12)
    return (np.argsort(np.argsort(-scores, kind="stable")) < math.ceil(most_share * len(scores))) & (scores > fence)


def robust_threshold(scores: np.ndarray, stray_share: float, rate: float) -> Threshold:
    """The level that `rate` of normal frames pass, where the highest `stray_share` of the scores cannot be trusted.

    Going by rank keeps the budget on clean footage, but two faint anomalies in a hundred frames would decide it. So the
    rest of the upper half is fitted by a + b exp(0.2 z), where z is the normal quantile of a score's rank. That curve,
    followed out to half the budget, caps the threshold, though never below the untrusted scores.
    """
    by_rank = threshold_for_rate(scores, rate)
    if rate >= stray_share or len(scores) < _LEAST_FITTED:
        return by_rank
    ordered, ranks = np.sort(scores)[::-1], np.arange(math.ceil(stray_share * len(scores)), len(scores) // 2)
    b, a = np.polyfit([_curve((rank + 0.7) / (len(scores) + 0.4)) for rank in ranks], ordered[ranks], 1)
    level = min(by_rank.value, a + b * _curve(rate / 2))
    return replace(by_rank, value=float(max(level, ordered[ranks[0] - 1])))


def _curve(chance: float) -> float:
    return math.exp(-_SKEW * NormalDist().inv_cdf(chance))


def capped_threshold(scores: np.ndarray, stray_share: float, rate: float) -> Threshold:
    """What a model under rules 1 uses: by rank, with the highest scores capped three robust deviations up."""
    low, middle, high = np.quantile(scores, [0.25, 0.5, 0.75])
    untouched = np.sort(scores)[-1 - math.floor(min(stray_share, 4 * rate) * len(scores))]
    most = max(untouched, scores[scores <= middle + 3 * (high - low) / 1.349].max())
    return threshold_for_rate(np.minimum(scores, most), rate)
