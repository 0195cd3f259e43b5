"""Optional labels of where the edges are. They are used for scoring only."""

from pathlib import Path

import numpy as np
import pandas as pd

from beltguard.core.config import DataSettings
from beltguard.core.errors import DataError, Problem
from beltguard.core.files import match_files, read_text
from beltguard.core.tables import read_table

TABLE = "edges.csv"
_COLUMNS = {"file": ("image", "source", "path", "filename"), "frame": (), "left": ("left_50",), "right": ("right_50",)}


def read_edges(
    samples: pd.DataFrame, folder: Path, settings: DataSettings, problems: list[Problem]
) -> list[np.ndarray]:
    """For each sample, its labelled [left, right] in pixels if the belt runs down the picture, and if it runs across.

    A row of the folder's table comes first, then a YOLO outline. NaN: not labelled.
    """
    sizes = samples[["width", "height"]].to_numpy(float)[:, :, None]
    outlines = {path: _outline_edges(path, problems) for path in dict.fromkeys(samples["path"])}
    edges = np.array([outlines[path] for path in samples["path"]]) * sizes
    if (folder / TABLE).is_file():
        given = _table_edges(samples, folder / TABLE, settings, problems)[:, None, :]
        given = given * sizes if not (given > 1).any() else given
        edges = np.where(np.isnan(given), edges, given)
    return list(edges)


def _table_edges(samples: pd.DataFrame, path: Path, settings: DataSettings, problems: list[Problem]) -> np.ndarray:
    table = read_table(path, settings, _COLUMNS)
    table.require("file", "left", "right")
    rows = table.convert({"file": "text", "frame": "number", "left": "number", "right": "number"})
    if len(crossed := rows.index[rows["left"] >= rows["right"]]):
        raise DataError([Problem("left must be less than right.", str(path), int(row)) for row in crossed])
    rows = rows.dropna(subset=["left", "right"])
    files = match_files(rows["file"], samples["path"])
    if strays := [row for row, file in zip(rows.index, files, strict=True) if file is None]:
        note = f"names no single picture of this data, and is left out. {len(strays):,} rows are like that."
        problems.append(Problem(note, str(path), int(strays[0])))
    frames = rows["frame"].fillna(0) if "frame" in rows else [0] * len(rows)
    known = dict(zip(zip(files, frames, strict=True), rows[["left", "right"]].to_numpy(), strict=True))
    taken = list(zip(samples["path"], samples["frame"], strict=True))
    if unused := sum(file is not None for file, _ in known.keys() - set(taken)):
        note = f"labels {unused:,} frames that are not among the few a second taken from a video, so are not scored."
        problems.append(Problem(note, str(path)))
    return np.array([known.get(key, (np.nan, np.nan)) for key in taken])


def _outline_edges(picture: Path, problems: list[Problem]) -> np.ndarray:
    """Where the belt's YOLO outline crosses the middle row, and the middle column, as shares of the picture."""
    edges = np.full((2, 2), np.nan)
    parts = picture.with_suffix(".txt").parts
    if "images" not in parts:
        return edges
    at = len(parts) - 1 - parts[::-1].index("images")
    path = Path(*parts[:at], "labels", *parts[at + 1 :])
    lines = [line.split() for line in read_text(path, 10).splitlines() if line.strip()] if path.is_file() else []
    if not lines:
        return edges
    try:
        (line,) = lines
        points = np.array(line[1:], float).reshape(-1, 2)
    except ValueError:
        points = np.zeros((0, 2))
    if len(points) < 3 or not (np.abs(points - 0.5) < 0.6).all():
        problems.append(Problem("is not one outline (`0 x1 y1 x2 y2 ...`, from 0 to 1), and is left out.", str(path)))
        return edges
    for axis, (x, y) in enumerate((points.T, points.T[::-1])):
        cut = (y < 0.5) != (np.roll(y, 1) < 0.5)
        if cut.any():
            crossings = x[cut] + (0.5 - y[cut]) * (np.roll(x, 1) - x)[cut] / (np.roll(y, 1) - y)[cut]
            edges[axis] = crossings.min(), crossings.max()
    return edges
