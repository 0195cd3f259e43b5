"""The default: statistics of a pretrained network's patch features. See `patch_model` for the mathematics."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Literal

import cv2
import numpy as np
import pandas as pd
from pydantic import Field

from beltguard.blockage.config import BlockageConfig, DetectorSettings
from beltguard.blockage.fitting import fit_alarm, normal_samples
from beltguard.blockage.holdback import spread
from beltguard.blockage.job import JOB
from beltguard.blockage.painting import jitter, paint
from beltguard.blockage.patch_model import SAMPLE, PatchModel, Whitening, sample
from beltguard.blockage.predictor import AlarmPredictor
from beltguard.blockage.threads import map_frames
from beltguard.blockage.view import View, top_mean
from beltguard.core.contract import Fitted, Method, Training
from beltguard.core.dataset import Dataset
from beltguard.core.errors import UsageError
from beltguard.core.progress import say, track
from beltguard.core.runtime import Graph
from beltguard.vision import backbones
from beltguard.vision.frames import read_samples

PAINTED_FRAMES = 192
EDGE_WEIGHT = 0.75
"""The outermost patches count for less: the network sees padding there, and only half of whatever enters the view."""
_LEAST_MARKED_VIEWS = 48
_LEAST_COVER = 0.02


@dataclass(frozen=True)
class Preset:
    backbone: str
    stages: tuple[str, ...]
    side: int
    multiple: int
    unit_length: bool
    """Whether to scale each stage's features to length 1, which a transformer's few huge tokens call for."""
    parallel: bool


PRESETS = {
    "fast": Preset("mobilenetv4", ("stride16", "stride32", "stride8"), 256, 32, False, True),
    "accurate": Preset("dinov2", ("layer9", "layer11"), 252, 14, True, False),
}


class PatchSettings(DetectorSettings):
    """Statistics of pretrained patch features."""

    preset: Literal["fast", "accurate"] = "fast"
    """`fast` uses MobileNetV4. `accurate` uses DINOv2, which finds fainter things and is about 25 times slower."""
    size: int | None = Field(None, ge=64, le=640)
    """The region is resized to about this many pixels squared, keeping its shape. Default: 256, or 252 if accurate."""


class PatchConfig(BlockageConfig):
    method: PatchSettings


class Features:
    """A view's stages on the grid of the first, side by side."""

    def __init__(self, graph: bytes, preset: Preset) -> None:
        self._graph, self._preset = Graph(graph, 1 if preset.parallel else None), preset

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        first, *others = (stage[0] for stage in self._graph(pixels[None]))
        stages = [
            first,
            *(one if one.shape[0] == len(first) else cv2.resize(one, first.shape[1::-1]) for one in others),
        ]
        if self._preset.unit_length:
            stages = [stage / np.linalg.norm(stage, axis=2, keepdims=True) for stage in stages]
        return np.concatenate(stages, axis=2)


class PatchDetector:
    def __init__(self, features: Features, model: PatchModel, view: View, preset: Preset, edge_weight: float) -> None:
        self.features, self.model, self.parallel = features, model, preset.parallel
        self._edge_weight = edge_weight
        self._outside = cache(lambda grid: ~view.region.mask(grid[::-1]))

    def __call__(self, pixels: np.ndarray) -> tuple[float, np.ndarray]:
        return self.judge(self.features(pixels))

    def judge(self, features: np.ndarray) -> tuple[float, np.ndarray]:
        heat = self.model(features)
        heat[[0, -1]] *= self._edge_weight
        heat[1:-1, [0, -1]] *= self._edge_weight
        heat[self._outside(heat.shape)] = heat.min()
        return top_mean(heat), heat


def predictor(fitted: Fitted, config: Any) -> AlarmPredictor:
    return AlarmPredictor(fitted, config, _detector(fitted))


def _detector(fitted: Fitted) -> PatchDetector:
    preset, view = PRESETS[fitted.facts["preset"]], View.from_facts(fitted.facts["view"])
    features = Features(fitted.files["backbone.onnx"], preset)
    model = PatchModel.from_arrays(fitted.arrays)
    return PatchDetector(features, model, view, preset, fitted.facts.get("edge_weight", 1))


def fit(data: Dataset, config: PatchConfig, training: Training) -> Fitted:
    if training.earlier:
        return _add_marked(data, config, training, training.earlier)
    preset = PRESETS[config.method.preset]
    view = View.shaped(config, data.samples, config.method.size or preset.side, preset.multiple)
    graph = backbones.frozen(preset.backbone, preset.stages, view.size, config.train.weights_dir)
    features, rng = Features(graph, preset), np.random.default_rng(config.seed)

    def learn(views: Iterator[np.ndarray], samples: pd.DataFrame) -> tuple[Fitted, PatchDetector, np.ndarray]:
        maps, painted = _one_pass(views, len(samples), features, preset, config.seed)
        trusted = maps[_least_strange(maps, config.stray_share, rng)]
        detector = PatchDetector(features, PatchModel.fit(trusted, painted, rng), view, preset, EDGE_WEIGHT)
        scores = [score for score, _ in map_frames(detector.judge, maps, True)]
        facts = {"preset": config.method.preset, "settings": _settings(config), "edge_weight": EDGE_WEIGHT}
        return Fitted(facts, detector.model.arrays(), {"backbone.onnx": graph}), detector, np.array(scores)

    return fit_alarm(data, config, view, learn)


def _one_pass(
    views: Iterator[np.ndarray], count: int, features: Features, preset: Preset, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The feature map of each view, and the patches under shapes painted on some, before and after painting."""

    def describe(numbered: tuple[int, np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
        at, pixels = numbered
        rng = np.random.default_rng([seed, at])
        pixels = jitter(pixels, rng) if at % 2 else pixels
        normal, patches = features(pixels), []
        for _ in range((at + 1) * PAINTED_FRAMES // count - at * PAINTED_FRAMES // count):
            picture, cover = paint(pixels, rng)
            covered = cv2.resize(cover, normal.shape[1::-1], interpolation=cv2.INTER_AREA) > _LEAST_COVER
            patches.append(np.stack([normal[covered], features(picture)[covered]]))
        return normal.astype(np.float16), patches

    maps, painted = zip(*map_frames(describe, enumerate(views), preset.parallel), strict=True)
    return np.stack(maps), np.concatenate([patches for of_frame in painted for patches in of_frame], axis=1)


def _least_strange(maps: np.ndarray, stray_share: float, rng: np.random.Generator) -> np.ndarray:
    """All frames but the strangest under one Gaussian, which unlike prototypes cannot learn a rare thing by heart."""
    whitening = Whitening.fit(sample(maps, SAMPLE // 3, rng)[0])
    strangeness = map_frames(
        lambda one: top_mean(np.square(whitening(one.reshape(-1, maps.shape[3]))).sum(1)), maps, True
    )
    return np.sort(np.argsort(strangeness)[: len(maps) - math.floor(stray_share * len(maps) + 0.5)])


def _settings(config: PatchConfig) -> dict[str, Any]:
    """The settings that shape what a model has learnt."""
    plain = config.plain()
    return {key: plain[key] for key in ("region", "preprocess", "feed")} | {
        f"method.{key}": plain["method"][key] for key in ("preset", "size")
    }


def _add_marked(data: Dataset, config: PatchConfig, training: Training, earlier: Fitted) -> Fitted:
    """Add frames that the user marked as normal. Nothing that the model knows is refitted, its thresholds included."""
    for key, value in _settings(config).items():
        if value not in (None, [], "fast", earlier.facts["settings"][key]):
            raise UsageError(f"{key} differs from that of the train.from model. Leave it out, or train a new model.")
    training.resolved |= earlier.facts["settings"]
    marked, view, detector = normal_samples(data, config, 1), View.from_facts(earlier.facts["view"]), _detector(earlier)
    marked = marked.iloc[spread(len(marked), config.method.frames)]
    frames = track(read_samples(marked, config.data.levels, view.min_side), "Adding normal frames", len(marked))
    rng, copies = np.random.default_rng(config.seed), _LEAST_MARKED_VIEWS // len(marked)
    # Jittered copies of a few frames show how much the marked thing will vary from one frame to the next.
    views = (
        one
        for pixels in (view(frame.rgb) for frame in frames)
        for one in (pixels, *(jitter(pixels, rng) for _ in range(copies)))
    )
    maps = np.stack(map_frames(detector.features, views, detector.parallel))
    usual = float(np.median(earlier.arrays["normal/score"]))
    model = detector.model.with_marked(maps, usual, rng)
    say(f"Added {len(marked):,} frames as normal.")
    facts = {"strangest": [], "marked": earlier.facts.get("marked", 0) + len(marked)}
    return replace(earlier, facts=earlier.facts | facts, arrays=earlier.arrays | model.arrays())


METHOD = Method(job=JOB, config=PatchConfig, fit=fit, predictor=predictor, continues=True)
