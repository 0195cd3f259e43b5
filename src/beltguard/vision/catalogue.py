"""From picture and video files to the rows of a `Dataset`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core.errors import DataError, Problem
from beltguard.core.files import content_key
from beltguard.core.looks import look
from beltguard.core.progress import track
from beltguard.core.runtime import map_ahead
from beltguard.vision import grouping
from beltguard.vision.config import ImageData
from beltguard.vision.images import decode, fit_levels
from beltguard.vision.video import is_video, probe, readable_frames


@dataclass(frozen=True)
class Catalogue:
    """Readable frames, and what a `Dataset` needs to know of them.

    `samples` has the caller's columns and `path`, `frame`, `time_s` (NaN for a still), `width`, `height`, `key` and
    `group`.
    """

    samples: pd.DataFrame
    problems: list[Problem]
    grouped_by: str
    resolved: dict[str, Any]

    def fields(self) -> dict[str, Any]:
        """The arguments of a `Dataset`."""
        return dict(vars(self))


@dataclass(frozen=True)
class _Scan:
    rows: Sequence[dict[str, Any]] = ()
    deep_range: tuple[float, float] | None = None
    problem: Problem | None = None


def catalogue(files: pd.DataFrame, settings: ImageData, frames_a_second: float | None = 1.0) -> Catalogue:
    """Check, hash and group the files in the column `path`; other columns are carried over to their frames.

    A video gives `frames_a_second` rows a second, or with None a row for every frame. Unreadable files are left out
    and named. So are pictures marked `held_out` that have a twin among the others. A `group` column is kept as it is,
    unless `data.groups` names something else.
    """
    paths = list(files["path"])
    scans = list(track(map_ahead(lambda path: _scan(path, frames_a_second), paths), "Reading pictures", len(paths)))
    problems = [scan.problem for scan in scans if scan.problem]
    rows = [given | row for given, scan in zip(files.to_dict("records"), scans, strict=True) for row in scan.rows]
    if not rows:
        raise DataError([*problems, Problem("holds no readable pictures.", str(settings.path))])
    samples = pd.DataFrame(rows)
    copies = grouping.near_copies(samples)
    samples["group"], grouped_by = grouping.groups(samples, copies, settings, problems)
    if "held_out" in samples:
        if grouping.shows_one_scene(samples):
            copies = grouping.near_copies(samples, by_looks=False)
        samples = samples[~grouping.leaked(samples, copies, problems)].reset_index(drop=True)
    levels = settings.levels or fit_levels(scan.deep_range for scan in scans if scan.deep_range)
    resolved = {"data.levels": list(levels)} if levels else {}
    samples["_look"] = samples["thumbnail"].map(look, na_action="ignore")
    return Catalogue(samples.drop(columns="thumbnail"), problems, grouped_by, resolved)


def _scan(path: Path, frames_a_second: float | None) -> _Scan:
    try:
        if is_video(path):
            return _Scan(_video_rows(path, frames_a_second))
        decoded = decode(path, min_side=grouping.THUMBNAIL_SIDE)
    except DataError as error:
        return _Scan(problem=Problem(f"{error.problems[0].message} It is left out.", str(path)))
    pixels, (width, height) = decoded.pixels, decoded.size
    row = {"frame": 0, "time_s": math.nan, "width": width, "height": height, "key": content_key(path)}
    deep_range = None
    if pixels.dtype != np.uint8 and (values := pixels[np.isfinite(pixels)]).size:  # a dead pixel may be NaN or infinite
        deep_range = float(values.min()), float(values.max())
    return _Scan([row | {"thumbnail": grouping.thumbnail(pixels)}], deep_range)


def _video_rows(path: Path, frames_a_second: float | None) -> list[dict[str, Any]]:
    info, file_key = probe(path), content_key(path)
    stride = max(1, round(info.fps / frames_a_second)) if frames_a_second else 1
    shared = {"width": info.size[0], "height": info.size[1], "thumbnail": None}
    return [
        shared | {"frame": index, "time_s": index / info.fps, "key": content_key(file_key, index)}
        for index in range(0, readable_frames(path), stride)
    ]
