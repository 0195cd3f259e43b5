"""Write docs/config.md from the config schemas. A test fails when the page is out of date."""

import json
from pathlib import Path

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from beltguard.core import registry
from beltguard.core.config import Config, literal_choices
from beltguard.core.config_file import schema_fields
from beltguard.monitor.site import Site, SourceSettings

PAGE = Path(__file__).parents[1] / "docs" / "config.md"
INTRODUCTION = """# Config reference

<!-- Written by scripts/config_reference.py; edit the schemas' docstrings, not this page. -->

A config needs only `job` and `data.path`. Paths count from the config file. Keys and fixed choices match in any case.
`method: svm`, `data: log.csv` and `split: kfold` are short for setting `method.name`, `data.path` and `split.kind`.
Keys marked * can be changed on a trained model with `--set`, as can the `data` keys that say how to read a file.
"""


def rows(schema: type[BaseModel]) -> dict[str, str]:
    adjustable = getattr(schema, "adjustable", ())
    return {
        key: f"| `{key}`{' *' if key in adjustable else ''} | {default(field)} | {meaning(field)} |"
        for key, field in schema_fields(schema)
        if not (isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel))
    }


def default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.get_default(call_default_factory=True))
    return "" if value in (None, {}, []) else f"`{value if isinstance(value, str) else json.dumps(value)}`"


def meaning(field: FieldInfo) -> str:
    text = " ".join((field.description or "").split()).replace("|", "\\|")
    choices = literal_choices(field.annotation)
    if any(f"`{choice}`" not in text for choice in choices):
        text += " One of " + ", ".join(f"`{choice}`" for choice in sorted(choices)) + "."
    return text


def table(heading: str, lines: list[str]) -> str:
    return "\n".join([heading, "", *(["| Key | Default | Meaning |", "|---|---|---|", *lines, ""] if lines else [])])


def page() -> str:
    common = list(rows(Config).values())
    parts = [
        INTRODUCTION,
        table("## All jobs", [line.replace("`method.name` | required", "`method.name` | ") for line in common]),
    ]
    for job, entry in registry.JOBS.items():
        names = sorted(registry.method_names(job), key=lambda name: name != entry.default_method)
        own = {
            name: {key: line for key, line in rows(registry.method(job, name).config).items() if line not in common}
            for name in names
        }
        shared = [line for key, line in own[names[0]].items() if not key.startswith("method.")]
        parts.append(table(f"## {job}", shared))
        for name in names:
            lines = [line for key, line in own[name].items() if line not in shared and key != "method.name"]
            heading = f"### Method `{name}`{' (the default)' if name == names[0] else ''}"
            parts.append(table(heading, lines) if lines else f"{heading}\n\nIt has no settings of its own.\n")
    site = [line for key, line in rows(Site).items() if not key.startswith("sources.")]
    parts.append(table("## The site file of `watch`\n\nA section's required keys count only if it is given.", site))
    parts.append(table("### Each source", list(rows(SourceSettings).values())))
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
