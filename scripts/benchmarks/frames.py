"""The time of a frame through the library, and what our code adds to decoding it and running the networks."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import numpy as np

import beltguard
from beltguard.core.runtime import Graph, map_ahead
from beltguard.vision.images import decode, write_image
from beltguard.vision.video import is_video, write_video
from benchmarks import samples
from benchmarks.common import Bench, Lines, duration, timed

SIZES = {
    "640 × 360 JPEG": (640, 360),
    "1080p JPEG": (1920, 1080),
    "12 MP JPEG": (4000, 3000),
    "1080p video": (1920, 1080),
}
_FLAGS = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


def inputs(bench: Bench, case: samples.Case, title: str, count: int) -> list[Path]:
    """Four pictures, over and over, as files or as one video."""
    size, folder = SIZES[title], bench.scratch / case.subject / f"{title} {count}"
    pictures = samples.enlarged(samples.stills(bench, case)[:4], size)
    if title.endswith("video"):
        moving = (np.roll(pictures[0], 2 * at, axis=0) for at in range(count))
        write_video(folder / "video.mp4", moving, 25, size)
        return [folder / "video.mp4"]
    for at, rgb in enumerate(pictures):
        write_image(folder / f"{at}.jpg", rgb)
    return [folder / f"{at % len(pictures)}.jpg" for at in range(count)]


def bare(model: beltguard.Model, files: list[Path]) -> Callable[[], None]:
    """Only decoding, at the size that we decode to, and the very calls of the networks that `predict` makes.

    Both use as many threads as `predict` does, since a busy core slows its neighbour.
    """
    with mock.patch.object(Graph, "__call__", autospec=True, side_effect=Graph.__call__) as recorder:
        model.predict(files)
    calls: list[Any] = [call.args for call in recorder.call_args_list]
    threads = max((call[0].session.get_session_options().intra_op_num_threads for call in calls), default=1)
    each = map_ahead if threads == 1 else map
    if not is_video(files[0]):
        decoded = decode(files[0], model.predictor().min_side)
        flag = _FLAGS[round(decoded.size[0] / decoded.pixels.shape[1])]

    def run() -> None:
        if is_video(files[0]):
            capture = cv2.VideoCapture(str(files[0]))
            while capture.read()[0]:
                pass
        else:
            deque(map_ahead(lambda file: cv2.imread(file, flag), files), 0)
        deque(each(lambda call: call[0](*call[1:]), calls), 0)

    return run


def cell(bench: Bench, model: beltguard.Model, files: list[Path], count: int) -> str:
    """The time of a frame by the clock, and our share on top of `bare` in CPU time, each in its best round."""
    floor, predict = bare(model, files), partial(model.predict, files)
    rounds = [
        (*timed(lambda: timed(predict)[1], time.process_time), timed(floor, time.process_time)[1])
        for _ in range(2 * bench.rounds)
    ]
    wall, cpu, bare_cpu = np.min(rounds, axis=0)
    return duration(wall / count) + f" ({cpu / bare_cpu - 1:+.0%})" * (model.job != "alignment")  # it has no network


def measure(bench: Bench) -> Lines:
    for name, case in samples.CAMERAS.items():
        if not bench.wants(name) or name == "laser":
            continue
        model, row = beltguard.load(samples.model(bench, name)), {"Model": name}
        for title, size in SIZES.items():
            count = 4 if "accurate" in name else 16 if bench.tiny or size[0] > 2000 else 96
            row[title] = cell(bench, model, inputs(bench, case, title, count), count)
        yield "A frame", row
