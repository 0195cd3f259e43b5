"""The `fast` detector beside YOLO26n and YOLO11n, trained for the same time and scored by the same code."""

import shutil
from pathlib import Path

import numpy as np
import yaml

import beltguard
from beltguard.core.config_file import load_config
from beltguard.tear.data import TearData, load
from benchmarks.common import Bench, Lines, beside, median_seconds, timed

PEERS = {"YOLO26n": "yolo26n", "YOLO11n": "yolo11n"}


def as_yolo(data: TearData, folder: Path) -> Path:
    """The training part in YOLO's layout. Its trainer ends by validating, so a few pictures are listed for that."""
    for part, samples in (("train", data.samples[~data.held_out]), ("val", data.samples.head(4))):
        for kind in ("images", "labels"):
            (folder / part / kind).mkdir(parents=True)
        for at, (path, boxes) in enumerate(zip(samples["path"], samples["boxes"], strict=True)):
            shutil.copyfile(path, folder / part / "images" / f"{at}{path.suffix}")
            low, high = np.hsplit(boxes.xyxy, 2)
            rows = np.column_stack([boxes.labels, (low + high) / 2, high - low])
            np.savetxt(folder / part / "labels" / f"{at}.txt", rows, "%g")
    listing = {"path": str(folder), "train": "train/images", "val": "val/images", "names": data.classes}
    (folder / "data.yaml").write_text(yaml.safe_dump(listing), "utf-8")
    return folder / "data.yaml"


def measure(bench: Bench) -> Lines:
    config = {"job": "tear", "data": {"path": bench.data / "ore_objects"}}
    data, minutes = load(load_config(config)), 0.1 if bench.tiny else bench.minutes
    files = [str(path) for path in data.samples["path"][data.held_out]][: 8 if bench.tiny else None]
    budget = {"train.epochs": 1, "method.size": 64} if bench.tiny else {"train.minutes": minutes}
    run, training_s = timed(lambda: beltguard.train(config, bench.scratch / "fast", {"method.preset": "fast"} | budget))
    ours = median_seconds(lambda: run.model.predict(files), bench.rounds) / len(files)
    listing = as_yolo(data, bench.scratch / "data")
    for title, name in PEERS.items():
        peer = bench.peer("yolo", name=name, data=listing, files=files, minutes=minutes, rounds=bench.rounds)
        taken_in = beltguard.train(config | {"method": {"name": "onnx", "file": peer["file"]}}, bench.scratch / name)
        scores = [one.metrics["scores"]["ap50_rebar"]["value"] for one in (run, taken_in)]
        yield beside("tear `fast`: training", title, (training_s, peer["training_s"]), "rebar AP50", scores)
        for way, theirs in peer["seconds"].items():
            yield beside("tear `fast`: a frame", f"{title}, {way}", (ours, theirs), "rebar AP50", scores)
