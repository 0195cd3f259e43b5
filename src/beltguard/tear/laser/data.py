"""Recordings of a laser line, and the optional table of their known defects."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core.dataset import Dataset
from beltguard.core.errors import DataError, Problem
from beltguard.core.files import match_files
from beltguard.core.results import Gallery, Section
from beltguard.core.tables import read_table
from beltguard.tear.laser.config import LaserConfig
from beltguard.vision import drawing
from beltguard.vision.catalogue import catalogue
from beltguard.vision.frames import media_files, read_samples
from beltguard.vision.video import is_video

TABLE = "defects.csv"
_COLUMNS = {"first_frame": (), "last_frame": (), "start": ("x1",), "end": ("x2",), "recording": ("file", "source")}
_STRETCHES, _LEAST_STRETCH = 12, 24


def load(config: LaserConfig) -> Dataset:
    """`samples` has the catalogue's columns, and:

    recording  the video, or the folder of a still
    position   the frame's number in that, from 0
    defects    (number, start, end) of each known defect in the frame; None without a table of them
    """
    path = config.data.path
    if config.data.healthy and not config.data.healthy.exists():
        raise DataError(Problem("no such file or folder (data.healthy).", str(config.data.healthy)))
    files = pd.DataFrame({"path": media_files(path)})
    files["position"] = files.groupby(files["path"].map(lambda file: file.parent)).cumcount()
    found = catalogue(files, config.data, frames_a_second=None)
    samples, fields = found.samples, found.fields()
    video = samples["time_s"].notna()
    samples["recording"] = samples["path"].where(video, samples["path"].map(lambda file: file.parent))
    samples["position"] = samples["frame"].where(video, samples["position"])
    if not config.data.groups:
        stretch = samples["position"] // max(_LEAST_STRETCH, -(-len(samples) // _STRETCHES))
        samples["group"] = samples.groupby(["recording", stretch], sort=False).ngroup()
        fields["grouped_by"] = "stretches of the recording"
    table = (path if path.is_dir() else path.parent) / TABLE
    samples["defects"] = _known_defects(samples, table, config, found.problems) if table.is_file() else None
    return Dataset(**fields)


def _known_defects(samples: pd.DataFrame, path: Path, config: LaserConfig, problems: list[Problem]) -> pd.Series | None:
    table = read_table(path, config.data, _COLUMNS)
    if "recording" not in table and _has_neighbours(config):
        doubt = "lies beside several videos, so it is not used. Name each defect's video in a column `recording`."
        problems.append(Problem(doubt, str(path)))
        return None
    known: list[list[tuple[int, float, float]]] = [[] for _ in range(len(samples))]
    if len(table):  # a header alone says that there is no damage
        recordings = list(dict.fromkeys(samples["recording"]))
        table.require("first_frame", "last_frame", "start", "end", *(["recording"] if len(recordings) > 1 else []))
        rows = table.convert({name: "text" if name == "recording" else "number" for name in _COLUMNS})
        ordered = (rows["first_frame"] <= rows["last_frame"]) & (rows["start"] < rows["end"])
        if not ordered.all():
            fault = "needs first_frame up to last_frame, and start below end."
            raise DataError([Problem(fault, str(path), int(row)) for row in rows.index[~ordered]])
        named = match_files(rows["recording"], recordings) if "recording" in rows else recordings * len(rows)
        if not any(named):
            problems.append(Problem("names no recording of this data, so it is not used.", str(path)))
            return None
        for row, recording in zip(rows.itertuples(), named, strict=True):
            inside = (samples["recording"] == recording) & samples["position"].between(row.first_frame, row.last_frame)
            if not inside.any():
                problems.append(Problem("names no frame of this data, and is left out.", str(path), row.Index))
            for at in np.flatnonzero(inside):
                known[at].append((row.Index, row.start, row.end))
    return pd.Series(known, samples.index, object)


def _has_neighbours(config: LaserConfig) -> bool:
    """Whether the data is one video, beside others that the table could just as well describe."""
    path = config.data.path
    return path.is_file() and any(
        is_video(other) and other not in (path, config.data.healthy) for other in path.parent.glob("[!.]*")
    )


def describe(data: Dataset, config: LaserConfig) -> list[Section]:
    samples = data.samples
    sizes = samples.groupby(samples["recording"].map(str), sort=False)[["width", "height"]]
    table = sizes.first().assign(frames=sizes.size()).reset_index()
    frames = read_samples(samples.iloc[np.unique(np.linspace(0, len(data) - 1, 4).astype(int))], config.data.levels)
    pictures = [drawing.picture(frame.rgb, Path(frame.source).name, 640) for frame in frames]
    return [
        Section("Recordings", [table, "Each frame should show one bright line across the belt.", Gallery(pictures)])
    ]


def suggest(path: Path) -> tuple[dict[str, Any], list[str]]:
    found = f"Found {len(media_files(path)):,} pictures or videos. A folder's pictures are taken as consecutive frames."
    return {}, [found, "Set mm_per_pixel, depth_mm_per_pixel and mm_per_frame for sizes in millimetres."]
