"""`init`: a commented config for the user's data."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

import beltguard
from beltguard.core import registry
from beltguard.core.config import Config
from beltguard.core.config_file import schema_fields, validate, with_changes, with_typed
from beltguard.core.errors import DataError, Problem, UsageError, summarise
from beltguard.core.files import check_output, replacing
from beltguard.core.progress import say
from beltguard.core.yaml_file import read_yaml
from beltguard.workflow.check import summary
from beltguard.workflow.train import load_data


def init(name: str, data: Path, paper: bool, out: Path | None, settings: Mapping[str, Any], overwrite: bool) -> Path:
    """Write the config and return its path. It is written only if the data loads with it."""
    job, method = registry.subject(name)
    out = out or Path(f"{method or job}{'-paper' if paper else ''}.yaml")
    check_output(out, [data], overwrite)
    if not data.exists():
        raise DataError(Problem("no such file or folder.", str(data)))
    start = _paper(job) if paper else {"job": job} | ({"method": {"name": method}} if method else {})
    suggest = registry.method(job, method).job.suggest
    try:
        suggested, remarks = suggest(data.resolve()) if suggest else ({}, [])
    except DataError:
        if not settings:
            raise
        suggested, remarks = {}, []  # the data may need the given settings, such as an encoding, to be read at all
    raw = with_typed(with_changes(start, {"data.path": str(data.resolve())} | suggested), settings)
    base = out.resolve().parent
    config, loaded = load_data(validate(raw, base))
    if loaded.problems:
        say(summarise(loaded.problems))
    raw["data"] = {key: _relative(value, base) for key, value in raw["data"].items()}
    lines = [
        *_comments([f"{registry.JOBS[job].title}.", *summary(loaded), *remarks]),
        yaml.safe_dump(raw, sort_keys=False, allow_unicode=True, default_flow_style=None if paper else False),
        *_comments(_other_settings(config, raw)),
    ]
    with replacing(out) as draft:
        draft.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return out


def _paper(job: str) -> dict[str, Any]:
    package = Path(beltguard.__file__).parent
    # The wheel holds the configs inside the package, and a checkout beside `src`.
    for folder in (package, package.parents[1]):
        if (path := folder / "configs" / "papers" / f"{job}.yaml").is_file():
            return read_yaml(path)
    raise UsageError(f"The {job} job has no paper experiment; leave out --paper.")


def _relative(value: Any, base: Path) -> Any:
    """A path from the config's folder, so that the two can move together, unless they are far apart."""
    if isinstance(value, str | Path) and Path(value).is_absolute():
        near = Path(value).is_relative_to(base.parent)
        return Path(os.path.relpath(value, base) if near else value).as_posix()
    return value


def _comments(texts: list[str]) -> list[str]:
    """Comment lines. A line break in a class or column name must not end the comment."""
    return ["# " + "".join(c if c.isprintable() else " " for c in line) for text in texts for line in text.splitlines()]


def _other_settings(config: Config, raw: dict[str, Any]) -> list[str]:
    """The job's own top-level settings that the file does not set, at their defaults."""
    values, lines = config.plain(), []
    for key, field in schema_fields(type(config)):
        if key in values and key not in raw and key not in Config.model_fields:
            setting = yaml.safe_dump({key: values[key]}, default_flow_style=True, width=1000).strip()[1:-1]
            lines.append(f"{setting}  # {(field.description or '').splitlines()[0] if field.description else ''}")
    return ["Other settings, at their defaults; docs/config.md has them all.", *lines] if lines else []
