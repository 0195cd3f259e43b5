"""Letting one model label footage for another to learn from."""

from dataclasses import replace

import numpy as np
import pandas as pd

from beltguard.core import model_file, registry
from beltguard.core.errors import UsageError
from beltguard.core.names import fold
from beltguard.core.progress import say, track
from beltguard.tear.data import TearData, load
from beltguard.tear.detector import Detector
from beltguard.tear.fitting import affordable, footage
from beltguard.tear.native.config import NativeConfig

MAX_FRAMES = 1000
"""Where the teacher tiles them, each tile counts as a frame."""
_LEAST_FRAMES = 50
_DOUBTFUL = 0.7
"""A frame is left out if it has a box between this share of its threshold and the threshold, and no finding."""


def taught(data: TearData, config: NativeConfig) -> pd.DataFrame:
    """Samples of `data.unlabelled` with the teacher's findings as their boxes."""
    assert config.method.teacher and config.data.unlabelled
    stored = model_file.load(config.method.teacher)
    teacher = registry.method(stored.config.job, stored.config.method.name).predictor(stored.fitted, stored.config)
    if not isinstance(teacher, Detector):
        raise UsageError(f"method.teacher: {config.method.teacher} is not a tear model that finds boxes.")
    labelled = data.all_keys
    if config.data.test:
        test = config.data.model_copy(update={"path": config.data.test, "groups": None})
        labelled = np.union1d(labelled, load(config.model_copy(update={"data": test})).all_keys)
    if np.isin(np.setdiff1d(labelled, data.samples["key"]), stored.memory.keys).any():
        raise UsageError(
            "method.teacher was trained on pictures that this run is scored on, which would flatter the score. "
            "Train both with the same split and seed, or give the data a val part."
        )
    positions = {fold(name): at for at, name in enumerate(data.classes)}
    table = np.array([positions.get(fold(name), -1) for name in teacher.classes])
    if (table < 0).all():
        raise UsageError(f"method.teacher knows none of this data's classes; it knows {', '.join(teacher.classes)}.")

    frames = footage(config.data.unlabelled, config, MAX_FRAMES)
    frames = frames[~frames["key"].isin(labelled)]
    frames = frames.iloc[affordable(frames, teacher.windows, MAX_FRAMES, _LEAST_FRAMES)]
    boxes, sure = [], []
    for found in track(teacher.find_samples(frames), "Labelling footage", len(frames)):
        found = found.take(table[found.labels] >= 0)
        reported = teacher.reported(found)
        sure.append(len(reported) > 0 or not (found.scores > _DOUBTFUL * teacher.thresholds[found.labels]).any())
        boxes.append(replace(reported, labels=table[reported.labels]))
    frames = frames.assign(boxes=pd.Series(boxes, frames.index, dtype=object)).loc[np.array(sure, bool)]
    say(f"The teacher labelled {len(frames):,} frames, with {sum(map(len, frames['boxes'])):,} boxes.")
    return frames
