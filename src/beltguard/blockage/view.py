"""From a frame to what a method sees: crop, resize, and the paper's optional steps."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
import pandas as pd

from beltguard.vision.blank import is_blank
from beltguard.vision.images import resize
from beltguard.vision.regions import WHOLE_FRAME, Region

_SQUARE = np.ones((3, 3), np.uint8)
_MOST_OBLONG = 4.0


def _inverted_otsu(rgb: np.ndarray) -> np.ndarray:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    return cv2.cvtColor(cv2.threshold(grey, 0, 255, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1], cv2.COLOR_GRAY2RGB)


STEPS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "blur": lambda rgb: cv2.GaussianBlur(rgb, (7, 7), 0),
    "otsu": _inverted_otsu,
    "erode": lambda rgb: cv2.erode(rgb, _SQUARE),
    "dilate": lambda rgb: cv2.dilate(rgb, _SQUARE),
}


@dataclass(frozen=True)
class View:
    """The one path from frames to a method's input, for training and prediction alike."""

    region: Region
    size: tuple[int, int]
    steps: Sequence[str] = ()

    @classmethod
    def shaped(cls, config: Any, samples: pd.DataFrame, side: int, multiple: int) -> "View":
        """A view with about `side` squared pixels, in the region's own shape, each side a multiple of `multiple`."""
        region = config.region or WHOLE_FRAME
        aspect = float((samples["width"] / samples["height"]).median()) * region.extent[0] / region.extent[1]
        stretch = math.sqrt(min(max(aspect, 1 / _MOST_OBLONG), _MOST_OBLONG))
        width, height = (multiple * max(2, round(side * factor / multiple)) for factor in (stretch, 1 / stretch))
        return cls(region, (width, height), config.preprocess)

    @classmethod
    def from_facts(cls, facts: dict[str, Any]) -> "View":
        return cls(Region.model_validate(facts["region"]), (facts["size"][0], facts["size"][1]), tuple(facts["steps"]))

    def facts(self) -> dict[str, Any]:
        return {"region": self.region.model_dump(mode="json"), "size": list(self.size), "steps": list(self.steps)}

    @property
    def min_side(self) -> int:
        """The short side of a frame that still fills the view."""
        return math.ceil(max(side / share for side, share in zip(self.size, self.region.extent, strict=True)))

    @cached_property
    def _inside(self) -> np.ndarray | None:
        mask = self.region.mask(self.size)
        return None if mask.all() else mask.astype(np.uint8)

    def cut(self, rgb: np.ndarray) -> np.ndarray:
        """The region at the view's size."""
        return resize(self.region.crop(rgb), *self.size)

    def finish(self, cut: np.ndarray) -> np.ndarray:
        """Blank what lies outside a polygon, so that nothing there can raise an alarm, and apply the steps."""
        if self._inside is not None:
            cut = cv2.copyTo(cut, self._inside, np.full_like(cut, 110))
        for step in self.steps:
            cut = STEPS[step](cut)
        return np.ascontiguousarray(cut)

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        return self.finish(self.cut(rgb))

    def contrast(self, cut: np.ndarray) -> float:
        """The standard deviation of grey levels in the region, which is the baseline's score."""
        return float(cv2.meanStdDev(cv2.cvtColor(cut, cv2.COLOR_RGB2GRAY), mask=self._inside)[1][0, 0])

    def is_blank(self, cut: np.ndarray) -> bool:
        return is_blank(cut, self._inside)


def top_mean(heat: np.ndarray, share: float = 0.03) -> float:
    """The mean of the highest values of a map, which is steadier than its peak."""
    count = max(1, round(share * heat.size))
    return float(np.partition(heat.ravel(), -count)[-count:].mean())
