"""Boxes as parallel arrays, and their geometry."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Boxes:
    """The boxes of one picture. True boxes score 1."""

    xyxy: np.ndarray
    """(n, 4) left, top, right and bottom, as fractions of the picture's width and height."""
    labels: np.ndarray
    """(n,) positions in a list of classes."""
    scores: np.ndarray

    @classmethod
    def of(cls, xyxy: Any = (), labels: Any = (), scores: Any = None) -> Self:
        """From any sequences. `Boxes.of()` is empty."""
        labels = np.asarray(labels, np.int64).reshape(-1)
        scores = np.ones(len(labels)) if scores is None else scores
        return cls(np.asarray(xyxy, np.float64).reshape(-1, 4), labels, np.asarray(scores, np.float64).reshape(-1))

    @classmethod
    def joined(cls, parts: Sequence["Boxes"]) -> Self:
        every = [cls.of(), *parts]
        return cls(*(np.concatenate([getattr(part, name) for part in every]) for name in ("xyxy", "labels", "scores")))

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, rows: Any) -> Self:
        """The boxes at these positions, or where this mask is true."""
        return type(self)(self.xyxy[rows], self.labels[rows], self.scores[rows])

    def pixels(self, size: Sequence[int]) -> np.ndarray:
        """The corners in a picture of this width and height."""
        return self.xyxy * (*size, *size)

    def clipped(self) -> Self:
        """Cut to the picture, without the boxes of which nothing is left."""
        inside = replace(self, xyxy=self.xyxy.clip(0, 1))
        return inside.take(area(inside.xyxy) > 0)

    def merged_classes(self) -> Self:
        return replace(self, labels=np.zeros_like(self.labels))


def area(xyxy: np.ndarray) -> np.ndarray:
    return np.maximum(xyxy[..., 2] - xyxy[..., 0], 0) * np.maximum(xyxy[..., 3] - xyxy[..., 1], 0)


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The area that each of `a` shares with each of `b`."""
    width = np.minimum(a[:, None, 2], b[:, 2]) - np.maximum(a[:, None, 0], b[:, 0])
    height = np.minimum(a[:, None, 3], b[:, 3]) - np.maximum(a[:, None, 1], b[:, 1])
    return np.maximum(width, 0) * np.maximum(height, 0)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of each of `a` with each of `b`."""
    both = intersection(a, b)
    return both / np.maximum(area(a)[:, None] + area(b) - both, 1e-12)


def paired_iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union of each of `a` with the box at its place in `b`."""
    both = area(shared(a, b))
    return both / np.maximum(area(a) + area(b) - both, 1e-12)


def shared(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The corners of what each of `a` shares with the box at its place in `b`."""
    return np.concatenate([np.maximum(a[..., :2], b[..., :2]), np.minimum(a[..., 2:], b[..., 2:])], axis=-1)


def nms(boxes: Boxes, overlap: float = 0.5, limit: int = 100, candidates: int = 1000) -> Boxes:
    """Non-maximum suppression within each class, best first, among the `candidates` best boxes."""
    boxes = boxes.take(np.argsort(-boxes.scores, kind="stable")[:candidates])
    corners = boxes.xyxy.astype(np.float32)
    return boxes.take(survivors((iou(corners, corners) > overlap) & (boxes.labels[:, None] == boxes.labels), limit))


def survivors(clashes: np.ndarray, limit: int = 100) -> list[int]:
    """The first positions that clash with no earlier survivor."""
    gone, kept = np.zeros(len(clashes), bool), list[int]()
    for at in range(len(clashes)):
        if not gone[at]:
            kept.append(at)
            if len(kept) == limit:
                break
            gone |= clashes[at]
    return kept


def match(found: Boxes, truth: Boxes, overlap: float = 0.5) -> np.ndarray:
    """For each finding, the true box of its class that it hits, or -1. As in COCO, the best score chooses first."""
    hits = np.full(len(found), -1)
    if len(truth):
        overlaps = iou(found.xyxy, truth.xyxy) * (found.labels[:, None] == truth.labels)
        order = np.argsort(-found.scores, kind="stable")
        for at in order[overlaps[order].max(axis=1) >= overlap]:
            if overlaps[at, best := overlaps[at].argmax()] >= overlap:
                hits[at] = best
                overlaps[:, best] = 0
    return hits
