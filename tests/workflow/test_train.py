import json
import zipfile

import pytest
import yaml

import beltguard
from beltguard.core import model_file
from beltguard.core.errors import DataError, ModelFileError
from beltguard.report import page
from beltguard.workflow import scoring
from beltguard.workflow.run import FILES, results_folder
from tests.workflow import toy


def accuracy(run):
    return run.metrics["scores"]["accuracy"]["value"]


def test_groups_stay_whole_unless_a_plain_protocol_is_asked_for(config):
    honest = beltguard.train(config)
    assert accuracy(honest) < 0.5 and "does not beat its baseline" in honest.metrics["verdict"]
    assert [len(data) for data in toy.fits] == [100, 80, 80, 80, 80, 80]
    for kind in ("kfold", "random"):
        flattered = beltguard.train(config, settings={"split": kind})
        assert accuracy(flattered) == 1 and "ignoring groups" in flattered.metrics["verdict"]


def test_a_single_held_out_part_scores_the_saved_model(config):
    run = beltguard.train(config, settings={"split.folds": 1})
    assert [len(data) for data in toy.fits] == [80] and run.metrics["samples"] == 20
    assert run.model.evaluate(config.with_name("days.csv")).metrics["scores"] == run.metrics["scores"]


def test_what_was_trained_on_is_never_scored(config, write_data):
    run = beltguard.train(config)
    with pytest.raises(DataError, match="all of it was in the model's training data"):
        run.model.evaluate("days.csv")
    later = write_data("later.csv", start=15)
    for scored in (run.model.evaluate(later), beltguard.train(config, settings={"data.test": "later.csv"})):
        assert (
            scored.metrics["samples"] == 75
            and "25 of 100 samples were in the training" in scored.metrics["problems"][0]
        )
    continued = beltguard.train(config, settings={"data.path": "later.csv", "train.from": str(run.model.path)})
    assert continued.metrics["samples"] == 75 and len(continued.model.stored.memory.keys) == 175


def test_the_resolved_config_holds_the_epochs_and_folds(config):
    resolved = yaml.safe_load(
        (beltguard.train(config, settings={"train.minutes": 1}).folder / "config.yaml").read_text()
    )
    assert (resolved["train"]["epochs"], resolved["train"]["minutes"], resolved["split"]["folds"]) == (3, None, 5)


def test_earlier_results_and_inputs_are_not_written_over(config, cli):
    assert [beltguard.train(config).folder.name for _ in range(2)] == ["toy", "toy-2"]
    refused = cli("train", config, "--out", "runs/toy")
    assert refused.exit_code == 2 and "--overwrite" in refused.stderr and len(toy.fits) == 12
    assert cli("train", config, "--out", "runs/toy", "--overwrite").exit_code == 0
    assert "is an input" in cli("train", "runs/toy/config.yaml", "--out", "runs/toy", "--overwrite").stderr


def test_a_full_disk_leaves_the_earlier_run_whole(config, cli, monkeypatch):
    folder = beltguard.train(config).folder
    before = {path.name: path.read_bytes() for path in folder.iterdir()}

    def full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(page, "write", full)
    failed = cli("train", config, "--out", folder, "--overwrite", "--set", "seed=5")
    assert failed.exit_code == 1 and "No space left" in failed.stderr
    assert {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()} == before


def test_a_stopped_run_keeps_its_model_and_the_same_call_resumes(config):
    stopped = beltguard.train(config, settings={"method.mood": "interrupted"})
    assert stopped.model.path.is_file() and "stopped early" in stopped.metrics["verdict"]
    assert beltguard.train(config).folder != stopped.folder
    resumed = beltguard.train(config, settings={"method.mood": "interrupted"})
    assert (
        resumed.folder == stopped.folder and resumed.metrics["scores"] and not list(resumed.folder.glob("unfinished*"))
    )


def test_a_rerun_fits_only_the_folds_that_a_stopped_run_lacked(config, monkeypatch):
    whole = beltguard.train(config)

    def stop_at_the_third_fold(message):
        if message.startswith("Scored 3"):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(scoring, "say", stop_at_the_third_fold)
        stopped = beltguard.train(config)
    toy.fits.clear()
    resumed = beltguard.train(config)
    assert len(toy.fits) == 2 and resumed.folder == stopped.folder
    assert resumed.metrics["scores"] == whole.metrics["scores"]


def test_two_runs_at_once_do_not_share_a_folder(config, cli):
    with results_folder(None, "toy", FILES, False) as busy:
        assert beltguard.train(config).folder != busy
        assert "Another run is writing" in cli("train", config, "--out", busy, "--overwrite").stderr


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("job=teer", "Did you mean 'tear'?"),
        ("train.epoch=3", "Unknown key 'train.epoch'. Did you mean 'train.epochs'?"),
        ("epochs=3", "Did you mean 'train.epochs'?"),
        ("method.name=nearst", "Did you mean 'nearest'?"),
        ("method.mood=stedy", "method.mood: 'stedy' is not valid. Did you mean 'steady'?"),
        ("train.minutes=-1", "train.minutes: Input should be greater than 0; got -1."),
        ("data.encoding=klingon", "data.encoding: not a known text encoding"),
        ("seed", "is not KEY=VALUE"),
    ],
)
def test_a_wrong_key_or_value_is_named_before_any_work(config, cli, setting, message):
    result = cli("train", config, "--set", setting)
    assert result.exit_code == 2 and message in result.stderr and not toy.fits


def test_a_config_may_be_typed_loosely_and_its_paths_count_from_it(config, tmp_path):
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs" / "a.yaml").write_text("Job: Toy\nData: ..\\days.csv\nmethod:\n  Mood: STEADY\ntrain:\n")
    assert beltguard.train("configs/a.yaml").model.config.data.path == tmp_path / "days.csv"


def test_class_names_stay_text_in_the_report(config, write_data):
    write_data(label=lambda day: ["<script>x</script>", "$\\frac$"][day % 2])
    html = beltguard.train(config).report.read_text()
    assert "<script>" not in html and "&lt;script&gt;" in html


def test_damaged_newer_oversized_and_foreign_model_files_are_refused(config, tmp_path, monkeypatch):
    path = beltguard.train(config).model.path
    (tmp_path / "cut").write_bytes(path.read_bytes()[:900])
    (tmp_path / "flipped").write_bytes(path.read_bytes().replace(b'"seed": 0', b'"seed": 1'))
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("manifest.json", json.dumps({"format_version": 99}))
    for name, cause in {"cut": "damaged", "flipped": "damaged", "newer": "Upgrade", "none": "no such"}.items():
        with pytest.raises(ModelFileError, match=cause):
            beltguard.load(name)
    with pytest.raises(ModelFileError, match="a tear model is needed"):
        beltguard.load(path, job="tear")
    monkeypatch.setattr(model_file, "MAX_UNPACKED_MB", 0)
    with pytest.raises(ModelFileError, match="limit"):
        beltguard.load(path)
