"""Frames of a belt running true: a video, a folder, or a folder with training and test parts."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beltguard.alignment.config import AlignmentConfig
from beltguard.alignment.labels import read_edges
from beltguard.core.dataset import Dataset
from beltguard.core.errors import Problem
from beltguard.core.parts import held_out
from beltguard.core.results import Gallery, Section
from beltguard.vision import drawing
from beltguard.vision.catalogue import catalogue
from beltguard.vision.frames import media_files, read_samples
from beltguard.vision.regions import gridded

FRAMES_A_SECOND = 5


def load(config: AlignmentConfig) -> Dataset:
    """`samples` has the catalogue's columns and `edges`, the labels of `labels.read_edges`."""
    root = _root(config.data.path)
    found = catalogue(_files(root), config.data, FRAMES_A_SECOND)
    samples, problems = found.samples, found.problems
    samples["edges"] = read_edges(samples, root if root.is_dir() else root.parent, config.data, problems)
    if np.ptp(np.log(samples["width"] / samples["height"])) > 0.02:
        problems.append(Problem("has pictures of different shapes. A model is for one fixed camera.", str(root)))
    return Dataset(**found.fields())


def describe(data: Dataset, config: AlignmentConfig) -> list[Section]:
    labelled = sum(np.isfinite(edges).any() for edges in data.samples["edges"])
    shown = data.samples.iloc[np.unique(np.linspace(0, len(data) - 1, 4).astype(int))]
    frames = read_samples(shown, config.data.levels, 360)
    pictures = [drawing.picture(gridded(frame.rgb), Path(frame.source).name, 640) for frame in frames]
    text = f"{labelled:,} of {len(data):,} frames have labelled edges. Labels are used for scoring only."
    return [Section("Frames", [text, "Both edges must show in these. The grid gives method.near.", Gallery(pictures)])]


def suggest(path: Path) -> tuple[dict[str, Any], list[str]]:
    files = _files(_root(path))
    found = f"Found {len(files):,} pictures or videos, {files['held_out'].sum():,} of them in a test part."
    return {}, [found, "They should show the belt running true. Set belt_width_mm for offsets in millimetres."]


def _root(path: Path) -> Path:
    """A YOLO `data.yaml` stands for its folder."""
    return path.parent if path.suffix.lower() in (".yaml", ".yml") else path


def _files(root: Path) -> pd.DataFrame:
    paths = media_files(root)
    return pd.DataFrame({"path": paths, "held_out": held_out(paths, root)})
