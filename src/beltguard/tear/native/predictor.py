"""Running the native detector."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from beltguard.core.contract import Fitted
from beltguard.core.runtime import Graph, cores, map_ahead
from beltguard.tear import tiles
from beltguard.tear.boxes import Boxes, paired_iou
from beltguard.tear.detector import Detector
from beltguard.tear.native.config import PRESETS, NativeConfig
from beltguard.tear.native.decoding import decode
from beltguard.tear.native.features import Backbones
from beltguard.tear.native.layout import Layout
from beltguard.vision.images import resize

_USUAL_AGREEMENT = 0.75


class NativeDetector(Detector):
    """`facts["only_head"]`, which calibration sets, keeps to the head that never saw the held-back scenes."""

    config: NativeConfig

    def __init__(self, fitted: Fitted, config: NativeConfig) -> None:
        super().__init__(fitted, config)
        facts = fitted.facts
        self.layout, self.min_side = Layout(**facts["layout"]), facts["min_side"]
        # A small network gains little from threads of its own, so the frames of a batch run side by side instead.
        self._side_by_side = config.method.preset == "fast" and cores() > 1
        self.batch = min(4 * cores(), 16) if self._side_by_side else 1
        self._network = Graph(fitted.files["network.onnx"], threads=1)
        self._frozen = None
        if config.method.preset == "accurate":
            self._frozen = Backbones(fitted.files, self.layout), Graph(fitted.files["whitening.onnx"])
        self._heads = slice(facts["only_head"], facts["only_head"] + 1) if "only_head" in facts else slice(None)
        self._second_look = self._frozen is not None if config.second_look is None else config.second_look

    def detect(self, pictures: Sequence[np.ndarray], floor: float) -> list[Boxes]:
        return self.detect_sized(pictures, [rgb.shape[1::-1] for rgb in pictures], floor)

    def detect_sized(self, pictures: Sequence[np.ndarray], sizes: Sequence[Sequence[int]], floor: float) -> list[Boxes]:
        each = map_ahead if self._side_by_side and len(pictures) > 1 else map
        return list(each(lambda at: self._in_windows(pictures[at], self.windows(sizes[at]), floor), range(len(sizes))))

    def _in_windows(self, rgb: np.ndarray, windows: np.ndarray, floor: float) -> Boxes:
        if len(windows) == 1:
            return decode(*self._answer(rgb), self.layout, floor)
        # A weak piece in one tile can lengthen a strong one in the next.
        found = [decode(*self._answer(tiles.cut(rgb, window)), self.layout, floor / 2) for window in windows]
        return tiles.join(found, windows)

    def windows(self, size: Sequence[int]) -> np.ndarray:
        return frame_windows(self.fitted.facts, self.config, size)

    def _answer(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's class scores and box, averaged over the heads and the looks.

        A sparing head knows nothing of a box when it scores it, so scores follow how well the looks' boxes agree.
        """
        rgb = np.ascontiguousarray(resize(rgb, *self.layout.size))
        (logits, xyxy), trust = self._run(rgb), 1.0
        if self._second_look:
            main = self.layout.columns * self.layout.rows
            back = np.concatenate([np.arange(main)[::-1], np.arange(main, 5 * main)[::-1]])
            turned_logits, turned = self._run(np.ascontiguousarray(rgb[::-1, ::-1]))
            logits = np.concatenate([logits, turned_logits[:, back]])
            turned = 1 - turned[:, back][..., [2, 3, 0, 1]]
            if self.fitted.facts.get("sparing"):
                agreement = paired_iou(xyxy.clip(0, 1), turned.clip(0, 1)).mean(axis=0)
                trust = np.sqrt(agreement / _USUAL_AGREEMENT)[:, None]
            xyxy = np.concatenate([xyxy, turned])
        return np.minimum(trust * (0.5 + 0.5 * np.tanh(logits / 2)).mean(axis=0), 1), xyxy.mean(axis=0)

    def _run(self, rgb: np.ndarray) -> list[np.ndarray]:
        inputs = [rgb]
        if self._frozen:
            tokens, fine = self._frozen[0](rgb)
            inputs = [self._frozen[1](tokens)[0], fine]
        return [output[0, self._heads] for output in self._network(*(given[None] for given in inputs))]


def frame_windows(facts: Mapping[str, Any], config: NativeConfig, size: Sequence[int]) -> np.ndarray:
    """The whole frame, then its tiles if it is large."""
    setting, tile = config.tiles, facts["tile"]
    if setting in ("off", False):
        return tiles.WHOLE
    if type(setting) is int:
        tile, least = (setting, setting), 1.2
    else:
        least = 1.5 if facts["trained_on_tiles"] else PRESETS[config.method.preset].tile_from
    if max(math.sqrt(math.prod(size) / math.prod(tile)), max(size) / max(tile) / 1.6) < least:
        return tiles.WHOLE
    return np.vstack([tiles.WHOLE, tiles.windows(size, tile)])
