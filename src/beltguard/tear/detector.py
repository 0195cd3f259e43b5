"""What all box detectors share when they run: enhancement, thresholds, rows, millimetres and drawing."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from beltguard.core.contract import Fitted, Row
from beltguard.core.runtime import batched
from beltguard.tear import thresholds, tiles
from beltguard.tear.boxes import Boxes
from beltguard.tear.config import TearConfig
from beltguard.vision import drawing
from beltguard.vision.blank import BLANK, is_blank
from beltguard.vision.enhance import Steps, enhance
from beltguard.vision.frames import Frame
from beltguard.vision.images import resize
from beltguard.vision.predictor import FramePredictor

MAX_FINDINGS = 100
CORNERS = ("x1", "y1", "x2", "y2")

_SURROUNDINGS = 0.02 * np.array([-1, -1, 1, 1])


class Detector(FramePredictor):
    """A method supplies `detect`. `fitting.fit_detector` adds the classes and thresholds to what it fitted."""

    def __init__(self, fitted: Fitted, config: TearConfig) -> None:
        super().__init__(fitted, config)
        self.classes: list[str] = fitted.facts["classes"]
        self.thresholds = thresholds.in_force(fitted, config)
        sizes = ("length_mm", "width_mm") if config.mm_per_pixel else ()
        self.columns = ("source", "frame", "label", "score", *CORNERS, *sizes)

    @abstractmethod
    def detect(self, pictures: Sequence[np.ndarray], floor: float) -> list[Boxes]:
        """The boxes of each enhanced RGB picture, after suppression, scored 0 to 1. Those below `floor` may go."""

    def detect_sized(self, pictures: Sequence[np.ndarray], sizes: Sequence[Sequence[int]], floor: float) -> list[Boxes]:
        """`detect`, for a method that needs the sizes of the originals, which may have been read smaller."""
        return self.detect(pictures, floor)

    def windows(self, size: Sequence[int]) -> np.ndarray:
        """The parts of a frame of this size that the method looks at, one after another."""
        return tiles.WHOLE

    def find(self, frames: Sequence[Frame], floor: float = thresholds.FLOOR) -> list[Boxes]:
        """Each frame's best boxes that score at least `floor`, best first."""
        pictures = [prepared(frame.rgb, self.config.enhance, self.min_side) for frame in frames]
        found = self.detect_sized(pictures, [frame.size for frame in frames], floor)
        kept = [boxes.take(boxes.scores >= floor).clipped() for boxes in found]
        return [boxes.take(np.argsort(-boxes.scores, kind="stable")[:MAX_FINDINGS]) for boxes in kept]

    def find_samples(self, samples: pd.DataFrame) -> Iterator[Boxes]:
        """`find` for the rows of a catalogue."""
        for frames in batched(self.read_samples(samples), self.batch):
            yield from self.find(frames)

    def reported(self, boxes: Boxes) -> Boxes:
        """The boxes that reach their class's threshold."""
        return boxes.take(boxes.scores >= self.thresholds[boxes.labels])

    def predict(self, items: Sequence[Frame]) -> list[Row]:
        rows: list[Row] = []
        for frame, found in zip(items, self.find(items, float(self.thresholds.min())), strict=True):
            boxes, start = self.reported(found), {"source": frame.source, "frame": frame.index}
            if is_blank(frame.rgb):  # a small tear on a plain belt leaves it so, but then the box is not blank
                around = (boxes.xyxy + _SURROUNDINGS).clip(0, 1)
                boxes = boxes.take(np.array([not is_blank(tiles.cut(frame.rgb, one)) for one in around], bool))
                if not len(boxes):
                    rows.append(self.unknown(frame, BLANK))
                    continue
            corners = boxes.pixels(frame.size).round(1).tolist()
            findings = zip(boxes.labels.tolist(), boxes.scores.tolist(), corners, strict=True)
            rows += [start | self._finding(*finding) for finding in findings] or [start]
        return rows

    def draw(self, rgb: np.ndarray, rows: Sequence[Row]) -> np.ndarray:
        for row in reversed(rows):
            if row.get("status") == "unknown":
                drawing.caption(rgb, f"unknown: {row['reason']}", drawing.AMBER)
            elif "x1" in row:
                size = f" {row['length_mm']:.0f} x {row['width_mm']:.0f} mm" if "length_mm" in row else ""
                drawing.box(rgb, [row[name] for name in CORNERS], text=f"{row['label']} {row['score']:.2f}{size}")
        return rgb

    def _finding(self, label: int, score: float, xyxy: list[float]) -> Row:
        row = {"label": self.classes[label], "score": score} | dict(zip(CORNERS, xyxy, strict=True))
        if scale := self.config.mm_per_pixel:
            width, length = sorted((xyxy[2] - xyxy[0], xyxy[3] - xyxy[1]))
            row |= {"length_mm": round(length * scale, 2), "width_mm": round(width * scale, 2)}
        return row


def prepared(rgb: np.ndarray, steps: Steps, min_side: int | None) -> np.ndarray:
    """A picture after enhancement. That runs at the method's own scale, so a larger camera changes nothing."""
    if steps and min_side and (scale := min_side / min(rgb.shape[:2])) < 1:
        rgb = resize(rgb, round(rgb.shape[1] * scale), round(rgb.shape[0] * scale))
    return enhance(rgb, steps)
