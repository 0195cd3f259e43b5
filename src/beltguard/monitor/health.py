"""Whether a camera's pictures can be trusted: not dark, frozen or blurred."""

import math
import zlib
from collections import deque
from collections.abc import Collection
from functools import cached_property

import cv2
import numpy as np

_SIDE = 320
_DARK_LEVEL = 24  # of 255, for the brightest hundredth of the picture
_BLURRED = 1.45  # a sharp edge is 3 to 4 times as steep as its blurred copy, and one that is already blurred is not
_SHARE_OF_USUAL = 0.3
_LEARNING_S = 600.0
_REMEMBERED = 600
_MOVED_LEVELS = 30


class Glance:
    """A small grey copy of a frame. It is sampled before it is averaged, so a large frame costs no more."""

    def __init__(self, rgb: np.ndarray) -> None:
        scale = min(1.0, _SIDE / max(rgb.shape[:2]))
        size = max(8, round(rgb.shape[1] * scale)), max(8, round(rgb.shape[0] * scale))
        self.grey = cv2.cvtColor(cv2.resize(rgb, size, interpolation=cv2.INTER_LINEAR), cv2.COLOR_RGB2GRAY)

    @cached_property
    def digest(self) -> int:
        return zlib.crc32(self.grey.data)

    @cached_property
    def dark(self) -> bool:
        return np.count_nonzero(self.grey >= _DARK_LEVEL) < self.grey.size / 100

    @cached_property
    def sharpness(self) -> float:
        """How many times steeper the strongest edges are than in a blurred copy: 1 if they are blurred already.

        Brightness and contrast cancel out. Each band of the picture gives its steepest edge and the median counts, so
        a sharp caption in one corner of a fogged picture does not.
        """
        fine = cv2.blur(self.grey.astype(np.float32), (2, 2))
        steepest = []
        for picture in (fine, cv2.blur(fine, (9, 9))):
            slopes = cv2.max(
                cv2.absdiff(picture[2:, 1:-1], picture[:-2, 1:-1]), cv2.absdiff(picture[1:-1, 2:], picture[1:-1, :-2])
            )
            steepest.append(np.median([band.max() for band in np.array_split(slopes, 5)]))
        return float((steepest[0] + 1) / (steepest[1] + 1))


class Health:
    """Names what is wrong with each of a camera's frames."""

    def __init__(self, frozen_s: float, ignored: Collection[str]) -> None:
        self._frozen_s, self._ignored = frozen_s, ignored
        # Compression makes a frozen picture flicker, but through the same few frames again and again.
        self._digests: deque[int] = deque(maxlen=_REMEMBERED)
        self._new_at_s = self._clock_s = math.nan
        self._usual, self._learnt = 0.0, 0
        self._before: np.ndarray | None = None

    def fault(self, glance: Glance, clock_s: float) -> tuple[str, str] | None:
        """The kind of fault and its description, or None."""
        elapsed_s, self._clock_s = clock_s - self._clock_s, clock_s
        # A clip that a test server plays in a loop repeats too, but moves far more than any flicker.
        before, self._before = self._before, glance.grey
        if before is not None and before.shape == glance.grey.shape:
            moved = np.count_nonzero(cv2.absdiff(before, glance.grey) > _MOVED_LEVELS) > glance.grey.size / 500
            self._new_at_s = clock_s if moved else self._new_at_s
        if glance.digest not in self._digests:
            self._digests.append(glance.digest)
            self._new_at_s = clock_s
        if "dark" not in self._ignored and glance.dark:
            return "dark", "the picture is dark: the light is off or the lens is covered"
        if "frozen" not in self._ignored and clock_s - self._new_at_s >= self._frozen_s:
            return "frozen", f"the camera has sent the same picture for {self._frozen_s:g} s or more"
        if "blurred" in self._ignored:
            return None
        if glance.sharpness < max(_BLURRED, 1 + _SHARE_OF_USUAL * (self._usual - 1)):
            return "blurred", "the picture is blurred: the lens is dirty, fogged or out of focus"
        self._learnt += 1
        weight = max(1 / self._learnt, min(0.1, elapsed_s / _LEARNING_S) if self._learnt > 1 else 1)
        self._usual += weight * (glance.sharpness - self._usual)
        return None
