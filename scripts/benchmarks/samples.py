"""Simulated data and models for the parts that time beltguard alone. They are made once, in `Bench.work`."""

import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

import beltguard
from beltguard.core import registry
from beltguard.vision.frames import media_files, read_still
from beltguard.vision.images import IMAGE_SUFFIXES, write_image
from beltguard.vision.video import is_video
from beltguard.workflow.demo import write_sample
from benchmarks.common import Bench

_TEAR = {
    "method.size": None,
    "method.heads": None,
    "second_look": None,
    "train.minutes": None,
    "tiles": "off",
    "min_score": 0.4,
}


@dataclass(frozen=True)
class Case:
    subject: str
    """What `demo` takes."""
    settings: dict[str, Any] = field(default_factory=dict)
    """Changes to the demo's config. Tear gets the networks of a real run, few epochs, and a threshold that keeps
    so raw a model to a usual number of boxes."""


CAMERAS = {
    "tear `fast`": Case("tear", _TEAR | {"method.preset": "fast", "train.epochs": 1}),
    "tear `accurate`": Case("tear", _TEAR | {"train.epochs": 2, "method.views": 40}),
    "laser": Case("laser"),
    "blockage `fast`": Case("blockage"),
    "blockage `accurate`": Case("blockage", {"method.preset": "accurate", "method.frames": 48}),
    "roller `fast`": Case("roller", {"method.preset": "fast"}),
    "roller `accurate`": Case("roller"),
    "alignment": Case("alignment"),
}
TABLES = {"rfid": Case("rfid"), "repairs": Case("repairs")}
SMALL = {
    "tear `fast` at 64 px": Case("tear", CAMERAS["tear `fast`"].settings | {"method.size": 64}),
    "blockage `fast` at 64 px": Case("blockage", {"method.size": 64}),
}
"""Networks that get through 100,000 frames in minutes."""
CASES = CAMERAS | TABLES | SMALL


def config(bench: Bench, case: Case) -> Path:
    """The demo's config, beside its data. `fresh` there holds inputs that it does not train on."""
    folder = bench.work / case.subject
    if not (folder / "fresh.txt").exists():
        job = registry.method(*registry.subject(case.subject)).job
        fresh = write_sample(job, folder, tiny=bench.tiny)[1].fresh
        if case.subject in ("tear", "blockage"):  # their networks take the shape of the pictures
            for file in _pictures(folder):
                write_image(file, cv2.resize(read_still(file).rgb, (640, 360)))
        (folder / "fresh.txt").write_text(str(fresh.relative_to(folder)), "utf-8")
    return folder / "experiment.yaml"


def fresh(config: Path) -> Path:
    return config.parent / (config.parent / "fresh.txt").read_text("utf-8")


def model(bench: Bench, name: str) -> Path:
    case, folder = CASES[name], bench.work / "models" / name.replace("`", "").replace(" ", "-")
    if not (folder / "model.beltguard").exists():
        beltguard.train(config(bench, case), folder, case.settings | {"split.folds": 1})
    return folder / "model.beltguard"


def stills(bench: Bench, case: Case) -> list[Path]:
    return [file for file in media_files(fresh(config(bench, case))) if not is_video(file)]


def enlarged(files: list[Path], size: tuple[int, int]) -> list[np.ndarray]:
    """Pictures at another size, with a camera's grain, without which they would be too easy to decode."""
    grain = np.random.default_rng(0).integers(0, 7, (size[1], size[0], 1), np.uint8).repeat(3, axis=2)
    return [cv2.add(cv2.resize(read_still(file).rgb, size), grain) for file in files]


def multiplied(config: Path, folder: Path, times: int) -> Path:
    """A copy of a demo's folder with `times` the pictures, or the table rows, each a little changed."""
    shutil.copytree(config.parent, folder)
    pictures = _pictures(folder)
    labels = list(folder.glob("*/labels/*.txt"))
    for copy in range(1, times):
        for file in pictures:
            write_image(file.with_name(f"copy{copy}-{file.name}"), np.roll(read_still(file).rgb, copy, axis=0))
        for file in labels:
            shutil.copyfile(file, file.with_name(f"copy{copy}-{file.name}"))
    for file in folder.rglob("*.csv"):
        table = pd.read_csv(file)
        pd.concat([table, *(_changed(table, copy) for copy in range(1, times))]).to_csv(file, index=False)
    return folder / config.name


def _pictures(folder: Path) -> list[Path]:
    return [file for file in folder.rglob("*") if file.suffix in IMAGE_SUFFIXES]


def _changed(table: pd.DataFrame, copy: int) -> pd.DataFrame:
    table = table.copy()
    for name in table.columns.intersection(["file", "segment_id"]):
        table[name] = table[name].str.replace(r"([^/]+)$", rf"copy{copy}-\1", regex=True)
    for name in table.columns.intersection(["resistance", "reactance"]):
        table[name] *= np.random.default_rng(copy).normal(1, 0.01, len(table))
    return table
