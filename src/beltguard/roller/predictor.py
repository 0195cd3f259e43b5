"""From frames to one row a roller."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from beltguard.core.contract import Fitted, Row
from beltguard.roller import exif
from beltguard.roller.config import RollerConfig
from beltguard.roller.data import least_side
from beltguard.roller.severity import severities
from beltguard.vision import drawing
from beltguard.vision.classifier.run import UNFAMILIAR, Classifier, Reading
from beltguard.vision.frames import Frame, each_media_file
from beltguard.vision.predictor import FramePredictor
from beltguard.vision.regions import WHOLE_FRAME
from beltguard.vision.video import is_video


class RollerPredictor(FramePredictor):
    config: RollerConfig
    batch = 16

    def __init__(self, fitted: Fitted, config: RollerConfig) -> None:
        super().__init__(fitted, config)
        self.classifier = Classifier.restore(fitted)
        self.classes = self.classifier.classes
        self.severities = severities(self.classes, config.order)
        self.regions = config.regions or {"": WHOLE_FRAME}
        self.side = max(self.classifier.extractor.pooling.size)
        self.min_side = least_side(config, self.side)
        self.chances = [f"p_{name}" for name in self.classes]
        named = ["region"] if config.regions else []
        self.columns = ["source", "frame", "label", "confidence", *self.chances, *named, "dirt", "alarm", *exif.COLUMNS]

    def rank_by(self, inputs: Sequence[Any]) -> str | None:
        """A folder of photos is an inspection round, and gives a cleaning list. Anything else keeps its order."""
        folders = [one for one in inputs if isinstance(one, Path) and one.is_dir()]
        return "dirt" if any(not is_video(file) for folder in folders for file in each_media_file(folder)) else None

    def predict(self, items: Sequence[Frame]) -> list[Row]:
        crops = [region.crop(frame.rgb) for frame in items for region in self.regions.values()]
        readings = iter(self.classifier.classify(crops))
        rows = []
        for frame in items:
            shared = {"source": frame.source, "frame": frame.index}
            if frame.path and not is_video(frame.path):
                shared |= exif.time_and_place(frame.path)
            rows += [shared | {"region": name} | self.answer(next(readings)) for name in self.regions]
        return rows

    def answer(self, reading: Reading) -> Row:
        """The columns that a reading decides. `dirt` is the mean of the classes' severities, by their probability."""
        chances, best = reading.probabilities, int(reading.probabilities.argmax())
        row: Row = {"confidence": float(chances[best])} | dict(zip(self.chances, chances.tolist(), strict=True))
        reason = "" if reading.doubt == UNFAMILIAR and not self.config.refuse_unfamiliar else reading.doubt
        row["dirt"] = math.nan if reason or self.severities is None else float(chances @ self.severities)
        if not reason and chances[best] < self.config.min_confidence:
            reason = f"unsure: '{self.classes[best]}' is likeliest, but below min_confidence"
        if reason:
            return row | {"label": "unknown", "status": "unknown", "reason": reason}
        alarm = None if self.severities is None else bool(self.severities[best] > 0)
        return row | {"label": self.classes[best], "alarm": alarm, "status": "ok", "reason": ""}

    def draw(self, rgb: np.ndarray, rows: Sequence[Row]) -> np.ndarray:
        original = rgb.copy()  # regions may overlap
        for row in rows:
            region = self.regions[row["region"]]
            if row["status"] == "ok":
                region.crop(rgb)[:] = self.explained(region.crop(original), row)
        for row in rows:
            colour = {True: drawing.RED, False: drawing.GREEN, None: drawing.GREY}[row.get("alarm")]
            confidence = f"{row['confidence']:.0%}" if row["status"] == "ok" else ""
            self.regions[row["region"]].draw(rgb, colour, f"{row['region']} {row['label']} {confidence}".strip())
        return rgb

    def explained(self, crop: np.ndarray, row: Row) -> np.ndarray:
        """A roller's picture, tinted where it looks dirty; or, for classes of no known order, like its label."""
        first, second = np.argsort([-row[name] for name in self.chances])[:2].tolist()
        if self.severities is not None:
            cleanest = int(self.severities.argmin())
            first, second = second if first == cleanest else first, cleanest
        return drawing.heat(crop.copy(), self.classifier.activation(crop, first, second))
