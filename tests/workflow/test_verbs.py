import subprocess
import sys
from pathlib import Path

import pytest

import beltguard
from tests.workflow import toy


@pytest.fixture
def model(config):
    Path("one.txt").write_text("1")
    return beltguard.train(config).model.path


def test_predict_prints_a_row_for_every_input_and_names_the_unreadable(model, cli):
    Path("bad.txt").write_text("")
    result = cli("predict", model, "bad.txt", "one.txt")
    assert result.stdout == "source,label,status,reason\nbad.txt,unknown,unknown,is empty.\none.txt,b,ok,\n"
    assert result.exit_code == 1 and "bad.txt: is empty." in result.stderr


def test_only_adjustable_settings_change_a_trained_model(model, cli):
    assert "one.txt,a" in cli("predict", model, "one.txt", "--set", "shift=1").stdout
    assert beltguard.load(model).predict("one.txt", shift=1)["label"].item() == "a"
    refused = cli("predict", model, "one.txt", "--set", "seed=1")
    assert refused.exit_code == 2 and "cannot be set" in refused.stderr


def test_predict_writes_over_no_input_earlier_result_or_open_workbook(model, cli):
    assert "is an input" in cli("predict", model, "days.csv", "--out", "days.csv", "--overwrite").stderr
    assert "is an input" in cli("predict", model, ".", "--out", "days.csv", "--overwrite").stderr
    assert cli("predict", model, "one.txt", "--out", "plan.xlsx").exit_code == 0
    assert "already exists" in cli("predict", model, "one.txt", "--out", "plan.xlsx").stderr
    Path("~$plan.xlsx").touch()
    assert "open in Excel" in cli("predict", model, "one.txt", "--out", "plan.xlsx", "--overwrite").stderr


def test_compare_uses_the_same_folds_survives_a_failure_and_resumes(config):
    settings = {"compare": [{"shift": [0, 1]}, {"method.mood": ["broken"]}]}
    first = beltguard.compare(config, settings=settings)
    assert list(first.table["problem"]) == ["", "", "It is broken."] and first.table["accuracy"].notna().sum() == 2
    assert [list(data.groups) for data in toy.fits[:6]] == [list(data.groups) for data in toy.fits[6:]]
    assert "1 of 3 combinations did not run" in first.report.read_text()
    again = beltguard.compare(config, settings=settings)
    assert again.folder == first.folder and len(toy.fits) == 12 and again.table.equals(first.table)


@pytest.mark.parametrize("changed", ["days.csv", "later.csv"])
def test_compare_reuses_nothing_after_labels_change(config, write_data, changed):
    write_data("later.csv", start=15)
    settings = {"compare": {"shift": [0]}, "data.test": "later.csv"}
    first = beltguard.compare(config, "out", settings)
    write_data(changed, lambda day: "ab"[day < 19], start=15 * (changed == "later.csv"))
    again = beltguard.compare(config, "out", settings, overwrite=True)
    assert len(toy.fits) == 2 and again.table["accuracy"].item() != first.table["accuracy"].item()


def test_compare_checks_every_combination_first(config, cli):
    result = cli("compare", config, "--set", "compare={method.mood: [steady, stedy]}")
    assert result.exit_code == 2 and not toy.fits


def test_init_writes_a_config_that_trains(write_data, cli):
    result = cli("init", "toy", write_data("my days.csv"), "--out", "configs/new.yaml")
    assert "# 20 groups: days." in result.stdout and "path: ../my days.csv" in result.stdout
    assert "# shift: 0" in result.stdout
    assert cli("train", "configs/new.yaml").exit_code == 0
    assert cli("init", "toy", "my days.csv", "--out", "configs/new.yaml").exit_code == 2


def test_check_names_every_problem_and_trains_nothing(config, cli):
    assert "100 samples." in cli("check", config).stdout
    with Path("days.csv").open("a") as file:
        file.write("\nbad,a,day 1" * 30)
    result = cli("check", config)
    assert result.exit_code == 1 and result.stdout.count("is not a number") == 30 and not toy.fits


def test_help_loads_nothing_heavy():
    program = "import sys, beltguard.cli; sys.exit(str({'numpy', 'pydantic', 'rich', 'yaml'} & set(sys.modules) or 0))"
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr.strip() == "0"


def test_a_grid_of_two_settings_is_also_shown_as_a_cross_table(config):
    grid = {"compare": {"shift": [0, 1], "seed": [0, 1, 2]}, "split.folds": 1}
    assert "<th>shift</th><th>0</th><th>1</th><th>2</th>" in beltguard.compare(config, settings=grid).report.read_text()
