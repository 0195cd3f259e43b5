"""From a picture to one vector: statistics of each channel of a backbone's maps."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import chain

import numpy as np
import pandas as pd

from beltguard.core.dataset import Dataset
from beltguard.core.progress import track
from beltguard.core.runtime import Graph, batched, cores, map_ahead
from beltguard.vision.blank import is_blank
from beltguard.vision.images import resize

Pictures = Callable[[pd.DataFrame], Iterable[np.ndarray]]
"""Gives the RGB picture to classify for each row of `Dataset.samples`, as `predict` would prepare it."""

FOCUSES = ("whole", "centre")
"""How the places in a map are weighted: equally, or by a Gaussian whose deviation is a quarter of the side."""


@dataclass(frozen=True)
class Pooling:
    size: tuple[int, int]
    """Width and height that pictures are resized to."""
    spread: bool = False
    """Take each channel's standard deviation, a measure of texture, as well as its mean."""
    normalise: bool = False
    """Standardise the channels at each place first, as a transformer's next layer would."""


@dataclass(frozen=True)
class Features:
    """What is kept of one picture."""

    blocks: dict[str, list[np.ndarray]]
    """For each focus, the means and perhaps the deviations of each map's channels."""
    gist: np.ndarray
    """The last map's mean, of unit length: what the picture shows."""
    blank: bool


class Extractor:
    """Runs a graph from RGB to a list of maps, and pools them."""

    def __init__(self, graph: bytes, pooling: Pooling, focuses: Sequence[str] = ("whole",)) -> None:
        self.graph, self.pooling, self.focuses = graph, pooling, tuple(focuses)

    def __call__(self, pictures: Iterable[np.ndarray]) -> Iterator[Features]:
        """Several pictures take a core each, which is quicker than sharing each among all the cores."""
        batches = batched(pictures, 2)
        first = next(batches, [])
        if len(first) == 1:
            return iter([self._features(first[0], self._shared)])
        alone = self._alone
        return map_ahead(lambda rgb: self._features(rgb, alone), chain(first, chain.from_iterable(batches)), cores())

    def of_data(self, data: Dataset, pictures: Pictures) -> list[Features]:
        """The features of every sample, each computed once for all folds."""
        shelf = data.cache.setdefault((self.graph, self.pooling), {})
        known = [at in shelf and set(self.focuses) <= set(shelf[at].blocks) for at in data.samples.index]
        if len(new := data.samples[~np.array(known, bool)]):
            shelf.update(zip(new.index, track(self(pictures(new)), "Computing features", len(new)), strict=True))
        return [shelf[at] for at in data.samples.index]

    def shares(self, rgb: np.ndarray, focus: str) -> list[np.ndarray]:
        """For each block of features, a map whose mean, weighted by the focus, is that block.

        With weights w, a mean is Σ w·x and a deviation is σ = Σ w·(x − mean)²/σ, so both split exactly among places.
        """
        shares = []
        for one in self._maps(resize(rgb, *self.pooling.size), self._shared):
            mean, *spread = self._pooled(one, focus)
            shares += [one, *((one - mean) ** 2 / np.maximum(each, 1e-6) for each in spread)]
        return shares

    @cached_property
    def _alone(self) -> Graph:
        return Graph(self.graph, threads=1)

    @cached_property
    def _shared(self) -> Graph:
        return Graph(self.graph)

    def _maps(self, small: np.ndarray, graph: Graph) -> list[np.ndarray]:
        maps = [batch[0] for batch in graph(np.ascontiguousarray(small)[None])]
        if self.pooling.normalise:
            return [(one - one.mean(-1, keepdims=True)) / (one.std(-1, keepdims=True) + 1e-6) for one in maps]
        return maps

    def _pooled(self, one: np.ndarray, focus: str) -> list[np.ndarray]:
        weights, places = place_weights(one.shape[:2], focus).ravel(), one.reshape(-1, one.shape[-1])
        mean = weights @ places
        return [mean, np.sqrt(weights @ np.square(places - mean))] if self.pooling.spread else [mean]

    def _features(self, rgb: np.ndarray, graph: Graph) -> Features:
        small = resize(rgb, *self.pooling.size)
        maps = self._maps(small, graph)
        blocks = {focus: [block for one in maps for block in self._pooled(one, focus)] for focus in self.focuses}
        gist = maps[-1].mean(axis=(0, 1))
        return Features(blocks, gist / (np.linalg.norm(gist) + 1e-9), is_blank(small))


def matrix(features: Sequence[Features], focus: str) -> np.ndarray:
    """One row a picture."""
    return np.array([np.concatenate(one.blocks[focus]) for one in features], float)


@cache
def place_weights(shape: tuple[int, int], focus: str) -> np.ndarray:
    """A weight for each place of a map; they sum to 1."""
    down, across = (np.linspace(-0.5, 0.5, side) ** 2 for side in shape)
    weights = np.exp(-(down[:, None] + across) / (2 * 0.25**2)) if focus == "centre" else np.ones(shape)
    return (weights / weights.sum()).astype(np.float32)
