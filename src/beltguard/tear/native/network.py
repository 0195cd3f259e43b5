"""The detector's head and loss, in Keras."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from beltguard.nets.backend import keras, layers, ops
from beltguard.tear.native.layout import centres

WIDTH, FINE_WIDTH, EMBEDDING = 48, 24, 8
CLASS_LAYERS = "classes"
"""The layers whose last axis is the class have names that end in this."""

_PRIOR_LOGIT = -4.5


def heads(main: Any, fine: Any, classes: int, count: int, dropout: float) -> list[Any]:
    """Class logits (batch, head, cell, class) and boxes (batch, head, cell, 4) of `count` heads on two feature maps."""
    each = [_head(main, fine, classes, dropout, f"head{number}") for number in range(count)]
    return [ops.stack(list(outputs), axis=1) for outputs in zip(*each, strict=True)]


def _head(main: Any, fine: Any, classes: int, dropout: float, name: str) -> tuple[Any, Any]:
    """A pyramid of two levels. The main level measures a box by `Extent`, and then corrects it."""
    _, rows, columns, _ = main.shape
    patches = _unit(layers.SpatialDropout2D(dropout)(main) if dropout else main, f"{name}_patches", size=1)
    context, cues = context_and_cues(patches, name)
    extent, shape = Extent()(cues)
    mixed = _unit(layers.Concatenate()([context, shape]), f"{name}_mixed", size=1)
    large = Corrected(columns, rows)([output(mixed, f"{name}_main_boxes", 4), extent])
    logits, small = levels(context, mixed, fine, classes, name)
    return logits, layers.Concatenate(1)([large, small])


def context_and_cues(patches: Any, name: str) -> tuple[Any, Any]:
    """The main level's features, and what `queries_and_keys` takes."""
    context = _unit(_unit(patches, f"{name}_near"), f"{name}_far")
    return context, layers.Conv2D(EMBEDDING + 3, 1, name=f"{name}_cues")(layers.Concatenate()([context, patches]))


def levels(context: Any, main: Any, fine: Any, classes: int, name: str) -> tuple[Any, Any]:
    """The class logits of both levels, and the boxes of the fine one, which regresses them."""
    _, rows, columns, _ = fine.shape
    above = layers.UpSampling2D()(_unit(context, f"{name}_down", FINE_WIDTH, 1))
    detail = _unit(layers.Add()([_unit(fine, f"{name}_across", FINE_WIDTH, 1), above]), f"{name}_detail", FINE_WIDTH)
    small = Corrected(columns, rows)([output(detail, f"{name}_fine_boxes", 4)])
    logits = [
        output(x, f"{name}_{part}_{CLASS_LAYERS}", classes, _PRIOR_LOGIT)
        for x, part in ((main, "main"), (detail, "fine"))
    ]
    return layers.Concatenate(1)(logits), small


def normed(x: Any, name: str) -> Any:
    return layers.ReLU()(layers.BatchNormalization(momentum=0.9, name=f"{name}_norm")(x))


def _unit(x: Any, name: str, width: int = WIDTH, size: int = 3) -> Any:
    return normed(layers.Conv2D(width, size, padding="same", use_bias=False, name=name)(x), name)


def output(x: Any, name: str, width: int, bias: float = 0.0) -> Any:
    start = {
        "kernel_initializer": keras.initializers.RandomNormal(stddev=0.01),
        "bias_initializer": keras.initializers.Constant(bias),
    }
    return layers.Dense(width, name=name, **start)(layers.Reshape((-1, x.shape[-1]))(x))


def queries_and_keys(cues: Any, columns: int, rows: int) -> tuple[Any, Any]:
    """Vectors whose products say which cells belong together, however far apart. `cues` is (..., cell, cue).

    Each cell has an embedding e, a strength s, a reach λ along each axis, and its position p. Cell i weighs cell j by

        a_ij = softmax_j(s_j − |e_i − e_j|² − Σ_axes λ_i (p_i − p_j)²)

    The squares are multiplied out, without the terms in i alone, so that one product gives every pair. Convolutions
    would have to learn this geometry from the boxes, and a few dozen scenes are too few.
    """
    e, s, reach = 0.7 * cues[..., :EMBEDDING], 2 * cues[..., EMBEDDING : EMBEDDING + 1], cues[..., EMBEDDING + 1 :]
    lam = ops.exp(ops.minimum(reach + 2.5, 7.0))
    p = ops.zeros_like(lam) + (centres(columns, rows) - 0.5)
    queries = ops.concatenate([2 * e, ops.ones_like(s), 2 * lam * p, -lam], axis=-1)
    return queries, ops.concatenate([e, s - ops.sum(e * e, axis=-1, keepdims=True), p, p * p], axis=-1)


@keras.saving.register_keras_serializable("beltguard")
class Extent(layers.Layer):
    """The box of the cells that belong with each cell.

    It has the centre μ = Σ a_ij p_j and the sides √(12 Σ a_ij (p_j − μ)²), those of an even rectangle with that spread.
    """

    def call(self, cues: Any) -> tuple[Any, Any]:
        _, rows, columns, depth = cues.shape
        queries, keys = queries_and_keys(ops.reshape(cues, (-1, rows * columns, depth)), columns, rows)
        p = centres(columns, rows) - 0.5
        shares = ops.softmax(ops.matmul(queries, ops.transpose(keys, (0, 2, 1))))
        moments = ops.matmul(shares, np.hstack([p, p * p]))
        mu = moments[..., :2]
        least = np.array([0.5 / columns, 0.5 / rows], "float32")
        sides = ops.sqrt(12 * ops.relu(moments[..., 2:] - mu * mu) + least**2)
        shape = ops.concatenate([3 * (mu - p) / sides, ops.log(sides) + 1.3], axis=-1)
        return ops.concatenate([mu + 0.5, sides], axis=-1), ops.reshape(shape, (-1, rows, columns, 4))

    def compute_output_shape(self, shape: Any) -> Any:
        return (shape[0], shape[1] * shape[2], 4), (*shape[:3], 4)


class OnGrid(layers.Layer):
    """A layer that takes the cells of a grid in one row."""

    def __init__(self, columns: int, rows: int, **options: Any) -> None:
        super().__init__(**options)
        self.columns, self.rows = columns, rows

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"columns": self.columns, "rows": self.rows}


@keras.saving.register_keras_serializable("beltguard")
class Corrected(OnGrid):
    """Corners from a shift and a change of scale, applied to given centres and sides or else to the grid's cells."""

    def call(self, inputs: Sequence[Any]) -> Any:
        step = np.array([1 / self.columns, 1 / self.rows], "float32")
        if len(inputs) > 1:
            return corrected(inputs[0], inputs[1][..., :2], inputs[1][..., 2:], step)
        return corrected(inputs[0], centres(self.columns, self.rows), 2 * step, step)

    def compute_output_shape(self, shapes: Any) -> Any:
        return shapes[0]


def corrected(change: Any, middles: Any, sides: Any, step: np.ndarray) -> Any:
    """The corners of boxes after a shift, in half cells of size `step`, and a change of scale, in logs."""
    middles = change[..., :2] * (step / 2) + middles
    halves = ops.exp(ops.clip(change[..., 2:], -5.0, 3.0) / 2) * (sides / 2)
    return ops.concatenate([middles - halves, middles + halves], axis=-1)


def loss(targets: tuple[Any, Any], outputs: Sequence[Any], box_weight: float = 1.0) -> Any:
    """Quality focal loss (Li et al., 2020) on the classes, whose target is the box's IoU, plus GIoU on the boxes.

    `targets` is `Layout.targets` for each view, and whether each head may learn from that view.
    """
    cells, allowed = targets[0][:, None], targets[1][..., None]
    logits, boxes = outputs
    truth, labels, weights = cells[..., :4], ops.cast(cells[..., 4], "int32"), cells[..., 5] * allowed
    positive = ops.cast(labels >= 0, "float32") * allowed
    count, total = ops.maximum(ops.sum(positive), 8.0), ops.maximum(ops.sum(weights), 1e-3)

    def area(low: Any, high: Any) -> Any:
        sides = ops.relu(high - low)
        return sides[..., 0] * sides[..., 1]

    # Few cells have a box, so the box loss is worked out for those alone.
    at = ops.nonzero(ops.reshape(weights, (-1,)))[0]
    found, true = (
        ops.take(ops.reshape(x, (-1, 4)), at, axis=0) for x in (boxes, ops.broadcast_to(truth, ops.shape(boxes)))
    )
    (low, high), (true_low, true_high) = (ops.split(x, 2, axis=-1) for x in (found, true))
    shared = area(ops.maximum(low, true_low), ops.minimum(high, true_high))
    union = area(low, high) + area(true_low, true_high) - shared
    hull = area(ops.minimum(low, true_low), ops.maximum(high, true_high))
    box_loss = ops.sum(ops.take(ops.reshape(weights, (-1,)), at) * (2 - shared / union - union / hull)) / total

    quality = ops.scatter(at[:, None], 0.2 + 0.8 * ops.stop_gradient(shared / union), (ops.size(weights),))
    wanted = ops.one_hot(labels, logits.shape[-1]) * ops.reshape(quality, ops.shape(weights))[..., None]
    each = ops.binary_crossentropy(wanted, logits, from_logits=True) * ops.square(ops.sigmoid(logits) - wanted)
    class_loss = ops.sum(ops.sum(each, axis=-1) * ((allowed - positive) / count + weights / total))
    return class_loss + box_weight * box_loss
