"""From a YAML file or a dict, plus `--set` changes, to a validated config."""

import copy
from collections.abc import Iterator, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from beltguard.core import registry
from beltguard.core.config import TABLE_SUFFIXES, Config, literal_choices
from beltguard.core.errors import DataError, UsageError, nearest
from beltguard.core.names import fold
from beltguard.core.yaml_file import read_yaml

ConfigSource = str | PathLike[str] | Mapping[str, Any]

# `method: svm` is short for `method: {name: svm}`.
_SHORT_FORMS = {"data": "path", "method": "name", "split": "kind"}


def read_raw(
    source: ConfigSource, shape: str = "a config is a YAML file with at least `job:` and `data:`"
) -> tuple[dict[str, Any], Path]:
    """The settings as written, and the folder that their paths count from. `shape` says what was expected."""
    if isinstance(source, Mapping):
        return dict(source), Path.cwd()
    try:
        raw = read_yaml(Path(source))
    except DataError as error:
        raise UsageError(str(error)) from error
    if not isinstance(raw, dict):
        raise UsageError(f"{source}: {shape}.")
    return raw, Path(source).resolve().parent


def load_config(source: ConfigSource, changes: Mapping[str, Any] | None = None) -> Config:
    """Read and validate a config. `changes` maps dotted keys to values."""
    raw, base = read_raw(source)
    return validate(with_typed(raw, changes or {}), base)


def with_typed(raw: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`raw` with the changes that were given to `--set`."""
    return with_changes(raw, typed_paths(changes, registry.method(*_subject(with_changes(raw, changes))).config))


def typed_paths(changes: Mapping[str, Any], schema: type[Config]) -> dict[str, Any]:
    """Let a path given to `--set` count from the current folder, as any typed path does, if it exists there."""
    paths = {fold(key) for key, field in schema_fields(schema) if _takes_a_path(field.annotation)} | {"data"}

    def is_path(key: str, value: Any) -> bool:
        is_table = fold(key) == "data.groups" and str(value).lower().endswith(TABLE_SUFFIXES)
        return (fold(key) in paths or is_table) and isinstance(value, str | Path) and Path(value).exists()

    return {key: str(Path(value).resolve()) if is_path(key, value) else value for key, value in changes.items()}


def with_changes(raw: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `raw` with each dotted key set."""
    result = _long_form(copy.deepcopy(dict(raw)))
    for dotted, value in changes.items():
        *parents, last = dotted.split(".")
        node = result
        for part in parents:
            key = _key(node, part)
            if not isinstance(node.get(key), dict):
                node[key] = {}
            node = node[key]
        node[_key(node, last)] = copy.deepcopy(value)
        result = _long_form(result)
    return result


def changed(config: Config, changes: Mapping[str, Any]) -> Config:
    """`config` with some dotted keys set, validated again."""
    return validate(with_changes(config.plain(), changes)) if changes else config


def validate(raw: Mapping[str, Any], base: Path | None = None) -> Config:
    """Check `raw` against its method's schema. Paths count from `base`, or stay as they are without one."""
    raw = with_changes(raw, {})
    job, name = _subject(raw)
    schema = registry.method(job, name).config
    try:
        return schema.model_validate(with_changes(raw, {"job": job, "method.name": name}), context={"base": base})
    except ValidationError as error:
        raise UsageError("\n".join(dict.fromkeys(explain(schema, fault) for fault in error.errors()))) from None


def schema_fields(schema: type[BaseModel], prefix: str = "") -> Iterator[tuple[str, FieldInfo]]:
    """Every dotted key of a schema, sections included."""
    for name, field in schema.model_fields.items():
        key = prefix + (field.alias or name)
        yield key, field
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from schema_fields(kind, f"{key}.")


def _subject(raw: Mapping[str, Any]) -> tuple[str, str]:
    """The job and the method that a config names."""
    if raw.get(_key(raw, "job")) is None:
        raise UsageError(f"The config needs `job:`. Choose from: {', '.join(registry.JOBS)}.")
    job, method = registry.job_name(raw[_key(raw, "job")]), raw.get(_key(raw, "method"))
    return job, registry.method_name(job, method.get(_key(method, "name")) if isinstance(method, dict) else method)


def _takes_a_path(annotation: Any) -> bool:
    return annotation is Path or any(map(_takes_a_path, get_args(annotation)))


def _key(node: Mapping[str, Any], name: str) -> str:
    return next((key for key in node if fold(key) == fold(name)), name)


def _long_form(raw: dict[str, Any]) -> dict[str, Any]:
    for section, main in _SHORT_FORMS.items():
        key = _key(raw, section)
        if isinstance(raw.get(key), str | PathLike):
            raw[key] = {main: raw[key]}
    return raw


def explain(schema: type[BaseModel], fault: Any) -> str:
    """One of pydantic's faults, as a sentence that names the key and the remedy."""
    fields = dict(schema_fields(schema))
    place = [str(part) for part in fault["loc"]]
    key, value = ".".join(place), fault["input"]
    if fault["type"] == "extra_forbidden":
        section = ".".join(part for part in place[:-1] if not part.isdigit())
        if elsewhere := [known for known in fields if known.rpartition(".")[2] == place[-1]]:
            return f"Unknown key '{key}'. Did you mean '{elsewhere[0]}'?"
        return f"Unknown key '{key}'. " + nearest(key, [k for k in fields if k.rpartition(".")[0] == section])
    if fault["type"] == "missing":
        return f"The config needs '{'data.path' if key == 'data' else key}'."
    while place and ".".join(place) not in fields:  # pydantic appends list positions and the members of a union
        place.pop()
    key = ".".join(place) or "config"
    if fault["type"] == "literal_error" and key in fields and (choices := literal_choices(fields[key].annotation)):
        return f"{key}: '{value}' is not valid. {nearest(value, choices)}"
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{key}: {message}." if isinstance(value, dict) else f"{key}: {message}; got {value!r}."
