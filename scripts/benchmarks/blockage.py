"""The `patches` method beside anomalib's PaDiM and PatchCore.

A fit is timed from files to a model, with weights cached and libraries imported. A frame is timed from a decoded
picture to its score.
"""

import shutil
from pathlib import Path

import numpy as np

from beltguard.core import registry
from beltguard.core.config_file import load_config
from beltguard.core.contract import Training
from beltguard.core.metrics import auroc
from beltguard.core.runtime import Graph
from beltguard.vision import backbones
from beltguard.vision.frames import read_still
from benchmarks.common import Bench, Lines, beside, best_seconds, timed

TIMED_FRAMES = 32


def subset(data: Path, most: int, target: Path) -> Path:
    for folder in (data / "train/good", *data.glob("test/*/")):
        (copy := target / folder.relative_to(data)).mkdir(parents=True)
        for path in sorted(folder.iterdir())[:most]:
            shutil.copyfile(path, copy / path.name)
    return target


def ours(data: Path, test: list[Path], rounds: int) -> tuple[float, float, list[float]]:
    """The seconds to fit, the seconds of a frame, and the score of each test picture."""
    method, config = registry.method("blockage"), load_config({"job": "blockage", "data": {"path": data / "train"}})
    Graph(backbones.frozen("mobilenetv4", ["stride32"]))
    method.job.load(config)  # imports the loader, and brings the files into the cache for every contender
    fitted, fit_s = timed(lambda: method.fit(method.job.load(config), config, Training()))
    predictor = method.predictor(fitted, config)

    def score(frames: list[np.ndarray]) -> list[float]:
        return [row["score"] for row in predictor.predict(list(predictor.read(frames)))]

    frames = [read_still(path).rgb for path in test]
    scores, some = score(frames), frames[:TIMED_FRAMES]
    return fit_s, best_seconds(lambda: score(some), rounds) / len(some), scores


def measure(bench: Bench) -> Lines:
    data = bench.data / "ore_belt"
    if bench.tiny:
        data = subset(data, 24, bench.scratch / "data")
    normal, test = sorted((data / "train/good").iterdir()), sorted(data.glob("test/*/*"))
    anomalous = np.array([path.parent.name != "good" for path in test])
    fit_s, frame_s, scores = ours(data, test, bench.rounds)
    for name in ("PaDiM", "PatchCore"):
        peer = bench.peer(
            "anomaly", name=name, normal=normal, test=test, timed_frames=TIMED_FRAMES, rounds=bench.rounds
        )
        areas = [auroc(anomalous, np.array(one)) for one in (scores, peer["scores"])]
        way = min(peer["seconds"], key=peer["seconds"].get)
        yield beside("blockage `fast`: fitting", name, (fit_s, peer["fit_s"]), "AUROC", areas)
        yield beside("blockage `fast`: a frame", f"{name}, {way}", (frame_s, peer["seconds"][way]), "AUROC", areas)
