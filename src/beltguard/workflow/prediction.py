"""`predict`: from inputs to rows."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing
from itertools import groupby
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from beltguard.core.contract import Canvas, Item, Predictor, Row
from beltguard.core.errors import BeltguardError, Problem
from beltguard.core.progress import track
from beltguard.core.runtime import batched


class Prediction:
    """The rows for some inputs, computed as they are iterated."""

    def __init__(self, predictor: Predictor, inputs: Any, draw: Path | None = None, overwrite: bool = False) -> None:
        given = inputs if isinstance(inputs, list | tuple | Iterator) else [inputs]
        self.inputs = [Path(one) if isinstance(one, str | PathLike) else one for one in given]
        if self.inputs and all(isinstance(one, Path) and not one.exists() for one in self.inputs):
            raise BeltguardError(f"No such file or folder: {', '.join(map(str, self.inputs))}")
        self.predictor = predictor
        self.columns = [*predictor.columns, "status", "reason"]
        self.unreadable: list[Problem] = []
        self.canvas = predictor.canvas(draw, self.inputs, overwrite) if draw else None

    def __iter__(self) -> Iterator[Row]:
        rows = self.in_order()
        if rank := self.predictor.rank_by(self.inputs):
            return iter(sorted(rows, key=lambda row: (1, 0) if pd.isna(row.get(rank)) else (0, -row[rank])))
        return rows

    def in_order(self) -> Iterator[Row]:
        """The rows in the order of the inputs."""
        items = track(self.predictor.read(self.inputs), "Predicting", self.predictor.count(self.inputs))
        yield from rows_of(self.predictor, items, self.canvas, self.unreadable)


def rows_of(
    predictor: Predictor, items: Iterable[Item], canvas: Canvas | None, unreadable: list[Problem]
) -> Iterator[Row]:
    """Drive a stream for each origin. What could not be read is added to `unreadable`."""
    with ExitStack() as stack:
        if canvas:
            stack.enter_context(closing(canvas))
        for _, of_origin in groupby(items, lambda item: item.origin):
            stream = predictor.stream()
            for refused, run in groupby(of_origin, lambda item: bool(item.problem)):
                for batch in batched(run, predictor.batch):
                    if refused:
                        unreadable += [Problem(item.problem, item.source) for item in batch]
                    rows = [predictor.unknown(item, item.problem) for item in batch] if refused else stream.push(batch)
                    if canvas and not refused:
                        canvas.add(batch, rows)
                    yield from map(_public, rows)
            yield from map(_public, stream.close())


def _public(row: Row) -> Row:
    """A row's private parts, such as a heat map, would pile up in a caller that keeps the rows."""
    return {"status": "ok", "reason": ""} | {key: value for key, value in row.items() if key[0] != "_"}
