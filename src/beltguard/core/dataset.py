"""Loaded data, as the workflow sees it."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from beltguard.core import looks
from beltguard.core.errors import Problem


@dataclass(frozen=True)
class Memory:
    """What a model trained on: the keys of its samples and, for dated data, the last date."""

    keys: np.ndarray
    last: str | None = None
    stills: np.ndarray = field(default_factory=looks.stacked)
    """The look of each still picture."""

    def joined(self, earlier: "Memory") -> "Memory":
        ours = set(map(bytes, self.stills))
        stills = np.vstack([self.stills, looks.stacked(one for one in map(bytes, earlier.stills) if one not in ours)])
        return Memory(np.union1d(self.keys, earlier.keys), self.last or earlier.last, stills)


@dataclass(frozen=True, kw_only=True)
class Dataset:
    """One row of `samples` for each thing that a split may move. A job subclasses this to add its own fields.

    The workflow reads these columns, and a job adds any others:

    key       `files.content_key` of the sample, by which a model recognises what it trained on
    group     samples that must stay on one side of a split
    stratum   optional: the class, so that folds are balanced
    held_out  optional: true where the data itself names a test set
    _look     optional, with `path`: `looks.look` of a still picture, by which a model recognises a copy of it

    Rows are in order of time where that is known. The index survives `take`, so it identifies a sample.
    """

    samples: pd.DataFrame
    grouped_by: str
    """What a group is, in the plural, for the report: "scenes", "segments"."""
    problems: list[Problem] = field(default_factory=list)
    """What the loader worked around. Anything that it cannot work around is a `DataError`."""
    resolved: dict[str, Any] = field(default_factory=dict)
    """Dotted settings that the loader worked out and the model must keep, such as `data.levels`."""
    cache: dict[Any, Any] = field(default_factory=dict, repr=False)
    """Shared by all subsets, for what no fit influences (frozen features), so that folds compute it once."""

    def __len__(self) -> int:
        return len(self.samples)

    def take(self, rows: np.ndarray) -> Self:
        """The samples at these positions, or where this mask is true."""
        return replace(self, samples=self.samples.iloc[rows])

    @property
    def groups(self) -> np.ndarray:
        return self.samples["group"].to_numpy()

    @property
    def strata(self) -> np.ndarray | None:
        return self.samples["stratum"].to_numpy() if "stratum" in self.samples else None

    @property
    def held_out(self) -> np.ndarray:
        return self.samples["held_out"].to_numpy(bool) if "held_out" in self.samples else np.zeros(len(self), bool)

    def memory(self) -> Memory:
        """What a model fitted on this data remembers of it."""
        stills = self.samples.drop_duplicates("path")["_look"].dropna() if "_look" in self.samples else ()
        return Memory(np.unique(self.samples["key"].to_numpy(np.int64)), stills=looks.stacked(stills))

    def unseen(self, memory: Memory) -> Self:
        """This data without what a model trained on, and a note of what that left out."""
        seen = np.isin(self.samples["key"].to_numpy(np.int64), memory.keys)
        if "_look" in self.samples:
            stills = self.samples["_look"].notna().to_numpy() & ~seen
            seen[stills] = looks.are_copies(looks.stacked(self.samples["_look"][stills]), memory.stills)
        if not seen.any():
            return self
        note = Problem(f"{seen.sum():,} of {len(self):,} samples were in the training data and are not scored.")
        return replace(self.take(~seen), problems=[*self.problems, note])
