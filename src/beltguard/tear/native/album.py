"""From the training samples to a source of views: the scale to work at, and the pictures at that scale."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd

from beltguard.core.contract import Fitted
from beltguard.core.progress import track
from beltguard.core.runtime import Graph, map_ahead
from beltguard.tear.detector import prepared
from beltguard.tear.native.config import PRESETS, NativeConfig
from beltguard.tear.native.layout import Layout
from beltguard.tear.native.views import Views, balanced_chances, with_look_alikes
from beltguard.vision import augment, backbones
from beltguard.vision.frames import Frame, read_samples
from beltguard.vision.images import encode, resize

_HOW = {
    # Zooming in cuts diagonal tears, and what is left of their boxes is loose. So `accurate` rather zooms out.
    "accurate": augment.Augmentation(zoom=(0.65, 1.3), stretch=1.6, tilt_degrees=10, any_way_up=True, light=1.3),
    "fast": augment.Augmentation(zoom=(0.8, 1.7), stretch=1.4, tilt_degrees=10, any_way_up=True),
}
_SPARE = 1.5
"""Pictures are kept this much larger than a view needs, for zooming in."""
_RAW_BYTES = 2**29
_LOOK_SIDE = 128
_SMALLEST_PIXELS = 12


@dataclass(frozen=True)
class Scale:
    layout: Layout
    frame: tuple[float, float]
    """The usual size of a training picture."""
    zoom: float
    """How much tiles magnify such a picture; 1 if the network takes it whole."""

    @property
    def tile(self) -> tuple[float, float]:
        return self.frame[0] / self.zoom, self.frame[1] / self.zoom

    @property
    def min_side(self) -> int:
        return round(_SPARE * self.zoom * min(self.layout.size))


def choose_size(config: NativeConfig, earlier: Fitted | None) -> int:
    """In a short time, more views of a smaller input are the better buy."""
    if size := config.method.size or (earlier and earlier.facts["size"]):
        return size
    minutes = config.train.minutes or math.inf
    if config.method.preset == "accurate" and minutes < 8:
        return 224 if minutes < 3 else 280
    return PRESETS[config.method.preset].size


def choose_scale(samples: pd.DataFrame, size: int, config: NativeConfig) -> Scale:
    """Tiles are used where the pictures are much larger than the input, and a quarter of them have only specks."""
    preset = PRESETS[config.method.preset]
    pixels = float((samples["width"] * samples["height"]).median())
    aspect = float((samples["width"] / samples["height"]).median())
    layout = Layout.of(size, aspect, preset.cell)
    shrunk, zoom = math.sqrt(pixels / math.prod(layout.size)), 1.0
    if type(config.tiles) is int:
        zoom = math.sqrt(pixels) / config.tiles
    elif config.tiles not in ("off", False) and shrunk > 2.5:
        lengths = [
            np.median(np.diff(one.pixels(layout.size).reshape(-1, 2, 2), axis=1).max(axis=2))
            for one in samples["boxes"]
            if len(one)
        ]
        if (small := float(np.percentile(lengths, 25))) < _SMALLEST_PIXELS:
            zoom = min(shrunk, 2 * _SMALLEST_PIXELS / small, 5)
    return Scale(layout, (math.sqrt(pixels * aspect), math.sqrt(pixels / aspect)), zoom if zoom > 1.2 else 1.0)


def views_of(samples: pd.DataFrame, held: np.ndarray, scale: Scale, config: NativeConfig) -> Views:
    """Read the pictures once. Past `_RAW_BYTES` in all, they are kept as JPEG."""
    kept_pixels = min(math.prod(scale.frame), math.prod(scale.layout.size) * (_SPARE * scale.zoom) ** 2)
    raw = 3 * kept_pixels * len(samples) <= _RAW_BYTES
    describe = Graph(backbones.frozen("mobilenetv4", ["top"], weights_dir=config.train.weights_dir), threads=1)

    def keep(frame: Frame) -> tuple[np.ndarray, np.ndarray]:
        rgb = prepared(frame.rgb, config.enhance, scale.min_side)
        shrink = min(1.0, math.sqrt(kept_pixels / math.prod(rgb.shape[:2])))
        rgb = resize(rgb, math.ceil(rgb.shape[1] * shrink), math.ceil(rgb.shape[0] * shrink))
        look = describe(resize(rgb, _LOOK_SIDE, _LOOK_SIDE)[None])[0].mean(axis=(0, 1, 2))
        return rgb if raw else np.frombuffer(encode(rgb, quality=95), np.uint8), look

    frames = read_samples(samples, config.data.levels, scale.min_side)
    pictures, looks = zip(*track(map_ahead(keep, frames), "Preparing pictures", len(samples)), strict=True)

    def picture(at: int) -> np.ndarray:
        return pictures[at] if raw else cv2.imdecode(pictures[at], cv2.IMREAD_COLOR_RGB)

    boxes = samples["boxes"].tolist()
    chances = balanced_chances(np.array(looks), boxes)
    if not config.data.groups:
        held = with_look_alikes(held, np.array(looks), chances)
    return Views(picture, boxes, chances, held, scale.layout.size, _HOW[config.method.preset], scale.zoom)
