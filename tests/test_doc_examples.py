"""The examples of the README and of every page under docs/.

Every command is parsed, every config validated and every Python block run. On a job's page, the first block that trains
is also run, with tiny simulated data under the names that it uses. `demo` is run by .ci/run.
"""

import re
import shlex
import shutil
import tomllib
from importlib import import_module
from itertools import dropwhile
from pathlib import Path

import pandas as pd
import pytest
import yaml

from beltguard.cli import main
from beltguard.core import registry
from beltguard.core.config_file import load_config, read_raw, with_changes
from beltguard.core.errors import UsageError
from beltguard.core.yaml_file import parse_yaml
from beltguard.vision.frames import media_files, read_still
from beltguard.vision.video import write_video
from beltguard.workflow.compare import combinations
from beltguard.workflow.demo import write_sample

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SUBJECTS = {name: name for name in (*registry.JOBS, "laser")} | {"README": "roller"}
LIVE = ("watch", "record", "report")
# The README's steps are those of the roller's page, and architecture.md shows a part of a module.
NOT_RUN = ("roller", "architecture")


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)
    return [text for language, text in found if language in languages]


def commands(block):
    """The arguments of each line that calls beltguard."""
    lines = re.findall(r"^(?:\w+=\S+ |uv run (?:--\S+ )*)*beltguard [a-z-].*", block.replace("\\\n", " "), re.MULTILINE)
    return [list(dropwhile("beltguard".__ne__, shlex.split(line, comments=True)))[1:] for line in lines]


def parsed(arguments):
    verb, *rest = arguments
    return main.commands[verb].make_context(verb, rest).params


def assert_valid(page, raw, settings):
    """A part of a config must fit some method of the page's job or, on a general page, of any job."""
    named = SUBJECTS.get(page.stem.partition("-")[0])
    faults = []
    for job in [registry.subject(named)[0]] if named else registry.JOBS:
        for method in registry.method_names(job):
            config = with_changes({"job": job, "data": "."} | raw, settings)
            config = config | {"data": {"path": "."} | config["data"]}
            config["method"] = {"name": method} | config.get("method", {})
            try:
                return combinations(config, {}) if "compare" in raw else load_config(config)
            except UsageError as error:
                faults.append(str(error))
    pytest.fail(f"{raw} {settings}: {faults[0]}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_commands_and_configs_are_valid(page):
    for arguments in (one for block in blocks(page, "", "sh") for one in commands(block)):
        given = {} if arguments[0].startswith("-") else parsed(arguments)
        shipped = Path(given.get("config") or "").parts[:1] == ("configs",)
        if shipped or given.get("settings"):
            assert_valid(page, read_raw(ROOT / given["config"])[0] if shipped else {}, given["settings"])
    for raw in (parse_yaml(block, page.name) for block in blocks(page, "yaml")):
        if page.stem != "watch" and "sources" not in raw:  # site files have tests of their own
            assert_valid(page, raw, {})
    text, project = page.read_text("utf-8"), tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    named = re.findall(r"(?<![\w/.-])(?:scripts|configs|tests)/[\w/.-]+\.(?:py|yaml)", text)
    assert [name for name in named if not (ROOT / name).is_file()] == []
    assert set(re.findall(r'(?:--extra |"\.\[)([a-z]+)', text)) <= set(project["optional-dependencies"])


def stand_in(path, source):
    """Put simulated data where an example expects the user's, in the form that its name implies."""
    if path.suffix == ".mp4":
        frames = [read_still(file) for file in media_files(source) if "test" not in file.relative_to(source).parts]
        frames = [frame for frame in frames if frame.path.suffix == frames[-1].path.suffix]
        write_video(path, (frame.rgb for frame in frames), 1, frames[0].size)
    elif path.suffix == ".xlsx":
        with pd.ExcelWriter(path) as book:
            for table in source.glob("*.csv"):
                pd.read_csv(table).to_excel(book, sheet_name=table.stem, index=False)
    else:
        shutil.copytree(source if source.is_dir() else source.parent, path, ignore=shutil.ignore_patterns("fresh"))


def follow_first_steps(page, cli, folder):
    job, name = registry.subject(SUBJECTS[page.stem])
    name = registry.method_name(job, name)
    _, sample = write_sample(registry.method(job, name).job, folder, tiny=True)
    quick = {"split.folds": 1} | import_module(f"tests.{job}.quick").settings(name, folder)
    quick = [word for key, value in quick.items() for word in ("--set", f"{key}={yaml.safe_dump(value)}")]
    steps = next(steps for steps in map(commands, blocks(page, "", "sh")) if any(one[0] == "train" for one in steps))
    for arguments in (one for one in steps if one[0] != "demo" and not set(LIVE) & set(one[:2])):
        given = parsed(arguments)
        for path in filter(None, (given.get("data"), *given.get("inputs", ()))):
            if not path.exists():
                stand_in(path, folder / sample.config["data"]["path"] if arguments[0] == "init" else sample.fresh)
        result = cli(*arguments, *(quick if arguments[0] == "train" else ()))
        assert result.exit_code == 0 and (result.stdout or given["out"].is_file()), f"{arguments}: {result.stderr}"


@pytest.mark.parametrize(
    "page",
    [one for one in PAGES if (one.stem in SUBJECTS or blocks(one, "python")) and one.stem not in NOT_RUN],
    ids=lambda page: page.stem,
)
def test_examples_run(page, cli, tmp_path):
    programs = [compile(block, page.name, "exec") for block in blocks(page, "python")]
    for shipped in ("configs", "data"):
        shutil.copytree(ROOT / shipped, shipped)
    if page.stem in SUBJECTS:
        follow_first_steps(page, cli, tmp_path / "simulated")
    names = {}
    for program in programs:
        if not {"watch", "export_keras"} & set(program.co_names):  # these need a site, and a trained network
            exec(program, names)
