"""Telling a picture that shows nothing, so that a blind camera is never called healthy."""

import cv2
import numpy as np

BLANK = "the picture is blank: dark, glaring or covered"

_CELLS = 28
_LEAST_RANGE = 6
_IGNORED = 0.04


def is_blank(rgb: np.ndarray, mask: np.ndarray | None = None) -> bool:
    """Whether nearly all of a picture, or of the part where `mask` is true, is one colour.

    Each cell of a coarse grid averages 16 samples, which quietens sensor noise. The darkest and brightest 4% of the
    cells are ignored, which allows for a camera's caption. The time does not depend on the picture's size.
    """
    samples = cv2.resize(rgb, (4 * _CELLS, 4 * _CELLS), interpolation=cv2.INTER_LINEAR)
    cells = cv2.resize(samples, (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).reshape(-1, 3)
    if mask is not None:
        inside = cv2.resize(mask.astype(np.float32), (_CELLS, _CELLS), interpolation=cv2.INTER_AREA).ravel()
        cells = cells[inside >= 0.99 * inside.max()]
    levels, ignored = np.sort(cells, axis=0, kind="stable"), int(_IGNORED * len(cells))
    return bool((levels[-1 - ignored] - levels[ignored]).max() < _LEAST_RANGE)
