"""`predict --jobs`: an archive's recordings, shared among workers, with each one's rows kept until all are done."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from uuid import UUID, uuid4

import numpy as np

from beltguard.core.config_file import typed_paths
from beltguard.core.contract import Canvas, Predictor, Row
from beltguard.core.errors import BeltguardError, Problem, UsageError
from beltguard.core.files import cache_folder, claimed, replacing
from beltguard.core.progress import bar, say
from beltguard.workflow.fingerprint import digest
from beltguard.workflow.model import Model, load
from beltguard.workflow.prediction import Prediction, rows_of
from beltguard.workflow.workers import SAME_FILES, Workers, check_sizes, sizes


@dataclass(frozen=True)
class _Order:
    """What all of a run's tasks share. Paths are absolute. A worker opens the model once for each `run`."""

    model: Path = field(compare=False)
    model_digest: str = field(compare=False)
    settings: dict[str, Any] = field(compare=False)
    draw: Path | None = field(compare=False)
    drawn_inputs: list[Path] = field(compare=False)
    run: UUID = field(default_factory=uuid4, repr=False)


class SharedPrediction(Prediction):
    """The rows of `Prediction`, in the same order."""

    def __init__(
        self,
        model: Model,
        settings: Mapping[str, Any],
        inputs: Any,
        draw: Path | None,
        overwrite: bool,
        workers: Workers,
    ) -> None:
        super().__init__(model.predictor(settings), inputs)
        if not all(isinstance(one, Path) for one in self.inputs):
            raise UsageError("jobs and scheduler are for files and folders, not for arrays or DataFrames.")
        self._workers = workers
        settings, whole = typed_paths(settings, model.method.config), [one.absolute() for one in self.inputs]
        drawing = (draw.absolute(), whole) if draw else (None, [])
        self._order = _Order(model.path.absolute(), digest(model.stored), settings, *drawing)
        named = [Path(value) for value in settings.values() if isinstance(value, str) and Path(value).is_absolute()]
        self._folder = cache_folder() / "unfinished" / digest(repr((self._order, whole)), named)
        if draw:  # what a stopped run drew is this run's own
            self.canvas = self.predictor.canvas(draw, self.inputs, overwrite or self._folder.is_dir())

    def in_order(self) -> Iterator[Row]:
        if (recordings := self.predictor.recordings(self.inputs)) is None:
            say(f"A {self.predictor.config.job} model reads its inputs together, so they are not shared out.")
            yield from super().in_order()
            return
        with claimed(self._folder) as ours:
            if not ours:
                raise UsageError("The same prediction is already running on this machine.")
            with self._workers:
                self._folder.mkdir(parents=True, exist_ok=True)
                yield from self._gather(recordings)
            shutil.rmtree(self._folder, ignore_errors=True)

    def _gather(self, recordings: Sequence[list[Path]]) -> Iterator[Row]:
        whole = [[file.absolute() for file in files] for files in recordings]
        earlier = {path.stem.partition("-")[0] for path in self._folder.glob("*.json")}
        kept, tasks = {}, {}
        for number, files in enumerate(whole):
            # Only a recording that was begun is read here, to see whether it has changed.
            if digest(repr(files)) in earlier and (path := self._folder / _name(files)).is_file():
                kept[number] = path
            else:
                tasks[number] = self._order, files, sizes(files)
        if kept:
            say(f"Resuming: {len(kept):,} of {len(recordings):,} recordings are done.")
        with closing(self._workers.map(_predict, tasks)) as results, bar("Predicting", len(recordings)) as update:
            for number, files in enumerate(recordings):
                while number not in kept:
                    finished, (name, content) = next(results)
                    kept[finished] = self._folder / name
                    with replacing(kept[finished]) as draft:
                        draft.write_text(content, "ascii")
                    update(len(kept))
                rows, unreadable = json.loads(kept[number].read_text("ascii"), object_hook=_restored)
                typed = {str(file.absolute()): str(file) for file in files}
                self.unreadable += [Problem(message, typed.get(source, source)) for message, source in unreadable]
                yield from (row | {"source": typed.get(row["source"], row["source"])} for row in rows)


def _name(files: list[Path]) -> str:
    return f"{digest(repr(files))}-{digest(files)}.json"


def _predict(order: _Order, files: list[Path], expected: Mapping[Path, int | None]) -> tuple[str, str]:
    """On a worker: the name and the content of one recording's result."""
    check_sizes(expected)
    name, unreadable = _name(files), list[Problem]()
    predictor, canvas = _opened(order)
    rows = list(rows_of(predictor, predictor.read(files), canvas, unreadable))
    return name, json.dumps([rows, [(one.message, one.file) for one in unreadable]], default=_storable)


@lru_cache(maxsize=1)
def _opened(order: _Order) -> tuple[Predictor, Canvas | None]:
    if not order.model.is_file() or digest((model := load(order.model)).stored) != order.model_digest:
        raise BeltguardError(f"{order.model} is missing or different on a worker. {SAME_FILES}")
    predictor = model.predictor(order.settings)
    return predictor, predictor.canvas(order.draw, order.drawn_inputs, True) if order.draw else None


def _storable(value: Any) -> Any:
    """A float32 keeps its type, so that it prints as it does without workers."""
    return {"float32": float(value)} if isinstance(value, np.float32) else value.tolist()


def _restored(stored: dict[str, Any]) -> Any:
    return np.float32(stored["float32"]) if stored.keys() == {"float32"} else stored
