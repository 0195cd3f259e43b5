"""An Ultralytics YOLO, through its own trainer and export."""

import math
import os
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.common import median_seconds, timed
from benchmarks.peers.serving import seconds_a_file

SIDE, LEAST_SCORE = 416, 0.25


def measure(name: str, data: str, files: list[str], minutes: float, rounds: int) -> dict[str, Any]:
    """Train from scratch, and export for the pictures' own shape, which is quicker than a square."""
    os.environ["YOLO_CONFIG_DIR"] = str(Path.cwd())
    from ultralytics import YOLO, settings, utils

    settings.update({key: False for key, value in settings.items() if value is True})  # reports and trackers
    (utils.USER_CONFIG_DIR / "Arial.ttf").touch()  # or it downloads one, for plots that are switched off
    network = YOLO(f"{name}.yaml")
    options = {"batch": 8, "nbs": 8, "cache": "ram", "rect": True, "warmup_epochs": 0, "val": False, "plots": False}
    _, training_s = timed(
        lambda: network.train(data=data, time=minutes / 60, imgsz=SIDE, project=Path.cwd(), device="cpu", **options)
    )
    shape = cv2.imread(files[0]).shape[:2]
    height, width = (round(side * SIDE / max(shape)) for side in shape)
    padded = [32 * math.ceil(side / 32) for side in (height, width)]
    path = Path(network.export(format="onnx", imgsz=padded))

    def prepare(file: str) -> np.ndarray:
        small = cv2.resize(cv2.imread(file, cv2.IMREAD_COLOR_RGB), (width, height))
        whole = cv2.copyMakeBorder(small, 0, padded[0] - height, 0, padded[1] - width, cv2.BORDER_CONSTANT)
        return np.ascontiguousarray(whole.transpose(2, 0, 1))[None] * np.float32(1 / 255)

    exported = YOLO(path, task="detect")

    def through_ultralytics() -> list[Any]:
        return [exported.predict(file, imgsz=padded, conf=LEAST_SCORE)[0].boxes.xyxy.tolist() for file in files]

    times = {"Ultralytics on ONNX Runtime": median_seconds(through_ultralytics, rounds) / len(files)}
    times |= seconds_a_file(path, files, prepare, _boxes, rounds)
    return {"file": str(path), "training_s": training_s, "seconds": times}


def _boxes(outputs: list[np.ndarray]) -> np.ndarray:
    """From final boxes × 6, or from (4 + classes) × cells, which need suppressing."""
    found = outputs[0][0]
    if found.shape[1] == 6:
        return found[found[:, 4] >= LEAST_SCORE]
    scores = found[4:].max(axis=0)
    xywh, scores = found[:4, scores >= LEAST_SCORE].T, scores[scores >= LEAST_SCORE]
    xywh[:, :2] -= xywh[:, 2:] / 2
    return xywh[list(cv2.dnn.NMSBoxes(xywh, scores, LEAST_SCORE, 0.7))]
