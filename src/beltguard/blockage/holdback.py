"""Which normal footage sets the threshold."""

import cv2
import numpy as np
import pandas as pd

from beltguard.blockage.view import View
from beltguard.core.alarms import frames_needed
from beltguard.vision.frames import read_samples
from beltguard.vision.images import Levels

_MOST_BLOCKS = 30
_LOOKS_A_BLOCK = 2


def spread(count: int, most: int) -> np.ndarray:
    """At most `most` positions, evenly spread over `count`."""
    most = min(count, most)
    return ((np.arange(most) + 0.5) * count / max(most, 1)).astype(int)


def hold_back(samples: pd.DataFrame, view: View, levels: Levels | None, rate: float) -> np.ndarray:
    """A mask of the latest third or so of each normal state.

    The plain end of the footage will not do: if it is the only night, the model never learns night, and the threshold
    is set so high that the day is blind. So a block is held back only while as many that look like it stay in the fit.
    """
    blocks = pd.factorize(samples["group"])[0]
    if blocks.max() < 4 or np.bincount(blocks).max() > 0.4 * len(samples):
        blocks = np.arange(len(samples))
    blocks = blocks * min(_MOST_BLOCKS, blocks.max() + 1) // (blocks.max() + 1)
    sizes, alike = np.bincount(blocks), _alike(samples, blocks, view, levels)
    wanted = len(samples) / 3
    if wanted < frames_needed(rate) <= 0.45 * len(samples):
        wanted = frames_needed(rate)
    held = np.zeros(len(sizes), bool)
    for block in reversed(range(len(sizes))):
        if sizes[held].sum() < wanted:
            held[block] = True
            held[block] = sizes[alike[block] & held].sum() <= sizes[alike[block] & ~held].sum()
    for block in reversed(range(1, len(sizes))):
        held[block] |= sizes[held].sum() < 0.6 * wanted
    return held[blocks]


def _alike(samples: pd.DataFrame, blocks: np.ndarray, view: View, levels: Levels | None) -> np.ndarray:
    """For each pair of blocks, whether their thumbnails are about as close as a block's nearest ones usually are."""
    members = [np.flatnonzero(blocks == block) for block in range(blocks.max() + 1)]
    shown = np.sort(np.concatenate([rows[spread(len(rows), _LOOKS_A_BLOCK)] for rows in members]))
    frames = read_samples(samples.iloc[shown], levels, view.min_side)
    small = [cv2.resize(view.cut(frame.rgb)[::4, ::4], (6, 6), interpolation=cv2.INTER_AREA) for frame in frames]
    looks = pd.DataFrame(np.reshape(small, (len(shown), -1)).astype(float)).groupby(blocks[shown]).mean().to_numpy()
    distance = np.abs(looks[:, None] - looks).mean(axis=2)
    return distance <= max(4 * np.median(np.sort(distance)[:, 1]), 0.1 * looks.mean())
