"""What the predictors of all camera jobs share: reading frames, and `--draw`."""

import os
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd

from beltguard.core.contract import Canvas, Predictor, Row, Stream
from beltguard.core.errors import UsageError
from beltguard.core.files import check_output
from beltguard.core.runtime import batched
from beltguard.vision.frames import Frame, count_frames, expand, media_files, read_frames, read_samples, read_still
from beltguard.vision.images import write_image
from beltguard.vision.video import is_video, probe, video_writer


class FramePredictor(Predictor):
    """A predictor whose items are frames. Each row starts with `source=frame.source, frame=frame.index`."""

    min_side: int | None = None
    """The least short side that the method needs, so that large JPEGs can be decoded smaller. None: full size."""
    table_suffixes = ()

    @abstractmethod
    def draw(self, rgb: np.ndarray, rows: Sequence[Row]) -> np.ndarray:
        """A frame's rows drawn on `rgb`, a copy of the frame at its original size."""

    def read(self, inputs: Sequence[Any]) -> Iterator[Frame]:
        return read_frames(inputs, self.config.data.levels, self.min_side)

    def read_samples(self, samples: pd.DataFrame) -> Iterator[Frame]:
        """The frames of a catalogue, read exactly as `predict` reads them."""
        return read_samples(samples, self.config.data.levels, self.min_side)

    def count(self, inputs: Sequence[Any]) -> int:
        return count_frames(inputs)

    @property
    def stills_stand_alone(self) -> bool:
        """Whether a still's rows owe nothing to the stills before it."""
        return type(self.stream()) is Stream

    def recordings(self, inputs: Sequence[Path]) -> list[list[Path]]:
        files = (file for one in inputs for file in media_files(one))
        runs = (list(run) for _, run in groupby(files, lambda file: file if is_video(file) else file.parent))
        return [part for run in runs for part in batched(run, 256 if self.stills_stand_alone else len(run))]

    def unknown(self, item: Frame, reason: str) -> Row:
        return super().unknown(item, reason) | {"frame": item.index}

    def annotated(self, frame: Frame, rows: Sequence[Row]) -> np.ndarray:
        """The frame at its original size, with its rows drawn."""
        if frame.path and frame.rgb.shape[1::-1] != frame.size:
            frame = read_still(frame.path, self.config.data.levels)
        return self.draw(frame.rgb.copy(), rows)

    def canvas(self, folder: Path, inputs: Sequence[Any], overwrite: bool) -> Canvas:
        return _FolderCanvas(self, _targets(folder, inputs, overwrite))


def _targets(folder: Path, inputs: Sequence[Any], overwrite: bool) -> dict[str, Path]:
    """Where each source is drawn, mirroring the folders below what the inputs have in common."""
    paths = [one.resolve() for one in inputs if isinstance(one, Path)]
    if any(path.is_dir() and folder.resolve().is_relative_to(path) for path in paths):
        raise UsageError(f"--draw {folder} lies in an input folder, among the originals. Choose a folder outside it.")
    ones = list(expand(inputs))
    files = {str(one): Path(os.path.abspath(one)) for one in ones if isinstance(one, Path)}  # noqa: PTH100 (keep links)
    parents = [os.path.abspath(one if one.is_dir() else one.parent) for one in inputs if isinstance(one, Path)]  # noqa: PTH100
    targets = {f"array {at}": folder / f"array-{at}.png" for at in range(len(ones) - len(files))}
    root = os.path.commonpath(parents) if parents else ""
    for source, file in files.items():
        kept = (".mp4",) if is_video(file) else (".png", ".jpg", ".jpeg")
        targets[source] = folder / (str(file.relative_to(root)) + ("" if file.suffix.lower() in kept else kept[0]))
    originals = {file.resolve() for file in files.values()}
    for target in targets.values():
        check_output(target, [target] if target.resolve() in originals else [], overwrite)
    return targets


class _FolderCanvas:
    def __init__(self, predictor: FramePredictor, targets: dict[str, Path]) -> None:
        self._predictor, self._targets = predictor, targets
        self._open_video = ExitStack()
        self._video: tuple[Path, Any] | None = None

    def add(self, items: Sequence[Frame], rows: Sequence[Row]) -> None:
        for frame in items:
            own = [row for row in rows if row["source"] == frame.source and row["frame"] == frame.index]
            rgb, target = self._predictor.annotated(frame, own), self._targets[frame.source]
            if frame.path is None or not is_video(frame.path):
                write_image(target, rgb)
                continue
            if self._video is None or self._video[0] != target:
                self.close()
                self._video = (
                    target,
                    self._open_video.enter_context(video_writer(target, probe(frame.path).fps, frame.size)),
                )
            self._video[1].write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))

    def close(self) -> None:
        self._open_video.close()
