"""Transfer learning by gradient descent: a softmax on a backbone's averaged last maps, frozen or fine-tuned."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core.config import Config
from beltguard.core.contract import Fitted, Training
from beltguard.core.dataset import Dataset
from beltguard.core.progress import track
from beltguard.core.splits import hold_out
from beltguard.nets import loop
from beltguard.nets.backend import keras, layers, ops, seed_everything, tf
from beltguard.nets.export import keras_bytes, to_onnx
from beltguard.vision import augment, backbones
from beltguard.vision.classifier import familiar, head
from beltguard.vision.classifier.features import Extractor, Pictures, Pooling, matrix
from beltguard.vision.classifier.labels import class_numbers, training_classes
from beltguard.vision.classifier.probe import UNCALIBRATED, Probe, frozen_graph
from beltguard.vision.classifier.run import Classifier
from beltguard.vision.classifier.settings import DescentSettings
from beltguard.vision.images import resize

View = Callable[[np.ndarray, tuple[int, int], np.random.Generator], np.ndarray]
"""(rgb, size, rng) A random view of a picture."""

HELD_BACK = 0.15
KEPT_MB = 1000
"""The most memory for pictures, and again for the features of their views."""
_DROP_AT = 65 / 80


def fit(
    data: Dataset,
    pictures: Pictures,
    config: Config,
    training: Training,
    view: View | None = augment.view,
    epochs: int = 80,
) -> Fitted:
    """Train as `config.method`, a `DescentSettings`, says. Held-back groups pick the epoch and then calibrate.

    With no `view`, it trains on the plain pictures.
    """
    settings = config.method
    assert isinstance(settings, DescentSettings)
    classes = training_classes(data, config.data.path)
    labels = class_numbers(data.samples["label"], classes)
    held = hold_out(data.groups, HELD_BACK, config.seed, labels)
    if not len(set(labels[held])) == len(set(labels[~held])) == len(classes):
        held[:] = False
    costs_once = view is None and settings.mode == "frozen"
    count = settings.pictures_within(math.inf if costs_once else training.seconds_left) or len(data)
    if count < len(data):
        training.resolved["method.epoch_pictures"] = count
    # With short epochs, checking on every held-back picture would cost more than the training.
    learning, checking = np.flatnonzero(~held), _some(np.flatnonzero(held), labels, max(32, count))

    seed_everything(config.seed)
    kind = _Frozen if settings.mode == "frozen" else _Tuned
    learner = kind(data, _Resized(data, pictures, settings.size), len(classes), view, settings, config)
    recipe = loop.Recipe(
        batches=lambda rng: _batches(learner, learning, labels, count, rng),
        steps=math.ceil(min(count, len(learning)) / settings.batch_size),
        loss=lambda targets, logits: -ops.mean(ops.sum(targets * ops.log_softmax(logits), axis=-1)),
        optimizer=_optimizer(settings),
        epochs=epochs,
        schedule=step_decay,
        validate=(lambda: _measured(learner.logits(checking), labels[checking])) if held.any() else None,
    )
    history = loop.fit(learner.network, recipe, config, training)

    extractor = Extractor(learner.graph(), learner.probe.pooling)
    linear = head.Head(*(weight.astype(float) for weight in learner.softmax.get_weights()))
    rows = np.concatenate([checking, _some(learning, labels, min(max(32, count), familiar.MAX_REFERENCES))])
    features = extractor.of_data(data.take(rows), lambda samples: learner.rgb(samples.index))
    if held.any():
        linear = linear.then(head.calibration(linear(matrix(features[: len(checking)], "whole")), labels[checking]))
    known = familiar.learn(np.array([one.gist for one in features]), data.groups[rows])
    fitted = Classifier(classes, extractor, linear, known, "" if held.any() else UNCALIBRATED).fitted()
    return replace(fitted, history=history, files=fitted.files | learner.files())


def step_decay(epoch: float, epochs: int) -> float:
    return 1.0 if epoch < math.ceil(_DROP_AT * epochs) else 0.1


class _Resized:
    """Pictures at the network's size, by sample. `KEPT_MB` of them stay for all folds, and the rest are read again."""

    def __init__(self, data: Dataset, pictures: Pictures, side: int) -> None:
        self._samples, self._pictures, self._side = data.samples, pictures, side
        self._kept = data.cache.setdefault(("resized", side), {})
        room = max(0, KEPT_MB * 2**20 // (3 * side**2) - len(self._kept))
        # A video's frames come first, being slow to find again.
        new = data.samples[~data.samples.index.isin(self._kept)].sort_values("time_s", key=pd.isna, kind="stable")
        if len(new := new.head(room)):
            self._kept.update(zip(new.index, track(self._read(new), "Resizing pictures", len(new)), strict=True))

    def __call__(self, ids: Sequence[int]) -> Iterator[np.ndarray]:
        others = self._read(self._samples.loc[[at for at in ids if at not in self._kept]])
        return (self._kept[at] if at in self._kept else next(others) for at in ids)

    def _read(self, samples: pd.DataFrame) -> Iterator[np.ndarray]:
        for rgb in self._pictures(samples):
            yield resize(rgb, self._side, self._side).copy()


class _Learner(ABC):
    """A network, and its inputs for the samples at given positions."""

    network: keras.Model

    def __init__(
        self,
        data: Dataset,
        small: _Resized,
        classes: int,
        view: View | None,
        settings: DescentSettings,
        config: Config,
    ) -> None:
        self.data, self.small, self.view, self.settings, self.config = data, small, view, settings, config
        self.ids = data.samples.index.to_numpy()
        last = backbones.BACKBONES[settings.backbone].stages[-1:]
        self.probe = Probe(settings.backbone, last, Pooling((settings.size, settings.size)))
        self.softmax = layers.Dense(classes, kernel_initializer="zeros", name="logits")
        self.network = self.build()
        self._forward = tf.function(lambda batch: self.network(batch), reduce_retracing=True, autograph=False)

    @abstractmethod
    def build(self) -> keras.Model: ...

    @abstractmethod
    def inputs(self, ids: np.ndarray, draw: int | None) -> np.ndarray: ...

    @abstractmethod
    def graph(self) -> bytes:
        """The backbone as it now is."""

    def files(self) -> dict[str, bytes]:
        return {}

    def rgb(self, ids: Any, draw: int | None = None) -> Iterator[np.ndarray]:
        """Plain pictures, or the random views numbered `draw`, which are the same in every fold."""
        for at, small in zip(ids, self.small(ids), strict=True):
            if draw is None or self.view is None:
                yield small
            else:
                yield self.view(small, self.probe.pooling.size, np.random.default_rng([draw, at]))

    def logits(self, rows: np.ndarray) -> np.ndarray:
        batches = np.array_split(self.ids[rows], math.ceil(len(rows) / self.settings.batch_size))
        return np.concatenate([self._forward(self.inputs(ids, None)) for ids in batches])


class _Frozen(_Learner):
    """The backbone runs on ONNX Runtime, once for each view however many folds use it."""

    def build(self) -> keras.Model:
        self.extractor = Extractor(self.graph(), self.probe.pooling)
        self.shelf = self.data.cache.setdefault((self.probe, self.view), {})
        features = keras.Input(self.inputs(self.ids[:1], None).shape[1:])
        return keras.Model(features, self.softmax(features))

    def inputs(self, ids: np.ndarray, draw: int | None) -> np.ndarray:
        fresh: dict[tuple[int, int | None], np.ndarray] = {}
        if new := [at for at in ids if (at, draw) not in self.shelf]:
            features = matrix(list(self.extractor(self.rgb(new, draw))), "whole").astype(np.float32)
            fresh = {(at, draw): row for at, row in zip(new, features, strict=True)}
            if len(self.shelf) * features[0].nbytes < KEPT_MB * 2**20:
                self.shelf.update(fresh)
        return np.array([fresh[at, draw] if at in new else self.shelf[at, draw] for at in ids])

    def graph(self) -> bytes:
        return frozen_graph(self.data, self.probe, self.config.train.weights_dir)


class _Tuned(_Learner):
    def build(self) -> keras.Model:
        self.backbone = backbones.network(self.probe.backbone, self.probe.stages, self.config.train.weights_dir)
        pooled = layers.GlobalAveragePooling2D()(self.backbone.outputs[0])
        return keras.Model(self.backbone.input, self.softmax(pooled))

    def inputs(self, ids: np.ndarray, draw: int | None) -> np.ndarray:
        return np.array(list(self.rgb(ids, draw)))

    def graph(self) -> bytes:
        return to_onnx(self.backbone, [self.inputs(self.ids[:2], None)])

    def files(self) -> dict[str, bytes]:
        return {"network.keras": keras_bytes(self.network)}


def _batches(
    learner: _Learner, rows: np.ndarray, labels: np.ndarray, count: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """One epoch. The order goes by sample, not by position, so that folds draw mostly the same views."""
    draw, ids = int(rng.integers(2**31)), learner.ids[rows]
    order = rng.random(ids.max() + 1)[ids].argsort()[:count]
    targets = np.eye(labels.max() + 1)[labels[rows]] * head.balancing_weights(labels[rows])[:, None]
    for batch in np.array_split(order, math.ceil(len(order) / learner.settings.batch_size)):
        yield learner.inputs(ids[batch], draw if learner.view else None), targets[batch].astype(np.float32)


def _some(rows: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """About `count` of the rows, evenly spaced within each class."""
    step = max(1, len(rows) // count)
    return np.concatenate([rows[labels[rows] == label][::step] for label in range(labels.max() + 1)])


def _measured(logits: np.ndarray, labels: np.ndarray) -> dict[str, float]:
    weights, chances = head.balancing_weights(labels), head.softmax(logits)[np.arange(len(labels)), labels]
    return {
        "loss": float(np.mean(-weights * np.log(chances + 1e-12))),
        "balanced_accuracy": float(np.mean(weights * (logits.argmax(axis=1) == labels))),
    }


def _optimizer(settings: DescentSettings) -> keras.optimizers.Optimizer:
    if settings.optimizer == "adam":
        return keras.optimizers.Adam(settings.learning_rate)
    return keras.optimizers.SGD(settings.learning_rate, momentum=0.9)
