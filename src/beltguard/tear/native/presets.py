"""What differs between the presets in training: the network, and where its batches come from."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np

from beltguard.core.contract import Training
from beltguard.core.files import replacing
from beltguard.core.progress import bar
from beltguard.core.runtime import Graph, map_ahead
from beltguard.nets.backend import keras, layers
from beltguard.tear.boxes import Boxes
from beltguard.tear.native import features, network, sparing
from beltguard.tear.native.config import NativeConfig
from beltguard.tear.native.layout import Layout
from beltguard.tear.native.views import Views
from beltguard.vision import augment, backbones

BATCH = 16
_CACHE_BYTES = 2e9
_CACHE_TIME_SHARE = 0.45
_MOST_VIEWS = 6000
_FIRST_VIEWS = 48
"""The whitening is fitted on these, so no time budget caches fewer."""

View = tuple[tuple[np.ndarray, ...], Boxes, int]
"""The network's inputs, the boxes, and whether the view is of held-back scenes."""


@dataclass(frozen=True)
class Setup:
    network: Any
    loss: Callable[[Any, Any], Any]
    exported: Any
    """The network that is saved: on the same weights, from inputs to class logits and boxes."""
    draw: Callable[[np.random.Generator], View]
    learning_rate: float
    most_views: int
    """Training on more views than this, repeats included, gains nothing."""
    seconds_a_frame: float
    files: dict[str, bytes] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class _Packed:
    """A feature map in a byte a value."""

    levels: np.ndarray
    step: np.float32

    @classmethod
    def of(cls, values: np.ndarray) -> "_Packed":
        step = np.float32(max(np.abs(values).max(), 1e-6) / 127)
        return cls(np.rint(values / step).astype(np.int8), step)


def accurate(views: Views, layout: Layout, classes: int, config: NativeConfig, training: Training) -> Setup:
    """Heads on cached features of a frozen DINOv2."""
    earlier = training.earlier
    if earlier:  # its heads know only these features
        files = {name: earlier.files[name] for name in ("main.onnx", "fine.onnx", "whitening.onnx")}
    else:
        files = features.graphs(config.train.weights_dir)
    frozen = features.Backbones(files, layout, threads=1)

    def look(number: int) -> tuple[np.ndarray, np.ndarray, Boxes, int]:
        rgb, boxes, part = views.draw(np.random.default_rng([config.seed, 1, number]))
        return *frozen(rgb), boxes, part

    count, deadline = _plan_cache(len(views.boxes), layout, config, training)
    cached: list[tuple[tuple[_Packed, _Packed], Boxes, int]] = []
    started = time.monotonic()
    with closing(map_ahead(look, range(count))) as looks, bar("Computing features", count) as update:  # type: ignore[type-var]
        first = list(islice(looks, _FIRST_VIEWS))
        if not earlier:
            files["whitening.onnx"] = features.whitening(
                np.concatenate([row for tokens, *_ in first for row in tokens])
            )
        whiten = Graph(files["whitening.onnx"], threads=1)
        for tokens, fine, boxes, part in chain(first, looks):
            cached.append(((_Packed.of(whiten(tokens)[0]), _Packed.of(fine)), boxes, part))
            seconds_each = (time.monotonic() - started) / len(cached)
            update(len(cached), np.clip((deadline - started) / seconds_each, len(cached), count))
            if len(cached) >= _FIRST_VIEWS and time.monotonic() > deadline:
                break
    training.resolved["method.views"] = len(cached)
    if training.checkpoint:
        with replacing(training.checkpoint / "views.txt") as draft:
            draft.write_text(str(len(cached)))

    def draw(rng: np.random.Generator) -> View:
        maps, boxes, part = cached[rng.integers(len(cached))]
        levels, boxes = _turned([one.levels for one in maps], boxes, rng)
        return tuple(np.multiply(own, one.step, order="C") for own, one in zip(levels, maps, strict=True)), boxes, part

    main, fine = (
        keras.Input(one.levels.shape, name=name) for name, one in zip(("main", "fine"), cached[0][0], strict=True)
    )
    is_sparing = earlier is None or earlier.facts.get("sparing", False)
    if is_sparing:
        trained, exported = sparing.networks(main, fine, classes, config.method.head_count)
    else:
        trained = exported = keras.Model(
            [main, fine], network.heads(main, fine, classes, config.method.head_count, 0.2)
        )
    loss = partial(sparing.loss, layout.columns, layout.rows) if is_sparing else network.loss
    return Setup(
        trained, loss, exported, draw, 4e-3, 16 * len(cached), 2 * seconds_each, files, {"sparing": is_sparing}
    )


def fast(views: Views, layout: Layout, classes: int, config: NativeConfig, training: Training) -> Setup:
    """A head on a MobileNetV4, tuned from stride 8 down. The layers above would cost half of the time."""
    backbone = backbones.network("mobilenetv4", ["stride8", "stride16", "stride32"], config.train.weights_dir)
    for layer in backbone.layers:
        layer.trainable = layer.name.startswith(("blocks.2", "blocks.3"))
    rgb = keras.Input((*layout.size[::-1], 3), dtype="uint8", name="rgb")
    fine, middle, top = backbone(rgb)
    main = layers.Concatenate()([middle, layers.UpSampling2D()(top)])
    whole = keras.Model(rgb, network.heads(main, fine, classes, config.method.head_count, dropout=0))

    def draw(rng: np.random.Generator) -> View:
        picture, boxes, part = views.draw(rng)
        return (picture,), boxes, part

    return Setup(whole, network.loss, whole, draw, 2e-3, max(20_000, 200 * len(views.boxes)), 0.02)


def batches(setup: Setup, layout: Layout, steps: int, rng: np.random.Generator) -> Iterator[tuple[Any, Any]]:
    """One epoch, made in another thread. The first head is kept from the held-back scenes."""
    later = np.arange(setup.network.outputs[0].shape[1]) > 0

    def batch(own: np.random.Generator) -> tuple[Any, Any]:
        inputs, boxes, held = zip(*(setup.draw(own) for _ in range(BATCH)), strict=True)
        stacked = tuple(np.stack(parts) for parts in zip(*inputs, strict=True))
        allowed = (later | ~np.array(held, bool)[:, None]).astype(np.float32)
        return stacked if len(stacked) > 1 else stacked[0], (np.stack([layout.targets(one) for one in boxes]), allowed)

    return map_ahead(batch, rng.spawn(steps), workers=1)


def _plan_cache(pictures: int, layout: Layout, config: NativeConfig, training: Training) -> tuple[int, float]:
    """The most views to cache, and when to stop. A resumed run keeps its number."""
    if config.method.views:
        return config.method.views, math.inf
    if training.checkpoint and (saved := training.checkpoint / "views.txt").is_file():
        return int(saved.read_text()), math.inf
    fit_in_memory = int(_CACHE_BYTES / (layout.columns * layout.rows * (features.COMPONENTS + 4 * features.FINE_DEPTH)))
    count = min(
        fit_in_memory,
        _MOST_VIEWS,
        max(600, 20 * pictures),
        max(_FIRST_VIEWS, pictures * (config.train.epochs or 10**6)),
    )
    return count, time.monotonic() + _CACHE_TIME_SHARE * training.seconds_left


def _turned(maps: list[np.ndarray], boxes: Boxes, rng: np.random.Generator) -> tuple[list[np.ndarray], Boxes]:
    """A cached view with its feature maps flipped or transposed, which gives eight for the price of one."""
    signs = rng.choice((-1, 1), 2)
    maps, linear = [one[:: signs[1], :: signs[0]] for one in maps], np.diag(signs)
    if maps[0].shape[0] == maps[0].shape[1] and rng.random() < 0.5:
        maps, linear = [one.transpose(1, 0, 2) for one in maps], linear[::-1]
    matrix = np.column_stack([linear, 0.5 - linear.sum(axis=1) / 2])
    return maps, Boxes(augment.moved(boxes.xyxy, matrix), boxes.labels, boxes.scores)
