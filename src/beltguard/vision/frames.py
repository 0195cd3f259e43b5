"""Frames from files, folders, video and arrays, decoded ahead of their use."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, count, groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core.contract import Item
from beltguard.core.errors import DataError, Problem
from beltguard.core.files import walk_files
from beltguard.core.runtime import map_ahead, read_ahead
from beltguard.vision.images import IMAGE_SUFFIXES, Levels, decode, to_rgb8
from beltguard.vision.video import VIDEO_SUFFIXES, is_video, probe, read_video

MEDIA_SUFFIXES = (*IMAGE_SUFFIXES, *VIDEO_SUFFIXES)

_NOTHING = np.zeros((0, 0, 3), np.uint8)


@dataclass(frozen=True, kw_only=True, eq=False)
class Frame(Item):
    rgb: np.ndarray
    """Upright 8-bit RGB. It can be smaller than `size`, so scale coordinates by `size`."""
    size: tuple[int, int]
    """Width and height of the upright original."""
    index: int = 0
    """The frame's number in its video; 0 for a still."""
    path: Path | None = None


def media_files(path: Path) -> list[Path]:
    """The pictures and videos in a folder, or the one file."""
    return list(each_media_file(path))


def each_media_file(path: Path) -> Iterator[Path]:
    files = walk_files(path, MEDIA_SUFFIXES) if path.is_dir() else iter([path])
    if (first := next(files, None)) is None:
        raise DataError(Problem("holds no pictures or video.", str(path)))
    return chain([first], files)


def expand(inputs: Sequence[Any]) -> Iterator[Path | np.ndarray]:
    """Files and single pictures, from paths, pictures and stacks of pictures."""
    for given in inputs:
        if isinstance(given, Path):
            yield from each_media_file(given)
        elif isinstance(given, np.ndarray):
            yield from given if given.ndim == 4 else [given]
        else:
            raise DataError(f"This job takes paths and RGB arrays; got {type(given).__name__}.")


def count_frames(inputs: Sequence[Any]) -> int:
    total = 0
    for one in expand(inputs):
        with suppress(DataError):
            total += probe(one).frames if isinstance(one, Path) and is_video(one) else 1
    return total


def read_frames(inputs: Sequence[Any], levels: Levels | None, min_side: int | None = None) -> Iterator[Frame]:
    """Every frame of the inputs, in order. What cannot be read gives a frame with a `problem`."""
    arrays = count()
    for kind, run in groupby(expand(inputs), lambda one: is_video(one) if isinstance(one, Path) else None):
        ones: Iterator[Any] = run
        if kind is None:
            for pixels in ones:
                rgb = to_rgb8(pixels, levels)
                yield Frame(source=f"array {next(arrays)}", rgb=rgb, size=(rgb.shape[1], rgb.shape[0]))
        elif kind:
            for path in ones:
                yield from read_ahead(video_frames(path))
        else:
            yield from map_ahead(lambda path: read_still(path, levels, min_side), ones)


def read_samples(samples: pd.DataFrame, levels: Levels | None, min_side: int | None = None) -> Iterator[Frame]:
    """One frame for each row (`path`, `frame`) of a catalogue. Video is quickest in rising order of frames."""
    pairs = zip(samples["path"], samples["frame"].tolist(), strict=True)
    for video, run in groupby(pairs, lambda pair: pair[0] if is_video(pair[0]) else None):
        if video is None:
            frames = map_ahead(lambda pair: read_still(pair[0], levels, min_side), run)
        else:
            frames = read_ahead(video_frames(video, [index for _, index in run]))
        for frame in frames:
            if frame.problem:
                raise DataError(Problem(frame.problem, frame.source))
            yield frame


def read_still(path: Path, levels: Levels | None = None, min_side: int | None = None) -> Frame:
    try:
        decoded = decode(path, min_side)
        rgb = to_rgb8(decoded.pixels, levels)
    except DataError as error:
        return _unreadable(path, str(path.parent), error)
    return Frame(source=str(path), origin=str(path.parent), path=path, rgb=rgb, size=decoded.size)


def video_frames(path: Path, indices: Iterable[int] | None = None) -> Iterator[Frame]:
    name, index = str(path), -1
    try:
        fps = probe(path).fps
        for index, rgb in read_video(path, indices):
            size = rgb.shape[1], rgb.shape[0]
            yield Frame(source=name, origin=name, path=path, rgb=rgb, size=size, index=index, time_s=index / fps)
    except DataError as error:
        yield _unreadable(path, name, error, index + 1)


def _unreadable(path: Path, origin: str, error: DataError, index: int = 0) -> Frame:
    problem = error.problems[0].message
    return Frame(source=str(path), origin=origin, path=path, rgb=_NOTHING, size=(0, 0), index=index, problem=problem)
