"""Training the LSTM by its censored likelihood.

With outputs o, exposures E and observed counts N, every term is Poisson: the loss is Σ E·exp(o) − N·o. For a piece of
the wait, E is the time spent in it and N is 1 if the repair came then. For a count, E is 1 if there was a repair.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from beltguard.core.config import Config
from beltguard.core.contract import Fitted, Training
from beltguard.core.runtime import check_export
from beltguard.nets import loop
from beltguard.nets.backend import keras, layers, ops, seed_everything
from beltguard.nets.export import keras_bytes
from beltguard.repairs.columns import COUNTS
from beltguard.repairs.curves import cut_points, exposures, piece_of
from beltguard.repairs.members import History
from beltguard.repairs.members.graphs import graph_bytes, node
from beltguard.repairs.members.lstm import PIECES, padded

UNITS, FACTORS, OUTPUTS = 16, 3 + len(COUNTS), PIECES + len(COUNTS)
ROWS, WINDOW = 8, 48
"""A batch has so many rows of so many spells. Short histories share a row, and a longer one is learnt in windows."""
EPOCHS, MIN_STEPS, MAX_STEPS = 25, 6, 100
LEARNING_RATE = 0.01
PRIORS = {"lstm": 20.0, "from_state": 10.0, "from_inputs": 20.0}
"""The precisions of Gaussian priors on the weights. They hold a small log to a simple model, and fade as it grows."""


class _RestartingCell(layers.LSTMCell):
    """Its last input is 0 where a new history starts, which clears the state."""

    def build(self, input_shape: Any) -> None:
        super().build((*input_shape[:-1], input_shape[-1] - 1))

    def call(self, inputs: Any, states: Any, training: bool = False) -> Any:
        return super().call(inputs[:, :-1], [state * inputs[:, -1:] for state in states], training)


def _network(width: int, packed: bool) -> keras.Model:
    """The LSTM's state and the spell's own inputs give a few factors, which shape all the outputs."""
    inputs = keras.Input((None, width + packed))
    reader = layers.RNN(_RestartingCell(UNITS), return_sequences=True) if packed else None
    state = (reader or layers.LSTM(UNITS, return_sequences=True, use_cudnn=False))(inputs)
    joined = layers.Concatenate()([state, inputs[:, :, :-1] if packed else inputs])
    return keras.Model(inputs, layers.Dense(OUTPUTS)(layers.Dense(FACTORS, use_bias=False)(joined)))


class _Trainer:
    """One traced network for all fits of an input width: tracing takes longer than training."""

    def __init__(self, width: int) -> None:
        self.network, self.plain = _network(width, packed=True), _network(width, packed=False)
        self.network.layers[-1].kernel.trainable = False
        optimizer = keras.optimizers.Adam(LEARNING_RATE, global_clipnorm=1.0)
        self.recipe = loop.Recipe(lambda rng: (), 1, self._loss, optimizer, EPOCHS, xla=True)
        self.step = loop.step_function(self.network, self.recipe)

    def _loss(self, targets: Any, outputs: Any) -> Any:
        exposure, observed, prior_weight = targets
        kernel, recurrent, _, factors = self.network.weights[:4]
        squares = {
            "lstm": ops.sum(kernel**2) + ops.sum(recurrent**2),
            "from_state": ops.sum(factors[:UNITS] ** 2),
            "from_inputs": ops.sum(factors[UNITS:] ** 2),
        }
        prior = sum(PRIORS[name] * total for name, total in squares.items()) / 2
        return ops.sum(exposure * ops.exp(ops.minimum(outputs, 20)) - observed * outputs) + prior_weight * prior

    def reset(self, weights: list[np.ndarray]) -> None:
        self.network.set_weights(weights)
        for variable in self.recipe.optimizer.variables:
            variable.assign(np.zeros(variable.shape, variable.dtype))


_trainer = lru_cache(maxsize=4)(_Trainer)


def fit(history: History, config: Config, training: Training) -> Fitted:
    spells, x, rng = history.spells, padded(history.x), np.random.default_rng(config.seed)
    events = int(spells.event.sum())
    edges = cut_points(history.lengths[spells.event], history.lengths.max(), int(np.clip(events // 15, 3, PIECES)))
    exposure, observed = _targets(history, edges)
    # The network learns log ratios to these overall rates, so the clock's unit does not matter.
    overall = (observed.sum(axis=0) + 0.1) / np.where(exposure.any(axis=0), exposure.sum(axis=0), 1)
    places, continues = _pack(spells.firsts, len(x), rng)
    real = (places >= 0)[..., None]
    inputs = np.concatenate([x[places], continues[..., None]], axis=-1, dtype=np.float32)
    # A count is weighed by its spread, or a log of large counts would drown the waits.
    weights = np.ones(OUTPUTS)
    weights[PIECES:] = 1 / np.maximum(observed[spells.event, PIECES:].var(axis=0) / overall[PIECES:], 1)
    scale = weights * len(places) / ROWS / events
    targets = [(part[places] * real * scale).astype(np.float32) for part in (exposure * overall, observed)]
    steps = int(np.clip(-(-len(places) // ROWS), MIN_STEPS, MAX_STEPS))

    def batches(rng: np.random.Generator) -> Iterator[tuple[Any, Any]]:
        for rows in np.resize(rng.permutation(len(places)), (steps, ROWS)):
            yield inputs[rows], (targets[0][rows], targets[1][rows], np.array(1 / events, np.float32))

    seed_everything(config.seed)
    trainer = _trainer(x.shape[1])
    trainer.reset(_first_weights(x.shape[1], len(edges) - 1, rng))
    curves = loop.fit(
        trainer.network, replace(trainer.recipe, batches=batches, steps=steps), config, training, trainer.step
    )

    learnt = trainer.network.get_weights()
    learnt[-1] = learnt[-1] + np.log(overall, dtype=np.float32)
    trainer.network.set_weights(learnt)
    trainer.plain.set_weights(learnt)
    graph = _to_onnx(*learnt)
    longest = np.argmax(spells.lasts - spells.firsts)
    example = x[spells.firsts[longest] : spells.lasts[longest] + 1][:8]
    trained = trainer.network(np.column_stack([example, np.ones(len(example), np.float32)])[None]).numpy()
    check_export(graph, [example[:, None]], [trained.swapaxes(0, 1)])
    files = {"network.onnx": graph}
    if training.checkpoint:  # the fits of folds and back-tests are never saved
        files["network.keras"] = keras_bytes(trainer.plain)
    return Fitted({"counts": list(spells.counts)}, {"edges": edges}, files, curves)


def _targets(history: History, edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    spells = history.spells
    exposure, observed = np.zeros((2, len(spells), OUTPUTS))
    exposure[:, : len(edges) - 1] = exposures(edges, history.lengths)
    observed[np.arange(len(spells)), piece_of(edges, history.lengths)] = spells.event
    for name, counts in spells.counts.items():
        at = PIECES + COUNTS.index(name)
        exposure[:, at], observed[:, at] = spells.event, np.nan_to_num(counts)
    return exposure, observed


def _pack(firsts: np.ndarray, total: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Rows of spell positions (−1 where empty) holding whole histories, and where a row carries its state on."""
    lengths = np.diff(firsts, append=total)
    starts, cursor = np.empty(len(firsts), int), 0
    for segment in rng.permutation(len(firsts)).tolist():
        if cursor % WINDOW + lengths[segment] > WINDOW:
            cursor += -cursor % WINDOW
        starts[segment], cursor = cursor, cursor + int(lengths[segment])
    places = np.full(cursor + -cursor % WINDOW, -1)
    places[np.arange(total) + np.repeat(starts - firsts, lengths)] = np.arange(total)
    return places.reshape(-1, WINDOW), ~np.isin(places, firsts).reshape(-1, WINDOW)


def _first_weights(width: int, pieces: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The factors are fixed as the level, tilt and bend of the log hazard, and one for each count."""
    place = np.linspace(-1, 1, pieces)
    shapes = np.zeros((FACTORS, OUTPUTS))
    shapes[:3, :pieces] = np.ones(pieces), place, place**2 - np.mean(place**2)
    shapes[3:, PIECES:] = np.eye(len(COUNTS))
    kernels = [rng.normal(0, 0.7 / np.sqrt(rows), (rows, 4 * UNITS)) for rows in (width, UNITS)]
    bias = np.repeat([0.0, 1.0, 0.0, 0.0], UNITS)
    weights = [*kernels, bias, np.zeros((UNITS + width, FACTORS)), shapes, np.zeros(OUTPUTS)]
    return [weight.astype(np.float32) for weight in weights]


def _to_onnx(*weights: np.ndarray) -> bytes:
    """A graph from (spells, segments, inputs) to (spells, segments, outputs)."""
    kernel, recurrent, bias, factors, shapes, offsets = weights
    gates = np.arange(4 * UNITS).reshape(4, UNITS)[[0, 3, 1, 2]].ravel()  # Keras has i, f, c, o; ONNX has i, o, f, c
    constants = {
        "kernel": kernel.T[None, gates],
        "recurrent": recurrent.T[None, gates],
        "bias": np.pad(bias[gates], (0, 4 * UNITS))[None],
        "direction": np.array([1], np.int64),
        "head": factors @ shapes,
        "offsets": offsets,
    }
    nodes = [
        node("LSTM", ["x", "kernel", "recurrent", "bias"], ["states"], hidden_size=UNITS),
        node("Squeeze", ["states", "direction"], ["state"]),
        node("Concat", ["state", "x"], ["joined"], axis=-1),
        node("MatMul", ["joined", "head"], ["ratios"]),
        node("Add", ["ratios", "offsets"], ["y"]),
    ]
    return graph_bytes(nodes, [None, None, len(kernel)], constants)
