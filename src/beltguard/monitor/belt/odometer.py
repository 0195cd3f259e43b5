"""How far the belt has run, and how much of it the camera saw."""

from collections import deque
from statistics import median

import cv2
import numpy as np

from beltguard.monitor.site import BeltSettings

_SAME = 0.75  # the correlation above which two pictures show the same piece of belt
_TELLING_SHARE = 0.2  # of the view; over less, a slow belt cannot be told from a fast one
_REACH = 0.6  # of the view: the largest shift that leaves enough of two pictures in common
_SLOW, _FULL_SPEED = 0.75, 0.9
_COVERAGE_OVER_S = 10.0
_RAMP_S = 10.0


class Odometer:
    """Counts metres at the stated speed, but for when the picture shows the belt slower or stopped.

    The picture's own shift is not used at full speed, as perspective and a rough `view_m` make it less exact than the
    stated speed once `loop.Loop` has corrected that.
    """

    def __init__(self, belt: BeltSettings, line_scan: bool) -> None:
        self._belt, self._line_scan = belt, line_scan
        self.metres = self.seen_m = self.step_m = 0.0
        self.pace = 1.0
        """The belt's speed as a share of the stated one."""
        self.tells_stops = False
        """Whether the belt has shown enough grain to be followed."""
        self._full_ratios: deque[float] = deque(maxlen=600)
        self._clock_s: float | None = None
        self._reference: tuple[float, np.ndarray] | None = None
        self._recent: deque[tuple[float, float, float]] = deque()

    def advance(self, clock_s: float, grey: np.ndarray, blind_since: bool) -> float:
        """Take the next frame. Gives the metres by which the count may have slipped, as at a start or a stop."""
        belt, pace_before = self._belt, self.pace
        elapsed_s, self._clock_s = 0.0 if self._clock_s is None else clock_s - self._clock_s, clock_s
        expected = (clock_s - self._reference[0]) * belt.speed_m_s / belt.view_m if self._reference else 1.0
        if not self._line_scan and expected >= _TELLING_SHARE:
            grain = self._grain(grey)
            if self._reference and self._reference[1].shape == grain.shape:
                self.pace = self._pace(_shift(self._reference[1], grain), expected)
            self._reference = clock_s, grain
        self.step_m = self.pace * belt.speed_m_s * elapsed_s
        self.metres += self.step_m
        self.seen_m += 0 if blind_since else self.step_m if self._line_scan else min(self.step_m, belt.view_m)
        if blind_since:
            self._recent.clear()
        self._recent.append((clock_s, self.metres, self.seen_m))
        while len(self._recent) > 2 and clock_s - self._recent[1][0] >= _COVERAGE_OVER_S:
            self._recent.popleft()
        # A belt takes seconds to change its speed, so a jump in pace means that part of the change went unmeasured.
        slip_s = (self.pace - pace_before) ** 2 * _RAMP_S + (elapsed_s if blind_since else 0)
        return belt.speed_m_s * slip_s + (0.5 * self.step_m if self.pace < 1 else 0)

    def coverage(self) -> float | None:
        """The share of the belt that recent frames showed; None if there are too few to say."""
        (first_s, first_m, first_seen_m), last_s = self._recent[0], self._recent[-1][0]
        if last_s - first_s < _COVERAGE_OVER_S / 2 or self.metres - first_m < 3 * self._belt.view_m:
            return None
        return (self.seen_m - first_seen_m) / (self.metres - first_m)

    def _pace(self, shift: float | None, expected: float) -> float:
        if shift is None:
            return 1.0
        ratio, self.tells_stops = shift / expected, True
        # Where full speed is too fast to measure, the stated geometry has to do.
        if expected < 0.8 * _REACH and ratio > 0.5 and self.pace == 1:
            self._full_ratios.append(ratio)
        pace = ratio / (median(self._full_ratios) if self._full_ratios else 1)
        # One frame's jitter must not pass for a slow belt, so it takes a clear drop to leave full speed.
        return 1.0 if pace > (_SLOW if self.pace == 1 else _FULL_SPEED) else 0.0 if pace < 0.02 else pace

    def _grain(self, grey: np.ndarray) -> np.ndarray:
        """Changes of shade along the middle of the belt, turned so that they move down.

        Lengthwise streaks and the structure beside the belt look the same whether it moves or not, so both are left
        out. A belt with no grain at all leaves only noise, and counts as running at full speed.
        """
        turned = grey if self._belt.direction in ("down", "up") else grey.T
        turned = turned[:: -1 if self._belt.direction in ("up", "left") else 1]
        middle = turned[:, turned.shape[1] // 5 : -(turned.shape[1] // 5)].astype(np.float32)
        grain = np.diff(cv2.GaussianBlur(middle, (0, 0), 1.5)[:, ::3], axis=0)
        grain -= grain.mean(axis=0)
        return np.sign(grain) * np.sqrt(np.abs(grain))  # so that one bright, fixed edge does not outweigh the rest


def _shift(before: np.ndarray, after: np.ndarray) -> float | None:
    """How far the grain has moved, as a share of the view. None if it is out of reach, or fits twice, as cleats do."""
    rows = len(before)
    fits = cv2.matchTemplate(after, before[: rows - int(_REACH * rows)], cv2.TM_CCOEFF_NORMED).ravel()
    best = int(fits.argmax())
    rivals = fits[np.abs(np.arange(len(fits)) - best) > 4]
    if fits[best] < _SAME or (best and rivals.max(initial=-1) > fits[best] - 0.1):
        return None
    if not 0 < best < len(fits) - 1:
        return best / rows
    low, peak, high = fits[best - 1 : best + 2].tolist()
    return (best + (high - low) / max(2 * (2 * peak - low - high), 1e-6)) / rows
