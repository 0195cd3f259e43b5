"""The plain words that open a report."""

import math
from dataclasses import dataclass
from typing import Literal

from beltguard.core.results import Scorecard

SIMULATED = "The data is simulated: this shows that the pipeline works, not how well it does on a real belt."


@dataclass(frozen=True)
class Verdict:
    tone: Literal["good", "unsure", "bad"]
    headline: str
    sentences: list[str]

    @property
    def text(self) -> str:
        return " ".join([self.headline, *self.sentences])


def figure(value: float | None) -> str:
    """A score, to the precision that it deserves."""
    if value is None or not math.isfinite(value):
        return "n/a"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.4f}" if 0 < abs(value) < 0.01 else f"{value:.3f}"


def verdict(card: Scorecard, protocol: str, simulated: bool) -> Verdict:
    """Say whether the headline score beats its baseline."""
    closing = [*card.remarks, *([SIMULATED] if simulated else [])]
    if not card.scores:
        return Verdict("unsure", "This model has no score.", [f"The reason: {protocol.rstrip('.')}.", *closing])
    score = card.scores[0]
    if math.isnan(score.value):
        return Verdict("unsure", "This model has no score.", [f"{score.title} is undefined on {protocol}.", *closing])
    interval = f"95% interval {figure(score.low)} to {figure(score.high)}"
    if math.isnan(score.low):
        interval = "too few groups for an interval"
    sentences = [
        f"{score.title} is {figure(score.value)} ({interval}),"
        f" against {figure(score.baseline)} for {score.baseline_name}"
        f"{'' if score.higher_is_better else '; lower is better'}.",
        f"It was scored on {protocol}.",
        *closing,
    ]
    if card.against_budget and (score.value if math.isnan(score.low) else score.low) > score.baseline:
        return Verdict("bad", "There are more false alarms than the budget allows.", sentences)
    if card.against_budget:
        return Verdict("unsure", "False alarms are in line with the budget.", sentences)
    if score.beats_baseline == "clearly":
        return Verdict("good", "The model beats its baseline.", sentences)
    if score.beats_baseline == "within noise":
        return Verdict(
            "unsure", "The model is ahead of its baseline, but the data is too little to be sure.", sentences
        )
    return Verdict("bad", "The model does not beat its baseline.", sentences)
