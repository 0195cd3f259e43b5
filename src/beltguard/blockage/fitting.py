"""What every method's fit shares: learn from the earlier footage, then score the later footage for the thresholds."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np
import pandas as pd

from beltguard.blockage import motion
from beltguard.blockage.config import BlockageConfig
from beltguard.blockage.data import GOOD
from beltguard.blockage.holdback import hold_back, spread
from beltguard.blockage.predictor import RULES, AlarmPredictor, Detector, examine
from beltguard.blockage.thresholds import strays
from beltguard.blockage.view import View
from beltguard.core.contract import Fitted
from beltguard.core.dataset import Dataset
from beltguard.core.errors import DataError, Problem
from beltguard.core.progress import track
from beltguard.core.runtime import batched
from beltguard.vision.frames import read_samples

LEAST_FRAMES = 8
MOST_HELD_BACK = 200_000
STRANGEST_SHOWN = 8

Learn = Callable[[Iterator[np.ndarray], pd.DataFrame], tuple[Fitted, Detector, np.ndarray]]
"""(normal views, their samples) What was learnt, its detector, and each view's score. Blind frames give no view."""


def normal_samples(data: Dataset, config: BlockageConfig, least: int = LEAST_FRAMES) -> pd.DataFrame:
    normal = data.samples[data.samples["kind"] == GOOD]
    if len(normal) < least:
        found = f"gives {len(normal)} normal frames to learn from (a video gives one a second), and {least} are needed."
        raise DataError(
            Problem(f"{found} Add normal footage, in train/good if there are kinds.", str(config.data.path))
        )
    return normal


def fit_alarm(data: Dataset, config: BlockageConfig, view: View, learn: Learn) -> Fitted:
    normal = normal_samples(data, config)
    held = hold_back(normal, view, config.data.levels, config.false_alarm_rate)
    earlier, learner, keys = normal[~held], motion.Learner(), []
    chosen = np.zeros(len(earlier), bool)
    chosen[spread(len(earlier), config.method.frames)] = True
    # The motion cue compares each chosen frame of a video with the one a second before.
    read = chosen | (np.append(chosen[1:], False) & earlier["time_s"].notna().to_numpy())

    def views() -> Iterator[np.ndarray]:
        frames = track(read_samples(earlier[read], config.data.levels, view.min_side), "Learning", int(read.sum()))
        for frame, key, wanted in zip(frames, earlier["key"][read], chosen[read], strict=True):
            cut = view.cut(frame.rgb)
            if view.is_blank(cut):
                continue
            if frame.time_s is not None:
                learner.see(frame.source, frame.time_s, frame.rgb)
            if wanted:
                keys.append(key)
                yield view.finish(cut)
        if len(keys) < 3:
            raise _blind(config)

    fitted, detector, scores = learn(views(), earlier[chosen])
    moves = learner.arrays(view.region, config.feed)
    later = _score_later(normal[held].tail(MOST_HELD_BACK), config, view, detector, moves)
    # All the strays of the footage may lie in the held-back part of it.
    stray = strays(later["score"].to_numpy(), 2 * config.stray_share, config.false_alarm_rate)
    stalled = (later["stalled"] > motion.LEAST_STALLED).to_numpy()
    if stalled.mean() <= 2 * config.stray_share:
        stray |= stalled
    # A learnt view may be strange only through its jitter, so the report gets spare candidates, and scores them anew.
    strangest = pd.Series(scores, keys).dropna().nlargest(3 * STRANGEST_SHOWN).index.tolist()
    strangest += later.nlargest(STRANGEST_SHOWN, "score")["key"].tolist()
    kept = {name: later[name][~stray].to_numpy(np.float32) for name in later if name != "key"}
    facts = {
        "rules": RULES,
        "view": view.facts(),
        "frames": {"learnt": len(keys), "held_back": len(later), "strays": int(stray.sum())},
        "strangest": strangest,
    }
    arrays = moves | {f"normal/{name}": values for name, values in kept.items()}
    return replace(fitted, facts=fitted.facts | facts, arrays=fitted.arrays | arrays)


def _score_later(
    samples: pd.DataFrame, config: BlockageConfig, view: View, detector: Detector, moves: dict[str, np.ndarray]
) -> pd.DataFrame:
    samples = samples.assign(recording=recordings(samples))
    frames = track(read_samples(samples, config.data.levels, view.min_side), "Setting the threshold", len(samples))
    rows = []
    for _, recording in groupby(zip(samples["recording"], frames, strict=True), lambda pair: pair[0]):
        meter = motion.Meter(moves) if moves else None
        for batch in batched((frame for _, frame in recording), AlarmPredictor.batch):
            for frame, found in zip(batch, examine(detector, view, [frame.rgb for frame in batch]), strict=True):
                reading = meter.read(frame.time_s, frame.rgb) if meter and frame.time_s is not None else None
                rows.append((found.score, found.contrast, reading.share if reading else 0.0, found.blank))
    scored = pd.DataFrame(rows, samples.index, ["score", "contrast", "stalled", "blank"])
    blank = scored.pop("blank")
    scored = scored[~blank].join(samples[["key", "recording", "time_s"]])
    if len(scored) < 2:
        raise _blind(config)
    return scored


def recordings(samples: pd.DataFrame) -> np.ndarray:
    """A number for each unbroken stretch of a video, and for each run of stills."""
    video = samples["path"].where(samples["time_s"].notna(), "")
    broken = (video != video.shift()) | ((video != "") & (samples.index.to_series().diff() != 1))
    return broken.cumsum().to_numpy()


def _blind(config: BlockageConfig) -> DataError:
    return DataError(
        Problem("has almost no frames with any detail. Check the footage and `region`.", str(config.data.path))
    )
