"""Training the native detector."""

import math
from dataclasses import asdict, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core.alarms import frames_needed
from beltguard.core.contract import Fitted, Training
from beltguard.core.errors import UsageError
from beltguard.core.names import fold
from beltguard.nets import export, loop
from beltguard.nets.backend import keras, seed_everything
from beltguard.tear import fitting
from beltguard.tear.data import TearData
from beltguard.tear.native import presets
from beltguard.tear.native.album import choose_scale, choose_size, views_of
from beltguard.tear.native.config import PRESETS, NativeConfig
from beltguard.tear.native.network import CLASS_LAYERS
from beltguard.tear.native.predictor import NativeDetector, frame_windows
from beltguard.tear.native.teaching import taught

EPOCH_VIEWS = 128, 512
"""An epoch has as many views as there are pictures, within these bounds."""
_EXPORT_S = 10
_LEAST_HELD = 40


def fit(data: TearData, config: NativeConfig, training: Training) -> Fitted:
    """The first head sets the thresholds, on scenes that it never saw. Any other heads learn from all scenes."""
    preset = config.method.preset
    if training.earlier and training.earlier.facts["preset"] != preset:
        earlier = training.earlier.facts["preset"]
        raise UsageError(
            f"train.from holds a model of preset {earlier}. Set method.preset to that, or use it as method.teacher."
        )
    if training.earlier and (heads := training.earlier.facts["heads"]) != config.method.head_count:
        raise UsageError(f"train.from holds a model with another number of heads. Set method.heads to {heads}.")
    healthy = fitting.healthy_frames(config)
    kept, held = fitting.hold_back(data, config)
    parts = [kept.samples.assign(held=False)]
    if config.method.head_count > 1:
        parts.append(held.samples.assign(held=True))
    if config.method.teacher:
        parts.append(taught(data, config).assign(held=False))
    samples = pd.concat(parts, ignore_index=True)

    size = training.resolved["method.size"] = choose_size(config, training.earlier)
    scale = choose_scale(samples, size, config)
    facts = {
        "preset": preset,
        "size": size,
        "heads": config.method.head_count,
        "layout": asdict(scale.layout),
        "min_side": scale.min_side,
        "tile": scale.tile,
        "trained_on_tiles": scale.zoom > 1,
    }
    held, healthy, windows_to_check = _to_check(held, healthy, facts, config)
    views = views_of(samples, samples["held"].to_numpy(bool), scale, config)
    seed_everything(config.seed)
    prepare = presets.accurate if preset == "accurate" else presets.fast
    setup = prepare(views, scale.layout, len(data.classes), config, training)
    if training.earlier:
        _continue_from(setup.network, training.earlier, data.classes)

    steps = int(np.clip(len(samples), *EPOCH_VIEWS)) // presets.BATCH
    recipe = loop.Recipe(
        batches=partial(presets.batches, setup, scale.layout, steps),
        steps=steps,
        loss=setup.loss,
        optimizer=keras.optimizers.AdamW(setup.learning_rate / (3 if training.earlier else 1), weight_decay=0.05),
        epochs=math.ceil(setup.most_views / (steps * presets.BATCH)),
        reserve_s=min(_EXPORT_S + windows_to_check * setup.seconds_a_frame, training.seconds_left / 2),
    )
    history = loop.fit(setup.network, recipe, config, training)

    inputs = setup.draw(np.random.default_rng(config.seed))[0]
    example = [part[None].astype(given.dtype) for part, given in zip(inputs, setup.network.inputs, strict=True)]
    networks = {
        "network.onnx": export.to_onnx(setup.exported, example),
        "network.keras": export.keras_bytes(setup.exported),
    }
    fitted = Fitted(facts | setup.facts, export.weight_arrays(setup.network), setup.files | networks, history)
    return fitting.calibrated(fitted, _first_head, data, held, healthy, config, on_healthy=NativeDetector)


def _to_check(
    held: TearData, healthy: pd.DataFrame | None, facts: dict[str, Any], config: NativeConfig
) -> tuple[TearData, pd.DataFrame | None, int]:
    """The held-back pictures and healthy frames that there is time to set thresholds on, and their windows in all."""
    windows, most = partial(frame_windows, facts, config), PRESETS[config.method.preset].healthy_windows
    held = held.take(np.array(fitting.affordable(held.samples, windows, most // 4, _LEAST_HELD), int))
    count = fitting.window_count(held.samples, windows)
    if healthy is not None:
        healthy = healthy.iloc[fitting.affordable(healthy, windows, most, frames_needed(config.false_alarm_rate))]
        count += fitting.window_count(healthy, windows)
    return held, healthy, count


def _first_head(fitted: Fitted, config: NativeConfig) -> NativeDetector:
    return NativeDetector(replace(fitted, facts=fitted.facts | {"only_head": 0}), config)


def _continue_from(network: Any, earlier: Fitted, classes: list[str]) -> None:
    """Take over an earlier model's weights. Classes match by name, and new ones start afresh."""
    known = {fold(name): at for at, name in enumerate(earlier.facts["classes"])}
    for variable, stored in zip(network.weights, export.stored_weights(earlier.arrays), strict=True):
        if f"_{CLASS_LAYERS}/" in variable.path:
            fresh = variable.numpy()
            columns = [
                stored[..., known[fold(name)]] if fold(name) in known else fresh[..., at]
                for at, name in enumerate(classes)
            ]
            stored = np.stack(columns, axis=-1)
        variable.assign(stored)
