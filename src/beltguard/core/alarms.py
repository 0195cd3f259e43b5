"""Thresholds from a false-alarm budget, and the rule that an alarm must persist.

A frame is flagged when its score is strictly above the threshold.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from beltguard.core.errors import DataError
from beltguard.core.progress import duration

DAY_S = 86_400
_TAIL_SHARE = 0.25
_SLACK_S = 1e-6  # frame times are rounded quotients, so 5 s of frames can differ by a hair less


@dataclass(frozen=True)
class Threshold:
    """`dataclasses.asdict` of this goes into a model's facts."""

    value: float
    calibrated: bool
    """Whether there was enough normal data to measure the budget. If not, `value` is extrapolated."""
    note: str
    """A sentence for the report: what the threshold rests on, and how much data it lacks."""


def frames_needed(rate: float) -> int:
    """The fewest normal frames that can support a false-alarm rate."""
    return math.ceil(round(1 / rate, 6)) - 1


def threshold_for_rate(normal_scores: np.ndarray, rate: float) -> Threshold:
    """The threshold that flags at most `rate` of fresh normal frames, on average.

    `normal_scores` come from frames that the model was not fitted on.

    >>> threshold_for_rate(np.arange(1, 200), 0.01).value
    198.0
    """
    value, calibrated = _upper_quantile(normal_scores, rate)
    budget, count = f"{100 * rate:.3g}% of frames", len(normal_scores)
    if calibrated:
        return Threshold(value, True, f"The threshold for {budget} was set on {count:,} held-back normal frames.")
    lack = f"a budget of {budget} needs {frames_needed(rate):,} held-back normal frames, and there are {count:,}"
    return Threshold(value, False, f"The threshold is uncalibrated: {lack}. It is extrapolated from them.")


def threshold_for_day(
    recordings: Iterable[tuple[np.ndarray, np.ndarray]], per_day: float, persistence_s: float
) -> Threshold:
    """The threshold at which `Persistence` raises about `per_day` alarms in a day of normal footage.

    Each recording is (times in seconds, scores). Neighbouring frames are far from independent, so the footage is cut
    into spells in which an alarm can be raised only once, and the budget is spent on each spell's worst level.
    """
    spell_s = max(2 * persistence_s, 10.0)
    peaks: list[float] = []
    footage_s = 0.0
    for times_s, scores in recordings:
        elapsed = np.asarray(times_s, float) - times_s[0]
        peaks += list(pd.Series(sustained(elapsed, scores, persistence_s)).groupby(elapsed // spell_s).max().dropna())
        footage_s += elapsed[-1] * len(elapsed) / max(len(elapsed) - 1, 1)
    value, calibrated = _upper_quantile(np.array(peaks), min(0.5, per_day * spell_s / DAY_S))
    budget, have = f"{per_day:g} false alarm{'' if per_day == 1 else 's'} a day", duration(footage_s)
    if calibrated:
        return Threshold(value, True, f"The threshold for {budget} was set on {have} of held-back normal video.")
    lack = f"a budget of {budget} needs {duration(DAY_S / per_day)} of held-back normal video, and there is {have}"
    return Threshold(value, False, f"The threshold for video is uncalibrated: {lack}. It is extrapolated from that.")


def sustained(times_s: np.ndarray, scores: np.ndarray, persistence_s: float) -> np.ndarray:
    """At each frame, the level that any lower threshold raises an alarm for. NaN until `persistence_s` has passed."""
    scores = np.asarray(scores, float)
    starts = np.searchsorted(times_s, np.asarray(times_s) - persistence_s + _SLACK_S, "right") - 1
    windows = np.column_stack([starts.clip(0), np.arange(1, len(scores) + 1)]).ravel()
    return np.where(starts < 0, np.nan, np.minimum.reduceat(np.append(scores, 0), windows)[::2])


class Persistence:
    """An alarm that is raised once frames have been flagged for `seconds` on end, and cleared likewise.

    >>> rule = Persistence(2)
    >>> [rule.update(time_s, flagged) for time_s, flagged in enumerate([1, 1, 1, 0, 0, 0])]
    [False, False, True, True, True, False]
    """

    def __init__(self, seconds: float, clear_seconds: float | None = None) -> None:
        self._wait_s = {False: seconds, True: seconds if clear_seconds is None else clear_seconds}
        self._contrary_since: float | None = None
        self.raised = False

    def interrupt(self) -> None:
        """Start counting again, as after a time in which nothing could be seen."""
        self._contrary_since = None

    def update(self, time_s: float, flagged: bool) -> bool:
        """Whether the alarm stands after this frame."""
        if bool(flagged) == self.raised:
            self._contrary_since = None
            return self.raised
        if self._contrary_since is None or time_s < self._contrary_since:
            self._contrary_since = time_s
        if time_s - self._contrary_since >= self._wait_s[self.raised] - _SLACK_S:
            self.raised, self._contrary_since = not self.raised, None
        return self.raised


def _upper_quantile(scores: np.ndarray, rate: float) -> tuple[float, bool]:
    """The level that a fresh score passes with chance `rate`, and whether the scores reach that far.

    A fresh score is equally likely to take any of n + 1 ranks, so it passes the k-th highest with chance k / (n + 1).
    Beyond the highest, the excess over the upper quartile u is taken as exponential with mean b: u + b ln(0.25 / rate).
    """
    ordered = np.sort(np.asarray(scores, float))[::-1]
    if not len(ordered) or not np.isfinite(ordered).all():
        raise DataError("No threshold can be set: there are too few normal frames with a score. Add more.")
    if k := math.floor(round(rate * (len(ordered) + 1), 6)):
        return float(ordered[min(k, len(ordered)) - 1]), True
    tail = min(len(ordered) - 1, max(3, round(_TAIL_SHARE * len(ordered))))
    if not tail:
        return float(ordered[0]), False
    excess = ordered[:tail].mean() - ordered[tail]
    return float(max(ordered[0], ordered[tail] + excess * math.log(tail / len(ordered) / rate))), False
