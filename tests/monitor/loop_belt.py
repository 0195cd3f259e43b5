"""A belt on a loop under a camera, with a detector whose errors the test chooses."""

from dataclasses import dataclass
from types import SimpleNamespace

import cv2
import numpy as np

from beltguard.core.config_file import changed, validate
from beltguard.core.contract import Fitted
from beltguard.monitor.health import Glance
from beltguard.monitor.journal import Journal
from beltguard.monitor.rules.tears import Tears
from beltguard.monitor.site import SourceSettings
from beltguard.monitor.sources.base import Tick
from beltguard.vision.frames import Frame

SIDE, VIEW_M, SPEED_M_S, START = 96, 1.2, 3.0, 1.75e9
SURE, WEAK = 0.9, 0.4


@dataclass
class Mark:
    place_m: float
    across_m: float = 0.6
    length_m: float = 0.3
    score: float = SURE
    label: str = "tear"
    laps: range = range(10**6)
    growth_m: float = 0.0


def _model():
    config = validate({"job": "tear", "data": {"path": "x"}})
    fitted = Fitted({"classes": ["tear", "splice"], "thresholds": [0.5, 0.5]})
    return SimpleNamespace(
        job="tear",
        config=config,
        stored=SimpleNamespace(fitted=fitted),
        configured=lambda settings: changed(config, settings),
        predictor=lambda settings: None,
    )


def run(store, marks, laps, loop_m=100, error=0.01, stop=None, fps=5, seed=0, grain=12, clutter=0, misses=0, **more):
    """`stop` is (second, seconds), `clutter` weak false finds a frame, and `misses` the share of boxes missed."""
    rng, direction, travel_m = np.random.default_rng(seed), more.get("direction", "down"), more.get("from_m", 0)
    belt = {"speed_m_s": SPEED_M_S, "loop_m": loop_m, "view_m": VIEW_M, "direction": direction}
    journal = Journal(store, "belt")
    rule = Tears(_model(), SourceSettings(input="0", model="m", belt=belt), journal)
    rubber = 90 + grain * cv2.resize(rng.normal(size=(999, 24)), (SIDE, 3996))
    for index in range(10**7):
        clock_s = index / fps
        if travel_m >= more.get("from_m", 0) + laps * loop_m:
            break
        share = np.interp(clock_s - stop[0], [0, 4, 4 + stop[1], 10 + stop[1]], [1, 0, 0, 1]) if stop else 1
        travel_m += share * SPEED_M_S * (1 + error) / fps
        grey = rubber[(np.arange(SIDE) - round(travel_m * SIDE / VIEW_M)) % len(rubber)] + rng.normal(
            0, 2, (SIDE, SIDE)
        )
        boxes = [box for mark in marks if (box := _box(mark, travel_m, loop_m, rng)) and rng.random() >= misses]
        for x, y in rng.uniform(0.1, 0.8, (rng.poisson(clutter), 2)):
            boxes.append(("tear", WEAK, x, y, x + 0.05, y + rng.uniform(0.03, 0.2)))
        if direction in ("up", "left"):
            grey, boxes = grey[::-1], [(*box[:3], 1 - box[5], box[4], 1 - box[3]) for box in boxes]
        if direction in ("left", "right"):
            grey, boxes = grey.T, [(*box[:2], box[3], box[2], box[5], box[4]) for box in boxes]
        rgb = np.dstack([grey.astype(np.uint8)] * 3)
        rows = [
            {"label": label, "score": score} | dict(zip(("x1", "y1", "x2", "y2"), np.multiply(xyxy, SIDE), strict=True))
            for label, score, *xyxy in boxes
        ]
        journal.now = more.get("start", START) + clock_s
        tick = Tick(clock_s + rng.normal(0, 0.004), journal.now, Frame(source="belt", rgb=rgb, size=(SIDE, SIDE)))
        rule.judge(tick, rows or [{}], Glance(rgb))
    rule.close()
    return rule


def _box(mark, travel_m, loop_m, rng):
    lap = round((travel_m - mark.place_m) / loop_m)
    middle, length_m = (travel_m - mark.place_m - lap * loop_m) / VIEW_M, mark.length_m + lap * mark.growth_m
    top, bottom = np.clip(middle + np.array([-0.5, 0.5]) * length_m / VIEW_M + rng.normal(0, 0.01, 2), 0, 1)
    x = mark.across_m / VIEW_M + rng.normal(0, 0.008)
    if lap in mark.laps and bottom - top > 0.05:
        return mark.label, mark.score, x - 0.02, top, x + 0.02, bottom
    return None
