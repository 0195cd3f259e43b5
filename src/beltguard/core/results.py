"""What scoring returns: scores, and the parts of a report."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import pandas as pd


@dataclass(frozen=True)
class Score:
    """A figure with its 95% interval and a naive baseline. `metrics.estimate` makes these."""

    name: str
    title: str
    value: float
    low: float
    high: float
    baseline: float
    baseline_name: str
    higher_is_better: bool
    beats_baseline: Literal["clearly", "within noise", "no"]


@dataclass(frozen=True)
class Picture:
    """An encoded picture. `report.figures` and `vision.drawing` make these."""

    data: bytes
    format: Literal["png", "jpeg"]
    caption: str = ""


@dataclass(frozen=True)
class Gallery:
    """Small pictures, shown as a grid."""

    pictures: Sequence[Picture]


Block: TypeAlias = str | pd.DataFrame | Picture | Gallery
"""A paragraph, a table (its index is not shown), a figure or a gallery."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Scorecard:
    """The first score is the headline, from which the verdict is written."""

    scores: Sequence[Score] = ()
    sections: Sequence[Section] = ()
    remarks: Sequence[str] = ()
    """Plain sentences that follow the verdict, such as "The threshold is uncalibrated."."""
    details: dict[str, Any] = field(default_factory=dict)
    """Further figures for metrics.json."""
    against_budget: bool = False
    """The headline's baseline is an allowance, which a sound model uses up, and not a rival to beat."""

    def __add__(self, other: "Scorecard") -> "Scorecard":
        return Scorecard(
            [*self.scores, *other.scores],
            [*self.sections, *other.sections],
            [*self.remarks, *other.remarks],
            self.details | other.details,
            self.against_budget or other.against_budget,
        )
