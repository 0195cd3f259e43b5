"""YAML, read within limits."""

import re
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Any

import yaml

from beltguard.core.errors import DataError, Problem
from beltguard.core.files import read_text

MAX_MB = 1
MAX_DEPTH = 30
MAX_VALUES = 100_000
_STAYS_TEXT = re.compile(r"0[\dbx][\da-f_]*|\d+(?::\d\d?)+|\d+(?:_\d{1,2})+|yes|no|on|off", re.IGNORECASE)


class _Loader(yaml.SafeLoader):
    """YAML 1.1 would make the EPC 000123 the octal 83, the time 12:30 the number 750, and the class `no` false.

    They stay text here, and a setting that wants a number or a flag converts them.
    """

    def resolve(self, kind: Any, value: Any, implicit: Any) -> str:
        if kind is yaml.ScalarNode and _STAYS_TEXT.fullmatch(value):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


def read_yaml(path: Path, as_text: bool = False, encoding: str | None = None) -> Any:
    """Parse a file. With `as_text` every value stays a string, so class names such as `no` and `007` survive."""
    return parse_yaml(read_text(path, MAX_MB, encoding), str(path), as_text)


def parse_yaml(text: str, name: str, as_text: bool = False) -> Any:
    """Parse `text`, calling it `name` in errors."""
    try:
        _check_shape(text, name)
        return yaml.load(text, yaml.BaseLoader if as_text else _Loader)
    except yaml.MarkedYAMLError as error:
        row = error.problem_mark.line + 1 if error.problem_mark else None
        advice = (
            "Indent with spaces (plain ones: no tabs or no-break spaces), and put a Windows path in 'single quotes'."
        )
        raise DataError(Problem(f"not valid YAML: {error.problem}. {advice}", name, row)) from error
    except (yaml.YAMLError, ValueError) as error:
        raise DataError(Problem(f"not valid YAML: {error}", name)) from error


def _check_shape(text: str, name: str) -> None:
    """Refuse deep nesting, aliases that unfold without bound, and a key given twice (PyYAML keeps the last)."""
    values = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[yaml.CollectionStartEvent, int, set[str | None], Iterator[bool]]] = []
    for event in yaml.parse(text, yaml.SafeLoader):
        row = event.start_mark.line + 1 if event.start_mark else None
        if isinstance(event, yaml.CollectionEndEvent):
            start, before, *_ = opened.pop()
            sizes[start.anchor] = values - before
        elif isinstance(event, yaml.NodeEvent):
            if len(opened) > 0 and next(opened[-1][3]):
                keys, key = opened[-1][2], getattr(event, "value", None)
                if key in keys and key not in (None, "<<"):
                    raise DataError(Problem(f"the key '{key}' is given twice. Keep one.", name, row))
                keys.add(key)
            if isinstance(event, yaml.CollectionStartEvent):
                is_key = cycle([isinstance(event, yaml.MappingStartEvent), False])
                opened.append((event, values, set(), is_key))
                sizes[event.anchor] = MAX_VALUES  # what an alias inside its own anchor would cost
            values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_DEPTH or values > MAX_VALUES:
            limits = f"{MAX_DEPTH} levels of nesting or {MAX_VALUES:,} values, with aliases unfolded"
            raise DataError(Problem(f"is past the limit of {limits}.", name, row))
