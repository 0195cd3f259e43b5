"""Names for pieces of work, which change with whatever could change the result."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beltguard import __version__
from beltguard.core.config import Config
from beltguard.core.dataset import Dataset
from beltguard.core.files import content_key
from beltguard.workflow.scoring import Plan


def fingerprint(config: Config, plan: Plan) -> str:
    """Equal for two runs that would do the same work: the same settings, samples, labels, groups and other files."""
    others = config.model_dump(exclude={"data": {"path", "test"}, "train": {"weights_dir"}, "compare": True})
    return digest(config.plain() | {"compare": None}, others, _essence(plan.training), _essence(plan.test))


def digest(*values: Any) -> str:
    """A hash of nested values and of this release. A `Path` counts with the contents of its file or folder."""
    whole = hashlib.sha256()
    for piece in _pieces((__version__, *values)):
        whole.update(b"%d:" % len(piece))
        whole.update(piece)
    return whole.hexdigest()[:16]


def _essence(data: Dataset | None) -> Dataset | None:
    """`key` already stands for a picture's contents, so they are not read again."""
    if data is None:
        return None

    @cache
    def marked(path: Path) -> str:
        """Many samples may name one mask, video or folder. A folder's files are samples themselves."""
        return f"{path} {content_key(path) if path.is_file() else ''}"

    samples = data.samples.drop(columns=["path", "_look"], errors="ignore")
    for name in samples.columns[samples.dtypes.map(pd.api.types.is_object_dtype).to_numpy(bool)]:
        cells = [marked(cell) if isinstance(cell, Path) else cell for cell in samples[name]]
        samples[name] = pd.Series(cells, samples.index, dtype=object)
    return replace(data, samples=samples, cache={})


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, bytes):
        yield value
    elif isinstance(value, Path):
        files = sorted(value.rglob("*")) if value.is_dir() else [value]
        yield repr([(str(file), content_key(file)) for file in files if file.is_file()]).encode()
    elif isinstance(value, np.ndarray) and value.dtype != object:
        # Processors differ in the last bits of a cosine, and workers must agree on the name.
        yield (value.astype(np.float32) if value.dtype.kind == "f" else value).tobytes()
    elif isinstance(value, np.ndarray) and pd.api.types.infer_dtype(value) == "string":
        yield pd.util.hash_array(value).tobytes()
    elif isinstance(value, pd.DataFrame):
        yield from _pieces([(name, column.to_numpy()) for name, column in value.items()])
    elif isinstance(value, Mapping):
        yield from _pieces(list(value.items()))
    elif is_dataclass(value):
        yield from _pieces([getattr(value, field.name) for field in fields(value)])
    elif isinstance(value, list | tuple | np.ndarray):
        yield b"%d" % len(value)
        for part in value:
            yield from _pieces(part)
    else:
        yield repr(value).encode()
