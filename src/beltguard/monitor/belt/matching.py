"""Which known defect a pass is, if any.

Each pairing gets the log of a likelihood ratio: how much better "it is this defect" explains the pass's place, position
across and size than "it is a new one, anywhere on the belt".
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from beltguard.monitor.belt.defect import Defect
from beltguard.monitor.belt.loop import Loop
from beltguard.monitor.belt.passes import Pass, is_splice

LOST_SHARE = 0.05
"""With an error past this share of the loop, place says little about which defect a pass is."""
FIRM = math.log(10)
"""The merit from which a pairing may correct the position."""
_GATE = 4.0
_DRIFT = 0.02  # the most by which the distance between two passes may be wrong


@dataclass(frozen=True)
class Pairings:
    """One pass against each defect."""

    misses_m: np.ndarray
    errors_m: np.ndarray
    """Of the belt's position."""
    blur_m: np.ndarray
    """What the defect's own extent adds to the error of its middle."""
    looks: np.ndarray
    """The log ratio from all but the place along the belt, with the chances of a real defect and of a new one."""
    merits: np.ndarray
    """The whole log ratio. Above 0, the pass is more likely this defect than a new one."""

    @property
    def candidates(self) -> np.ndarray:
        """The defects that it may be, likeliest first."""
        order = np.argsort(-self.merits)
        return order[self.merits[order] > 0]


def pair(seen: Pass, defects: Sequence[Defect], loop: Loop, view_m: float, newcomers: float) -> Pairings:
    """`newcomers` is how many passes as strong as this one match nothing in a revolution."""
    misses_m, errors_m = loop.compare(seen.middle_m)
    across_m, length_m, width_m, splice, gone, odds = (
        np.array(
            [(one.across_m, one.length_m, one.width_m, is_splice(one.label), one.gone, one.odds) for one in defects]
        )
        .reshape(-1, 6)
        .T
    )
    # A belt wanders sideways, and a box may cover only part of a defect.
    sideways_m = 0.03 * view_m + 0.3 * np.abs(seen.width_m - width_m)
    looks = _log_ratio(seen.across_m - across_m, sideways_m, view_m) - math.log(newcomers) - np.logaddexp(0, -odds)
    # A tear may grow, or be seen in part, so size tips the balance and never rules a pairing out.
    unlike = np.log((seen.length_m + 0.05 * view_m) / (length_m + 0.05 * view_m)) / 0.3
    looks += np.maximum(0.7 - unlike**2 / 2, -1.5)
    lost = errors_m > LOST_SHARE * loop.loop_m
    looks[(splice != is_splice(seen.label)) | (lost & (gone > 0))] = -np.inf
    blur_m = 0.5 * np.abs(seen.length_m - length_m) + (0 if seen.whole else 0.15 * min(seen.length_m, view_m))
    merits = looks + _log_ratio(misses_m, np.hypot(errors_m, blur_m), loop.loop_m)
    return Pairings(misses_m, errors_m, blur_m, looks, merits)


def best_lock(
    passes: Sequence[Pass], pairings: Sequence[Pairings], loop: Loop, error_m: float
) -> tuple[int, int, float] | None:
    """The pass and the defect whose pairing also brings most other passes onto defects, and its merit with theirs.

    One pass may fit several defects while the position is unsure; the distances between passes fit only one way.
    """
    misses_m, blur_m, looks = (np.array([getattr(one, n) for one in pairings]) for n in ("misses_m", "blur_m", "looks"))
    middles_m = np.array([seen.middle_m for seen in passes])
    options = [(one.merits[mark], at, mark) for at, one in enumerate(pairings) for mark in one.candidates[:20]]
    best, most = None, 0.0
    for merit, at, mark in sorted(options, reverse=True)[:200]:
        spread_m = np.hypot(blur_m, np.hypot(error_m, _DRIFT * (middles_m - middles_m[at]))[:, None])
        support = looks + _log_ratio(loop.wrap(misses_m - misses_m[at, mark]), spread_m, loop.loop_m)
        support[at] = support[:, mark] = 0
        # Among many stray finds some always fit, so only a clear fit counts.
        if (total := merit + (support.max(axis=1) - FIRM).clip(0).sum()) > most:
            best, most = (at, int(mark), total), total
    return best


def _log_ratio(miss: np.ndarray, error: np.ndarray, span: float) -> np.ndarray:
    """A normal density with this error against a uniform one over `span`. A vast error makes the two the same."""
    ratio = np.log(np.maximum(span / (math.sqrt(2 * math.pi) * error), 1)) - (miss / error) ** 2 / 2
    return np.where(np.abs(miss) > _GATE * error, -np.inf, ratio)
