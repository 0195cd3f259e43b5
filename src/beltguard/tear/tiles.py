"""Looking at a large frame in overlapping tiles, and joining what the tiles found."""

import math
from collections.abc import Sequence

import numpy as np

from beltguard.tear.boxes import Boxes, paired_iou, shared

MAX_TILES = 48
OVERLAP = 0.2
WHOLE = np.array([[0.0, 0.0, 1.0, 1.0]])

_CANDIDATES = 300


def windows(frame: Sequence[float], tile: Sequence[float]) -> np.ndarray:
    """Tiles of about this width and height that cover a frame, in fractions. They grow rather than pass `MAX_TILES`."""
    shares = np.minimum(np.divide(tile, frame), 1)
    while (counts := np.ceil((1 / shares - 1) / (1 - OVERLAP) - 1e-9).astype(int) + 1).prod() > MAX_TILES:
        shares = np.minimum(shares * 1.1, 1)
    lefts, tops = (np.linspace(0, 1 - share, count) for share, count in zip(shares, counts, strict=True))
    return np.array([[left, top, left + shares[0], top + shares[1]] for top in tops for left in lefts])


def cut(rgb: np.ndarray, window: np.ndarray) -> np.ndarray:
    x1, y1, x2, y2 = window * np.tile(rgb.shape[1::-1], 2)
    return rgb[int(y1) : math.ceil(y2), int(x1) : math.ceil(x2)]


def join(found: Sequence[Boxes], places: np.ndarray) -> Boxes:
    """One set of boxes for the frame, from those of each window.

    Two boxes of a class are one object if they agree where both of their windows can see. The better one then grows
    along any side at which its window cut it off, so a tear through several tiles comes out whole.
    """
    every = Boxes.joined(found)
    seen = np.repeat(places, [len(boxes) for boxes in found], axis=0)
    xyxy = np.tile(seen[:, :2], 2) + every.xyxy.clip(0, 1) * np.tile(seen[:, 2:] - seen[:, :2], 2)
    at_edge = np.hstack([every.xyxy[:, :2] < 0.04, every.xyxy[:, 2:] > 0.96])
    order = np.argsort(-every.scores, kind="stable")[:_CANDIDATES]
    xyxy, seen, at_edge, every = xyxy[order], seen[order], at_edge[order], every.take(order)

    common = shared(seen[:, None], seen)
    same = paired_iou(shared(xyxy[:, None], common), shared(xyxy, common)) > 0.4
    same &= every.labels[:, None] == every.labels
    same &= (seen[:, None] != seen).any(axis=2)

    free, kept = np.ones(len(every), bool), []
    for best in range(len(every)):
        if not free[best]:
            continue
        free[best], pieces = False, [best]
        for piece in pieces:  # grows as it is walked
            for other in np.flatnonzero(same[piece] & free):
                free[other] = False
                beyond = np.append(xyxy[other, :2] < xyxy[best, :2], xyxy[other, 2:] > xyxy[best, 2:]) & at_edge[piece]
                if beyond.any() and every.scores[other] > every.scores[best] / 2:
                    xyxy[best, beyond] = xyxy[other, beyond]
                    pieces.append(int(other))
        kept.append(best)
    return Boxes(xyxy, every.labels, every.scores).take(kept)
