"""Recognising a picture that was saved again, by a few numbers that compression and resizing hardly move."""

from collections.abc import Iterable

import numpy as np

_SIDE = 6
LENGTH = _SIDE**2 - 1
_FARTHEST = 0.03
_TIMES_NEARER = 4
_PAIRS_AT_ONCE = 4_000_000


def look(thumbnail: np.ndarray) -> bytes:
    """The lowest cosine frequencies of a square thumbnail of zero mean and unit length."""
    size = len(thumbnail)
    waves = np.cos(np.pi * np.arange(_SIDE)[:, None] * (np.arange(size) + 0.5) / size)
    waves /= np.linalg.norm(waves, axis=1, keepdims=True)
    return (waves @ thumbnail @ waves.T).ravel()[1:].astype("<f2").tobytes()


def stacked(looks: Iterable[bytes] = ()) -> np.ndarray:
    """A row for each look."""
    return np.frombuffer(b"".join(looks), "<f2").reshape(-1, LENGTH)


def are_copies(looks: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Which looks lie close to a known one, and far closer to it than to any other.

    A fixed camera's new frame is close to many old ones, and about equally so, where a copy has one original.
    """
    if len(known) < 2 or not len(looks):
        return np.zeros(len(looks), bool)
    old, found = known.astype(float), []
    lengths = (old**2).sum(axis=1)
    for new in np.array_split(looks.astype(float), 1 + len(looks) * len(old) // _PAIRS_AT_ONCE):
        squares = (new**2).sum(axis=1, keepdims=True) - 2 * new @ old.T + lengths
        nearest, second = np.sqrt(np.partition(squares, 1, axis=1)[:, :2].clip(min=1e-12)).T
        found.append((nearest < _FARTHEST) & (_TIMES_NEARER * nearest < second))
    return np.concatenate(found)
