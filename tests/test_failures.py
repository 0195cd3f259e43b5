"""A kill or a full disk, in a real process, leaves earlier results whole."""

import subprocess
import sys
from pathlib import Path

import pytest

import beltguard

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")

STORED = Path(__file__).parent / "stored" / "v1" / "rfid-mlp"
CONFIG = (
    f"job: rfid\ndata: '{STORED / 'input.csv'}'\nmethod: {{forest: false}}\nsplit: {{folds: 2}}\ntrain: {{epochs: 5}}"
)
KILLED_AT = """
import os, pkgutil, signal, sys
from beltguard.cli import main
module, name = sys.argv[1].split(":")
setattr(pkgutil.resolve_name(module), name, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
main(sys.argv[2:])
"""
PREDICT = ["predict", STORED / "model.beltguard", STORED / "input.csv", "--overwrite", "--out"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_kill_during_train_leaves_the_earlier_run_and_the_rerun_clears_up(cli):
    Path("rfid.yaml").write_text(CONFIG)
    folder = beltguard.train("rfid.yaml").folder
    before, command = contents(folder), ["train", "rfid.yaml", "--out", folder, "--set", "seed=1"]
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_AT, "beltguard.workflow.scoring:say", *command, "--overwrite"]
    )
    assert killed.returncode == -9 and contents(folder) == before
    assert "fold 1 is fitted already" in cli(*command).stderr
    assert sorted(path.name for path in folder.iterdir()) == sorted(before) and contents(folder) != before


def test_a_kill_during_predict_leaves_the_earlier_table():
    Path("rows.csv").write_text("earlier")
    killed = subprocess.run(
        [sys.executable, "-c", KILLED_AT, "beltguard.core.table_output:plain", *PREDICT, "rows.csv"]
    )
    assert killed.returncode == -9 and Path("rows.csv").read_text() == "earlier"


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx"])
def test_a_full_disk_during_predict_is_one_message(name):
    Path(name).write_text("earlier")
    program = (
        "import resource, beltguard.cli; resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)); beltguard.cli.main()"
    )
    full = subprocess.run([sys.executable, "-B", "-c", program, *PREDICT, name], capture_output=True, text=True)
    assert full.returncode == 1 and full.stderr.startswith("Error: ") and full.stderr.count("\n") == 1
    assert contents(Path()) == {name: b"earlier"}
