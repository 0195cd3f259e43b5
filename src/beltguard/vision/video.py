"""Reading and writing video files."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import cv2
import numpy as np

from beltguard.core.errors import BeltguardError, DataError, Problem
from beltguard.core.files import replacing
from beltguard.vision.images import MAX_PIXELS

VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts", ".ts")

_SEEK_BEYOND = 300  # frames; nearer than this, decoding onward is quicker than seeking to a key frame
_ASSUMED_FPS = 25.0

os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


@dataclass(frozen=True)
class VideoInfo:
    frames: int
    """As the file states it, which can be a little off."""
    fps: float
    size: tuple[int, int]


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def probe(path: Path) -> VideoInfo:
    with _opened(path) as (_, info):
        return info


def readable_frames(path: Path) -> int:
    """How many frames can really be read, found by running off the end of the file."""
    with _opened(path) as (capture, info):
        start = max(0, info.frames - 30)
        if start:
            capture.set(cv2.CAP_PROP_POS_FRAMES, start)
        if tail := sum(iter(capture.grab, False)):
            return start + tail
    with _opened(path) as (capture, _):
        return sum(iter(capture.grab, False))


def read_video(path: Path, indices: Iterable[int] | None = None) -> Iterator[tuple[int, np.ndarray]]:
    """(index, RGB) for every frame, or for the rising `indices`. A file that ends well short of its length raises."""
    with _opened(path) as (capture, info):
        position, bgr = 0, None
        for index in count() if indices is None else indices:
            if not 0 <= index - position <= _SEEK_BEYOND and capture.set(cv2.CAP_PROP_POS_FRAMES, index):
                position = index
            while position <= index and capture.grab():
                position += 1
            if position <= index:
                if position == 0 or position < 0.9 * info.frames - 2:
                    raise DataError(Problem(f"is cut short: it ends at frame {position} of {info.frames}.", str(path)))
                return
            whole, bgr = capture.retrieve(bgr)  # one buffer serves every frame
            if not whole:
                raise DataError(Problem(f"is damaged at frame {index}.", str(path)))
            yield index, cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


@contextmanager
def video_writer(path: Path, fps: float, size: tuple[int, int]) -> Iterator["cv2.VideoWriter"]:
    """An MPEG-4 writer, which takes BGR frames; OpenCV's wheels cannot write H.264."""
    with replacing(path) as draft:
        writer = cv2.VideoWriter(str(draft), cv2.VideoWriter.fourcc(*"mp4v"), fps, size)
        if not writer.isOpened():
            raise BeltguardError(f"{path}: cannot write a video there.")
        try:
            yield writer
        finally:
            writer.release()
        try:
            probe(draft)  # OpenCV says nothing of a write that failed, but the index comes last
        except DataError:
            raise BeltguardError(f"{path}: the video could not be written. Is the disk full?") from None


def write_video(path: Path, frames: Iterable[np.ndarray], fps: float, size: tuple[int, int]) -> None:
    """Write RGB frames of `size` (width, height)."""
    with video_writer(path, fps, size) as writer:
        for rgb in frames:
            writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))


@contextmanager
def _opened(path: Path) -> Iterator[tuple["cv2.VideoCapture", VideoInfo]]:
    if not path.is_file():
        raise DataError(Problem("no such file.", str(path)))
    capture = cv2.VideoCapture(str(path.resolve()), cv2.CAP_FFMPEG)
    try:
        if not capture.isOpened():
            raise DataError(Problem("is not a video, or is damaged.", str(path)))
        size = int(capture.get(cv2.CAP_PROP_FRAME_WIDTH)), int(capture.get(cv2.CAP_PROP_FRAME_HEIGHT))
        if size[0] * size[1] > MAX_PIXELS:
            raise DataError(Problem(f"is past the limit of {MAX_PIXELS // 10**6} megapixels.", str(path)))
        fps = capture.get(cv2.CAP_PROP_FPS)
        frames = max(0, int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))
        yield capture, VideoInfo(frames, fps if fps > 0 else _ASSUMED_FPS, size)
    finally:
        capture.release()
