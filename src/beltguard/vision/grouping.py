"""Which pictures must stay on one side of a split."""

import re
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from beltguard.core.errors import DataError, Problem, UsageError
from beltguard.core.files import by_ending
from beltguard.core.tables import read_table
from beltguard.vision.config import ImageData

THUMBNAIL_SIDE = 24
COPY_CORRELATION = 0.95
BLOCKS = 20
"""Neighbouring files or frames are gathered into about this many groups."""

GROUP_COLUMNS = {"file": ("path", "image", "filename", "source"), "group": ("scene", "recording", "day", "location")}
_ROBOFLOW_COPY = re.compile(r"(.+)\.rf\.[0-9a-z]+$", re.IGNORECASE)


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    """A tiny grey picture of zero mean and unit length, so that a dot product is a correlation."""
    step = max(1, min(pixels.shape[:2]) // (8 * THUMBNAIL_SIDE))
    small = cv2.resize(pixels[::step, ::step].astype(np.float32), (THUMBNAIL_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    grey = np.nan_to_num(small.mean(axis=2) if small.ndim == 3 else small, posinf=0, neginf=0)
    grey -= grey.mean()
    return grey / max(float(np.linalg.norm(grey)), 1e-3)


def shows_one_scene(samples: pd.DataFrame) -> bool:
    """Whether the stills mostly share one layout. Then even a few that look alike may be days apart."""
    thumbnails = samples["thumbnail"].dropna().tolist()
    return len(thumbnails) >= 30 and bool(np.linalg.norm(np.mean(thumbnails, axis=0)) > 0.5)


def near_copies(samples: pd.DataFrame, by_looks: bool = True) -> np.ndarray:
    """A number that copies share: equal files, Roboflow's augmented twins, and look-alikes under flips and turns.

    The frames of a fixed camera all look alike without being copies, so a very large set of look-alikes does not count.
    """
    stills = np.flatnonzero(samples["thumbnail"].notna())
    alike = np.arange(len(samples))
    if by_looks and len(stills):
        found = _look_alikes(np.stack(samples["thumbnail"].iloc[stills].tolist()))
        one_camera = np.bincount(found)[found] > min(200, max(12, len(stills) / 4))
        alike[stills] = np.where(one_camera, stills, len(samples) + found)
    matches = [_ROBOFLOW_COPY.match(path.stem) for path in samples["path"]]
    originals = np.array([match[1] if match else at for at, match in enumerate(matches)], object)
    return _joined(alike, samples["key"].to_numpy(), originals)


def groups(
    samples: pd.DataFrame, copies: np.ndarray, settings: ImageData, problems: list[Problem]
) -> tuple[np.ndarray, str]:
    """Each sample's group, and what the groups are."""
    if table := settings.groups_table:
        return _from_table(samples, copies, table, settings, problems), f"groups from {table.name}"
    if settings.groups == "folder":
        return np.array([str(path.parent) for path in samples["path"]], object), "folders"
    if "group" in samples:
        return samples["group"].to_numpy(), "groups"
    if settings.groups:
        raise UsageError(f"data.groups: '{settings.groups}' must be `folder`, or a table with file and group columns.")
    return _neighbours(samples, copies), "runs of neighbouring pictures and near copies"


def leaked(samples: pd.DataFrame, copies: np.ndarray, problems: list[Problem]) -> np.ndarray:
    """A mask of the held-out samples that have a copy among the training ones. Each is added to `problems`."""
    held, paths = samples["held_out"].to_numpy(bool), samples["path"].to_numpy()
    twins = dict(zip(copies[~held], paths[~held], strict=True))
    mask = held & np.isin(copies, copies[~held])
    for path, twin in dict(zip(paths[mask], copies[mask], strict=True)).items():
        problems.append(
            Problem(f"leaks: it is a near copy of the training file {twins[twin]}, so is not scored.", str(path))
        )
    return mask


def _look_alikes(thumbnails: np.ndarray) -> np.ndarray:
    """Number the sets of thumbnails that are linked by a high correlation."""
    flat = thumbnails.reshape(len(thumbnails), -1)
    labels = np.arange(len(flat))
    for start in range(0, len(flat), 256):
        chunk, close = thumbnails[start : start + 256], False
        for turned in (np.rot90(side, turns, (1, 2)) for side in (chunk, chunk[:, ::-1]) for turns in range(4)):
            close |= turned.reshape(len(chunk), -1) @ flat[: start + 256].T > COPY_CORRELATION
        for row in np.asarray(close):
            if len(linked := np.unique(labels[: len(row)][row])) > 1:
                labels[np.isin(labels, linked)] = linked[0]
    return labels


def _joined(*labellings: np.ndarray) -> np.ndarray:
    """Number the samples so that two which share a label in any labelling share a number."""
    codes = [pd.factorize(labels)[0] for labels in labellings]
    joined = np.arange(len(codes[0]))
    while True:
        before = joined
        for code in codes:
            joined = pd.Series(joined).groupby(code).transform("min").to_numpy()
        if (joined == before).all():
            return joined


def _neighbours(samples: pd.DataFrame, copies: np.ndarray) -> np.ndarray:
    """Cut each folder and video into runs. Copies all join the run of the first of them.

    Where there are many videos or folders, each stays whole, unless it is the only one of its class and part.
    The same position in two folders is not the same run.
    """
    videos = samples["time_s"].notna().to_numpy()
    origins = pd.Series(
        [str(path if video else path.parent) for path, video in zip(samples["path"], videos, strict=True)]
    )
    parts = samples["held_out"].to_numpy(bool) if "held_out" in samples else np.zeros(len(samples), bool)
    by_origin = origins.groupby([origins, parts])
    length = np.maximum(1, pd.Series(parts).groupby(parts).transform("size").to_numpy() // BLOCKS)
    length = np.minimum(length, np.maximum(1, by_origin.transform("size").to_numpy() // 5))
    runs = by_origin.cumcount().to_numpy() // length
    strata = samples["stratum"].to_numpy() if "stratum" in samples else parts
    one_of_several = origins.groupby([parts, strata]).transform("nunique").to_numpy() > 1
    if origins[videos].nunique() >= 10:
        runs[videos & one_of_several] = 0
    if origins[~videos].nunique() >= BLOCKS:  # so many folders are scenes or days
        runs[~videos & one_of_several] = 0
    numbers = origins.groupby([origins, parts, runs], sort=False).ngroup()
    return numbers.groupby(copies).transform("first").to_numpy()


def _from_table(
    samples: pd.DataFrame, copies: np.ndarray, path: Path, settings: ImageData, problems: list[Problem]
) -> np.ndarray:
    """Match each file by the longest ending of its path that the table gives one group."""
    table = read_table(path, settings, GROUP_COLUMNS)
    table.require("file", "group")
    rows = table.convert({"file": "text", "group": "name"}).itertuples(index=False)
    files = list(dict.fromkeys(samples["path"]))
    named = dict(zip(files, by_ending(files, (row for row in rows if row.group)), strict=True))
    if not any(named.values()):
        raise DataError(Problem(f"names none of the pictures in its column '{table.header('file')}'.", str(path)))
    note = f"has no single group in {path.name}, so is grouped with its near copies."
    problems += [Problem(note, str(file)) for file, group in named.items() if group is None]
    given = pd.Series([named[file] for file in samples["path"]], dtype=object)
    return (
        given.fillna(given.groupby(copies).transform("first"))
        .fillna(pd.Series(copies).map("copies {}".format))
        .to_numpy()
    )
