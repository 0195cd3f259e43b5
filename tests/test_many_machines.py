"""`--jobs` and `--scheduler`, on real processes and a real Dask cluster on loopback."""

import os
import shutil
import socket
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import beltguard
from beltguard.core.errors import BeltguardError
from beltguard.workflow import archive, cluster, workers
from beltguard.workflow.workers import Workers

ROOT = Path(__file__).parents[1]
LOGS = ROOT / "data" / "rfid" / "logs"
CONFIG = {"job": "rfid", "data": LOGS, "method": {"forest": False}, "train": {"epochs": 15}, "split": {"folds": 3}}


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": None}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **loopback) as running,
        Client(running, set_as_default=False) as connected,
    ):
        yield connected


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return beltguard.train(CONFIG, tmp_path_factory.mktemp("serial"))


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(archive, "cache_folder", lambda: tmp_path / "cache")


def same_files(first, second):
    names = ("model.beltguard", "predictions.csv", "config.yaml")
    models = [beltguard.load(folder).predict(LOGS) for folder in (first, second)]
    return models[0].equals(models[1]) and all((first / n).read_bytes() == (second / n).read_bytes() for n in names[1:])


def die_once(marker):
    try:
        marker.touch(exist_ok=False)
    except FileExistsError:
        return os.environ["BELTGUARD_THREADS"]
    os._exit(9)


def test_folds_and_combinations_on_a_cluster_equal_the_serial_ones(client, serial, cli):
    address = client.scheduler.address
    assert same_files(beltguard.train(CONFIG, scheduler=address).folder, serial.folder)
    compared = beltguard.compare(CONFIG | {"compare": {"seed": [0]}}, scheduler=address)
    cell = compared.folder / compared.table["folder"][0]
    assert same_files(cell, serial.folder)
    written = (cell / "metrics.json").stat().st_mtime_ns
    again = beltguard.compare(CONFIG | {"compare": {"seed": [0]}}, scheduler=address)
    assert again.table.equals(compared.table) and (cell / "metrics.json").stat().st_mtime_ns == written


def test_a_worker_with_other_files_or_another_version_is_named(client, monkeypatch):
    with Workers(scheduler=client.scheduler.address) as pool:
        with pytest.raises(BeltguardError, match="missing or different on a worker"):
            list(pool.map(workers.check_sizes, {0: ({LOGS / "healthy" / "pass_1.csv": 1},)}))
        monkeypatch.setattr(workers, "__version__", "0.0")
        with pytest.raises(BeltguardError, match=r"not 0\.0\. Install the same"):
            list(pool.map(abs, {0: (1,)}))


def test_an_archive_gives_the_serial_rows_although_a_worker_is_killed(client, serial, cli, tmp_path):
    shutil.copytree(LOGS, "logs")
    Path("logs/empty.csv").touch()
    marker = tmp_path / "killed"

    def arm():
        from beltguard.workflow import archive

        archive.check_sizes = lambda expected: die_once(marker)

    client.run(arm)
    shared = cli("predict", serial.folder, "logs", "--scheduler", client.scheduler.address)
    alone = cli("predict", serial.folder, "logs")
    assert marker.exists() and shared.stdout == alone.stdout and alone.stdout.count("\n") > 11
    assert shared.exit_code == 1 and f"{Path('logs/empty.csv')}: is empty" in shared.stderr
    assert not list((tmp_path / "cache").rglob("*.json"))


def test_a_killed_process_loses_nothing_and_the_cores_are_shared_out(tmp_path, monkeypatch):
    monkeypatch.setenv("BELTGUARD_THREADS", "7")
    tasks = dict.fromkeys("abc", (tmp_path / "killed",))
    assert dict(Workers(jobs=2).map(die_once, tasks)) == dict.fromkeys("abc", "3")


def test_a_stopped_prediction_resumes_but_for_what_changed(serial, monkeypatch):
    files = sorted(shutil.copytree(LOGS, Path("logs")).rglob("*.csv"))
    model, predicted, predict = serial.model, [], archive._predict
    monkeypatch.setattr(archive, "_predict", lambda *task: predicted.append(task[1][0].name) or predict(*task))
    with closing(iter(model.prediction("logs", {}, None, False, 1, None))) as rows:
        next(row for row in rows if row["source"] == str(files[2]))
    stat = files[0].stat()
    files[0].write_text(files[0].read_text().replace(",-31.0,", ",-32.0,"))
    os.utime(files[0], ns=(stat.st_atime_ns, stat.st_mtime_ns))
    predicted.clear()
    model.predict("logs", jobs=1, min_confidence=0.1)
    assert len(predicted) == 10
    predicted.clear()
    pd.testing.assert_frame_equal(model.predict("logs", jobs=1), model.predict("logs"))
    assert predicted == [file.name for file in (files[0], *files[3:])]


def test_a_dead_scheduler_a_wrong_number_and_a_missing_extra_are_named(serial, cli, monkeypatch):
    monkeypatch.setattr(cluster, "WAIT_S", 0.2)
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        command = "predict", serial.folder, LOGS, "--scheduler", f"tcp://127.0.0.1:{unanswered.getsockname()[1]}"
        dead = cli(*command)
        assert dead.exit_code == 1 and "No Dask scheduler answers" in dead.stderr and not dead.stdout
        monkeypatch.setitem(sys.modules, "distributed", None)
        assert 'pip install ".[dask]"' in cli(*command).stderr
    assert cli("predict", serial.folder, LOGS, "--jobs", 0).exit_code == 2
