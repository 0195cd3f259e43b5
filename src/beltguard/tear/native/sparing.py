"""The head for frozen features and few scenes. It is given little room to learn the training views by heart."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from beltguard.nets.backend import keras, layers, ops
from beltguard.tear.native import network

_CENTRING = 0.7
_DROPOUT = 0.4
_MOST_BLENDED = 0.5
_BOX_CELLS = 96
_BOX_WEIGHT = 3.0


def networks(main: Any, fine: Any, classes: int, count: int) -> tuple[Any, Any]:
    """The network to train, which stops at the main level's cues, and on the same weights one that gives boxes."""
    _, rows, columns, _ = main.shape
    each = [_head(main, fine, classes, f"head{number}") for number in range(count)]
    logits, cues, changes, small = (ops.stack(list(outputs), axis=1) for outputs in zip(*each, strict=True))
    boxes = layers.Concatenate(2)([Spread(columns, rows)([cues, changes]), small])
    return keras.Model([main, fine], [logits, cues, changes, small]), keras.Model([main, fine], [logits, boxes])


def _head(main: Any, fine: Any, classes: int, name: str) -> tuple[Any, ...]:
    patches = network.normed(Projection(name=f"{name}_patches")(main), f"{name}_patches")
    context, cues = network.context_and_cues(patches, name)
    logits, small = network.levels(context, context, fine, classes, name)
    return logits, layers.Reshape((-1, cues.shape[-1]))(cues), network.output(context, f"{name}_main_boxes", 4), small


@keras.saving.register_keras_serializable("beltguard")
class Projection(layers.Layer):
    """Each token in fewer channels, less most of its picture's mean, which tells the scene rather than the damage.

    In training each view loses some of its input channels, and is blended with another view whose boxes do not count.
    """

    def build(self, shape: Any) -> None:
        self.kernel = self.add_weight((shape[-1], network.WIDTH), keras.initializers.VarianceScaling(1 / 3))
        self.seeds = keras.random.SeedGenerator()

    def call(self, tokens: Any, training: bool = False) -> Any:
        views, rows, columns, depth = ops.shape(tokens)
        kernel = self.kernel
        if training:  # masking the kernel is cheaper than masking the tokens
            kernel = kernel * keras.random.dropout(ops.ones((views, depth, 1)), _DROPOUT, seed=self.seeds)
        x = ops.matmul(ops.reshape(tokens, (-1, rows * columns, depth)), kernel)
        x -= _CENTRING * ops.mean(x, axis=1, keepdims=True)
        if training:
            x += keras.random.uniform((views, 1, 1), 0, _MOST_BLENDED, seed=self.seeds) * (ops.roll(x, 1, axis=0) - x)
        return ops.reshape(x, (-1, rows, columns, network.WIDTH))

    def compute_output_shape(self, shape: Any) -> Any:
        return *shape[:3], network.WIDTH


@keras.saving.register_keras_serializable("beltguard")
class Spread(network.OnGrid):
    """`spread` for every cell."""

    def call(self, inputs: Sequence[Any]) -> Any:
        cues, changes = inputs
        return spread(*network.queries_and_keys(cues, self.columns, self.rows), changes, self.columns, self.rows)

    def compute_output_shape(self, shapes: Any) -> Any:
        return shapes[1]


def spread(queries: Any, keys: Any, changes: Any, columns: int, rows: int) -> Any:
    """The corners of the cells that belong with each query: the centre is μ = Σ a_j p_j, the sides 4 Σ a_j |p_j − μ|.

    Those are the sides of an even rectangle with that mean deviation. Stray cells far away swell it less than they
    would a variance. `changes` then corrects the box, which a tear thinner than a cell needs.
    """
    shares = ops.softmax(ops.matmul(queries, ops.swapaxes(keys, -1, -2)))
    cells = np.arange(rows * columns)
    middles, sides = [], []
    for count, line in ((columns, cells % columns), (rows, cells // columns)):
        along, p = ops.matmul(shares, np.eye(count, dtype="f4")[line]), (np.arange(count, dtype="f4") + 0.5) / count
        middles.append(mu := ops.sum(along * p, axis=-1, keepdims=True))
        sides.append(4 * ops.sum(along * ops.sqrt(ops.square(mu - p) + (0.15 / count) ** 2), axis=-1, keepdims=True))
    step = np.array([1 / columns, 1 / rows], "f4")
    return network.corrected(changes, ops.concatenate(middles, axis=-1), ops.concatenate(sides, axis=-1), step)


def loss(columns: int, rows: int, targets: tuple[Any, Any], outputs: Sequence[Any]) -> Any:
    """`network.loss`, with boxes worked out only for each view's weightiest main cells."""
    (cells, allowed), (logits, cues, changes, small), main = targets, outputs, columns * rows
    chosen = ops.one_hot(ops.top_k(cells[:, :main, 5], min(main, _BOX_CELLS))[1], main)[:, None]
    queries, keys = network.queries_and_keys(cues, columns, rows)
    boxes = spread(ops.matmul(chosen, queries), keys, ops.matmul(chosen, changes), columns, rows)
    large = ops.matmul(ops.swapaxes(chosen, -1, -2), boxes)
    counted = ops.pad(ops.sum(chosen, axis=(1, 2)), ((0, 0), (0, 4 * main)), constant_values=1)
    cells = ops.concatenate([cells[..., :5], cells[..., 5:] * counted[..., None]], axis=-1)
    return network.loss((cells, allowed), [logits, ops.concatenate([large, small], axis=2)], _BOX_WEIGHT)
