"""A part of the frame, stored as fractions of it so that it fits footage of any size."""

import math
from typing import Any

import cv2
import numpy as np
from pydantic import ConfigDict, RootModel, field_validator

from beltguard.vision import drawing

_FORMS = "give a rectangle [left, top, right, bottom] or a polygon [[x, y], [x, y], [x, y], ...]"
_LEAST_AREA = 1e-4


class Region(RootModel[tuple[tuple[float, float], ...]]):
    """A rectangle `[left, top, right, bottom]` or a polygon `[[x, y], ...]`, from 0 to 1 across and down the frame.

    >>> Region.model_validate([0.25, 0, 0.75, 0.5]).bounds((200, 100))
    (50, 0, 150, 50)
    """

    model_config = ConfigDict(frozen=True)

    @field_validator("root", mode="before")
    @classmethod
    def _corners(cls, given: Any) -> Any:
        try:
            points = np.array(given, float)
        except (TypeError, ValueError):
            raise ValueError(_FORMS) from None
        if points.shape == (4,):
            left, top, right, bottom = points
            if left >= right or top >= bottom:
                raise ValueError("a rectangle is [left, top, right, bottom], with left < right and top < bottom")
            points = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
        if points.ndim != 2 or points.shape[1] != 2 or len(points) < 3:
            raise ValueError(_FORMS)
        if not ((points >= 0) & (points <= 1)).all():
            raise ValueError("give fractions from 0 to 1: divide pixels by the frame's width and height")
        if cv2.contourArea(points.astype(np.float32)) < _LEAST_AREA:
            raise ValueError("the region has almost no area; list a polygon's corners in order around its edge")
        return points.tolist()

    def bounds(self, size: tuple[int, int]) -> tuple[int, int, int, int]:
        """The pixels (x1, y1, x2, y2) that enclose the region in a frame of `size` (width, height); at least one."""
        xs, ys = ([round(point[axis] * size[axis], 6) for point in self.root] for axis in (0, 1))
        x1, y1 = min(math.floor(min(xs)), size[0] - 1), min(math.floor(min(ys)), size[1] - 1)
        x2, y2 = math.ceil(max(xs)), math.ceil(max(ys))
        return x1, y1, max(x2, x1 + 1), max(y2, y1 + 1)

    @property
    def extent(self) -> tuple[float, float]:
        """The share of the frame's width and height that the region spans."""
        width, height = np.ptp(self.root, axis=0)
        return float(width), float(height)

    def crop(self, rgb: np.ndarray) -> np.ndarray:
        """A view of the rectangle that encloses the region."""
        x1, y1, x2, y2 = self.bounds((rgb.shape[1], rgb.shape[0]))
        return rgb[y1:y2, x1:x2]

    def mask(self, size: tuple[int, int]) -> np.ndarray:
        """True inside the region, for its crop once resized to `size` (width, height). A rectangle's is all true."""
        points = (np.array(self.root) - np.min(self.root, axis=0)) / self.extent * (np.array(size) - 1)
        return cv2.fillPoly(np.zeros(size[::-1], np.uint8), [np.round(points).astype(np.int32)], 1).astype(bool)

    def draw(self, rgb: np.ndarray, colour: drawing.Colour = drawing.BLUE, text: str = "") -> np.ndarray:
        """Outline the region on a whole frame, in place."""
        points = np.round(np.array(self.root) * (np.array(rgb.shape[1::-1]) - 1)).astype(np.int32)
        cv2.polylines(rgb, [points], True, colour, drawing.line_width(rgb), cv2.LINE_AA)
        return drawing.caption(rgb, text, colour, (int(points[0, 0]), int(points[0, 1]))) if text else rgb


WHOLE_FRAME = Region.model_validate([0, 0, 1, 1])


def gridded(rgb: np.ndarray) -> np.ndarray:
    """A copy of a frame with a labelled line at every tenth, from which to read a region's corners."""
    height, width = rgb.shape[:2]
    lined = rgb.copy()
    for tenth in range(1, 10):
        lined[:, round(tenth * (width - 1) / 10)] = lined[round(tenth * (height - 1) / 10)] = 255
    lined = cv2.addWeighted(rgb, 0.5, lined, 0.5, 0)
    for tenth in range(1, 10):
        drawing.caption(lined, f"0.{tenth}", above=(round(tenth * width / 10), 0))
        drawing.caption(lined, f"0.{tenth}", above=(0, round(tenth * height / 10)))
    return lined
