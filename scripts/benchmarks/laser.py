"""The laser method, from files to findings, beside decoding the same files and doing nothing else."""

import cv2

import beltguard
from beltguard.vision.frames import media_files
from benchmarks.common import Bench, Lines, beside, median_seconds


def measure(bench: Bench) -> Lines:
    folder = bench.data / "belt_laser/frames"
    files = media_files(folder)
    model = beltguard.train(
        {"job": "tear", "method": "laser", "data": folder, "split": {"folds": 1}}, bench.scratch / "run"
    ).model
    works = lambda: model.predict(folder), lambda: sum(cv2.imread(file, cv2.IMREAD_UNCHANGED).size for file in files)
    seconds = [median_seconds(work, 3 * bench.rounds) / len(files) for work in works]
    yield beside("tear `laser`: a frame", "`cv2.imread` alone", seconds)
