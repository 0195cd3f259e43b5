"""The statistics of normal patch features. Their size is fixed, however much footage they describe.

A patch x at place p is whitened, z = (x - mean) W, and scored

    s = g(z) + b ln(|z - c_k|² u_pk / v_k) - m_p,    k = argmin |z - c_k|² u_pk.

The prototypes c_k cover the normal states, and v_k is the usual squared distance from each. u_pk rises above 1 where
prototype k is never seen near place p, so that ore in the wrong place is strange. g is a small network that tells
normal patches from painted ones: it weighs the directions in which objects differ from the scene's own variation.
"""

from dataclasses import dataclass, fields, replace
from typing import Self

import cv2
import numpy as np

from beltguard.blockage.discriminator import Discriminator

PROTOTYPES = 192
MOST_MARKED = 768
"""How many prototypes the frames marked as normal may add."""
SAMPLE = 24_000
SHRINKAGE = 0.3
"""Added to the diagonal of the correlations, so that whitening does not blow up the directions that hold only noise."""
DISTANCE_WEIGHT = 3.0
OUT_OF_PLACE = 4.0
FLOOR = 0.1


@dataclass(frozen=True)
class Whitening:
    mean: np.ndarray
    matrix: np.ndarray

    @classmethod
    def fit(cls, x: np.ndarray) -> Self:
        mean = x.mean(axis=0)
        centred = x - mean
        covariance = (centred.T @ centred).astype(float) / len(x)
        spread = np.sqrt(np.diag(covariance) + 1e-4 * np.diag(covariance).mean() + 1e-12)
        lower = np.linalg.cholesky(covariance / np.outer(spread, spread) + SHRINKAGE * np.eye(len(mean)))
        return cls(mean, (np.linalg.inv(lower).T / spread[:, None]).astype(np.float32))

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x.astype(np.float32, copy=False) - self.mean) @ self.matrix


@dataclass(frozen=True)
class Prototypes:
    centres: np.ndarray
    variances: np.ndarray
    unfamiliar: np.ndarray
    """u: places by prototypes."""
    offsets: np.ndarray
    """Taken off the score of the patches nearest to each."""

    @classmethod
    def fit(cls, z: np.ndarray, places: np.ndarray, grid: tuple[int, int], rng: np.random.Generator) -> Self:
        """A few rounds of k-means, and where in the grid each prototype's patches were."""
        count = max(1, min(PROTOTYPES, len(z) // 16))
        centres = z[rng.choice(len(z), count, replace=False)]
        for _ in range(3):
            nearest = _squared_distances(z, centres).argmin(axis=1)
            order = np.argsort(nearest, kind="stable")
            used, starts, sizes = np.unique(nearest[order], return_index=True, return_counts=True)
            centres[used] = [z[rows].mean(axis=0) for rows in np.split(order, starts[1:])]
        distances = np.square(z - centres[nearest]).sum(axis=1)
        usual, sizes = distances.mean() + 1e-3, np.bincount(nearest, minlength=count)
        variances = (np.bincount(nearest, distances, count) + 10 * usual) / (sizes + 10) + FLOOR * usual
        seen = np.zeros((count, *grid), np.float32)
        np.add.at(seen.reshape(count, -1), (nearest, places), 1)
        near = np.stack([cv2.boxFilter(one, -1, (3, 3), normalize=False) for one in seen], axis=-1)
        unfamiliar = 1 + OUT_OF_PLACE * np.exp(-near.reshape(-1, count))
        return cls(centres, variances.astype(np.float32), unfamiliar, np.zeros(count, np.float32))

    def nearest(self, z: np.ndarray, places: np.ndarray | slice = slice(None)) -> tuple[np.ndarray, np.ndarray]:
        """Each patch's prototype k, and |z - c_k|² u_pk."""
        distances = _squared_distances(z, self.centres)
        distances *= self.unfamiliar[places]
        k = distances.argmin(axis=1)
        return k, distances[np.arange(len(z)), k]

    def log_ratio(self, k: np.ndarray, distances: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(distances / self.variances[k], 0.2))

    def joined(self, other: "Prototypes") -> "Prototypes":
        """Both sets. Past the limit, those that lie closest to a newer one go first."""
        centres = np.vstack([self.centres, other.centres])
        to_newer = np.where(np.tri(len(centres), dtype=bool), np.inf, _squared_distances(centres, centres)).min(axis=1)
        to_newer[len(self.centres) :] = np.inf
        keep = np.sort(np.argsort(-to_newer, kind="stable")[:MOST_MARKED])
        return Prototypes(
            centres[keep],
            np.append(self.variances, other.variances)[keep],
            np.hstack([self.unfamiliar, other.unfamiliar])[:, keep],
            np.append(self.offsets, other.offsets)[keep],
        )


def _squared_distances(z: np.ndarray, centres: np.ndarray) -> np.ndarray:
    distances = z @ (-2 * centres.T)
    distances += np.einsum("ij,ij->i", centres, centres)
    distances += np.einsum("ij,ij->i", z, z)[:, None]
    return distances


@dataclass(frozen=True)
class Scale:
    weight: np.ndarray
    """b, which gives the distance term a set spread on normal patches."""
    zero: np.ndarray
    """m: the mean score of normal patches at each place."""


@dataclass(frozen=True)
class PatchModel:
    whitening: Whitening
    prototypes: Prototypes
    discriminator: Discriminator
    scale: Scale
    marked: Prototypes | None = None
    """From frames that were marked as normal later. They can only lower a score, so the budget still holds."""

    @classmethod
    def fit(cls, maps: np.ndarray, painted: np.ndarray, rng: np.random.Generator) -> Self:
        """From normal maps (frames, rows, columns, width) and patches before and after painting (2, count, width)."""
        x, places = sample(maps, SAMPLE, rng)
        whitening = Whitening.fit(x)
        z = whitening(x)
        prototypes = Prototypes.fit(z, places, maps.shape[1:3], rng)
        discriminator = Discriminator.fit(z, whitening(painted[0]), whitening(painted[1]), rng)
        ratios = prototypes.log_ratio(*prototypes.nearest(z, places))
        weight = np.array(DISTANCE_WEIGHT / max(ratios.std(), 0.1), np.float32)
        scores, cells = discriminator(z) + weight * ratios, len(prototypes.unfamiliar)
        zero = (np.bincount(places, scores, cells) + 5 * scores.mean()) / (np.bincount(places, minlength=cells) + 5)
        return cls(whitening, prototypes, discriminator, Scale(weight, zero.astype(np.float32)))

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """The score of each patch of one feature map."""
        z = self.whitening(features.reshape(-1, features.shape[2]))
        base = self.discriminator(z) - self.scale.zero
        k, distances = self.prototypes.nearest(z)
        scores = base + self.scale.weight * self.prototypes.log_ratio(k, distances)
        if self.marked:
            k, to_marked = self.marked.nearest(z)
            excused = base + self.scale.weight * self.marked.log_ratio(k, to_marked) - self.marked.offsets[k]
            scores = np.where(to_marked < distances, np.minimum(scores, excused), scores)
        return scores.reshape(features.shape[:2])

    def with_marked(self, maps: np.ndarray, usual: float, rng: np.random.Generator) -> "PatchModel":
        """This model, with prototypes for the patches of `maps` that score above `usual`."""
        strange = np.array([self(one).ravel() > usual for one in maps])
        if not strange.any():
            return self
        frames, places = rng.permutation(np.argwhere(strange))[:SAMPLE].T
        z = self.whitening(maps.reshape(*strange.shape, -1)[frames, places])
        added = Prototypes.fit(z, places, maps.shape[1:3], rng)
        k, distances = added.nearest(z, places)
        scores = self.discriminator(z) - self.scale.zero[places] + self.scale.weight * added.log_ratio(k, distances)
        offsets = np.zeros(len(added.centres), np.float32)
        np.maximum.at(offsets, k, scores - usual)
        added = replace(added, offsets=offsets)
        return replace(self, marked=self.marked.joined(added) if self.marked else added)

    def arrays(self) -> dict[str, np.ndarray]:
        parts = {name: part for name, part in vars(self).items() if part}
        return {f"{name}/{key}": array for name, part in parts.items() for key, array in vars(part).items()}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        def part(name: str, kind: type) -> list[np.ndarray]:
            return [arrays[f"{name}/{field.name}"] for field in fields(kind)]

        return cls(
            Whitening(*part("whitening", Whitening)),
            Prototypes(*part("prototypes", Prototypes)),
            Discriminator(*part("discriminator", Discriminator)),
            Scale(*part("scale", Scale)),
            Prototypes(*part("marked", Prototypes)) if "marked/centres" in arrays else None,
        )


def sample(maps: np.ndarray, most: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Random patches of the feature maps, and their places in the grid."""
    patches = maps.reshape(-1, maps.shape[3])
    rows = rng.permutation(len(patches))[:most]
    return patches[rows].astype(np.float32, copy=False), rows % (maps.shape[1] * maps.shape[2])
