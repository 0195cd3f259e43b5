"""Training the paper's LSTM: one time step, squared error on targets scaled to 0..1, a constant learning rate."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from beltguard.core.contract import Fitted, Training
from beltguard.core.errors import DataError
from beltguard.core.runtime import Graph
from beltguard.nets import loop
from beltguard.nets.backend import keras, layers, ops, seed_everything
from beltguard.nets.export import keras_bytes, to_onnx
from beltguard.nets.schedule import constant
from beltguard.repairs.members import History
from beltguard.repairs.methods.paper import PaperConfig, PaperSettings
from beltguard.repairs.variables import MODELS, variables_of

EPOCHS = 60


def build(width: int, outputs: int, settings: PaperSettings) -> keras.Model:
    x = inputs = keras.Input((1, width))
    for depth in range(1, settings.layers + 1):
        # cuDNN's kernel cannot be exported to ONNX.
        options = {"return_sequences": depth < settings.layers, "unroll": True, "use_cudnn": False}
        x = layers.LSTM(settings.units, settings.activation, **options)(x)
    return keras.Model(inputs, layers.Dense(outputs)(x))


def train(
    network: keras.Model, x: np.ndarray, y: np.ndarray, config: PaperConfig, training: Training
) -> dict[str, Any]:
    """Each epoch is one compiled call. Rows of no weight fill the last batch, so that all have one shape."""
    size = min(config.method.batch_size, len(x))
    steps = -(-len(x) // size)
    real = (np.arange(steps * size) < len(x)).reshape(steps, size)
    weights = (real / real.sum(axis=1, keepdims=True)).astype(np.float32)

    def batches(rng: np.random.Generator) -> Iterator[tuple[Any, Any]]:
        rows = np.resize(rng.permutation(len(x)), real.shape)
        yield x[rows], (y[rows], weights)

    def loss(targets: Any, outputs: Any) -> Any:
        return ops.sum(targets[1] * ops.mean(ops.square(targets[0] - outputs), axis=-1))

    optimizer = keras.optimizers.get(config.method.optimizer)
    recipe = loop.Recipe(batches, steps, loss, optimizer, EPOCHS, constant, xla=True, stacked=True)
    return loop.fit(network, recipe, config, training)


def fit(history: History, config: PaperConfig, training: Training) -> Fitted:
    table = variables_of(history.spells)
    gaps = (table["Y1"] - table["X7"]).to_numpy()
    if (gaps > 0).sum() < 2:
        raise DataError("Too few repairs to learn from: the paper's method needs repairs that follow a known one.")
    targets = [target for target in MODELS[config.method.model] if target in table]
    x, y = history.x[table.index, None], table[targets].to_numpy()
    low, spread = y.min(axis=0), np.where(np.ptp(y, axis=0) > 0, np.ptp(y, axis=0), 1)
    seed_everything(config.seed)
    network = build(x.shape[-1], len(targets), config.method)
    curves = train(network, x, ((y - low) / spread).astype(np.float32), config, training)
    graph = to_onnx(network, [x[:256]])

    shortest = float(np.quantile(gaps[gaps > 0], 0.1))
    forecast = np.maximum(Graph(graph)(x)[0][:, 0] * spread[0] + low[0] - table["X7"].to_numpy(), shortest)
    # Half of a log-logistic's values lie within a factor 3^(1/k) of its median.
    shape = np.log(3) / max(np.median(np.abs(np.log(gaps[gaps > 0] / forecast[gaps > 0]))), 0.01)
    facts = {"targets": targets, "low": low.tolist(), "range": spread.tolist(), "shortest_gap": shortest}
    files = {"network.onnx": graph, "network.keras": keras_bytes(network)}
    return Fitted(facts | {"shape": float(shape)}, {}, files, curves)
