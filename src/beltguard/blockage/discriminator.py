"""A small network that tells normal patches from those under painted shapes."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

HIDDEN, STEPS = 128, 700
NORMAL, PAINTED, MOVED = 256, 64, 64
"""How many patches of each sort make a batch."""
LEARNING_RATE, DECAY = 0.01, 0.3
NOISE = 0.4
UNSEEN = 0.3
"""e: some paint looks like the scene itself, and the network must not strain to find it."""


@dataclass(frozen=True)
class Discriminator:
    """g(z) = relu(z A + a) B + b: the log odds that a whitened patch was painted."""

    first: np.ndarray
    first_bias: np.ndarray
    second: np.ndarray
    second_bias: np.ndarray

    @classmethod
    def fit(cls, normal: np.ndarray, before: np.ndarray, after: np.ndarray, rng: np.random.Generator) -> Self:
        """Minimise -ln(1 - p) on normal patches and -ln(p + e) on painted ones, where p = sigmoid(g), by AdamW.

        It takes half a second here, where importing Keras takes several.
        """
        width = normal.shape[1]
        start = rng.normal(0, 0.5 / width**0.5, (width, HIDDEN)), np.zeros(HIDDEN), np.full(HIDDEN, 1 / HIDDEN), [0]
        weights = [np.array(one, np.float32) for one in start]
        means, squares = ([np.zeros_like(one) for one in weights] for _ in range(2))
        for step, z in enumerate(_batches(normal, before, after, rng), 1):
            hidden = np.maximum(z @ weights[0] + weights[1], 0)
            error = 0.5 + 0.5 * np.tanh((hidden @ weights[2] + weights[3]) / 2)
            p = error[NORMAL:] + 1e-6
            error[NORMAL:] = (p - 1) * p / (p + UNSEEN * min(1, 3 * step / STEPS))
            back = np.outer(error, weights[2]) * (hidden > 0)
            gradients = z.T @ back, back.sum(axis=0), hidden.T @ error, error.sum(keepdims=True)
            rate = LEARNING_RATE * (1 - step / STEPS)
            for weight, gradient, mean, square in zip(weights, gradients, means, squares, strict=True):
                mean += 0.1 * (gradient - mean)
                square += 0.01 * (gradient**2 - square)
                weight *= 1 - rate * DECAY
                weight -= rate * (1 - 0.99**step) ** 0.5 / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-6)
        return cls(*weights)

    def __call__(self, z: np.ndarray) -> np.ndarray:
        return np.maximum(z @ self.first + self.first_bias, 0) @ self.second + self.second_bias


def _batches(
    normal: np.ndarray, before: np.ndarray, after: np.ndarray, rng: np.random.Generator
) -> Iterator[np.ndarray]:
    """Normal patches, others with part of what paint did elsewhere added to them, and painted ones; all with noise."""
    changes, noise = after - before, NOISE * rng.standard_normal((2048, normal.shape[1]), np.float32)
    for _ in range(STEPS):
        moved, painted = rng.integers(len(after), size=MOVED), rng.integers(len(after), size=PAINTED)
        z = np.vstack([normal[rng.integers(len(normal), size=NORMAL + MOVED)], after[painted]])
        z[NORMAL : NORMAL + MOVED] += changes[moved] * rng.uniform(0.5, 1, (MOVED, 1)).astype(np.float32)
        z += noise[rng.integers(len(noise) - len(z)) :][: len(z)]
        yield z
