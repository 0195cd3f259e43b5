"""Every registered method goes through train, save, load, predict and evaluate on tiny simulated data.

`tests/<job>/quick.py` has `settings(method, folder)`, which gives the dotted settings that make a method's fit quick.
"""

import io
import json
import pickle
import shutil
import subprocess
import sys
from importlib import import_module
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import yaml

import beltguard
from beltguard.core import registry
from beltguard.workflow import train
from beltguard.workflow.demo import write_sample
from beltguard.workflow.fingerprint import fingerprint
from beltguard.workflow.run import FILES

LEADING = {
    "rfid": "source sample target label confidence",
    "repairs": "segment_id as_of risk next_repair next_repair_low next_repair_high",
    "tear": "source frame label score x1 y1 x2 y2",
    "blockage": "source frame score threshold alarm x1 y1 x2 y2",
    "roller": "source frame label confidence",
    "alignment": "source frame left right offset alarm",
}
PREDICT_ALONE = """
import sys
from beltguard.cli import main
main(sys.argv[1:], standalone_mode=False)
heavy = {"tensorflow", "keras", "torch", "matplotlib", "lifelines"} & set(sys.modules)
sys.exit(f"predict imported {heavy}" if heavy else 0)
"""


METHODS = [(job, method) for job in registry.JOBS for method in registry.method_names(job)]


@pytest.fixture(scope="module", params=METHODS, ids="-".join)
def case(request, tmp_path_factory):
    job, method = request.param
    folder = tmp_path_factory.mktemp(f"{job}-{method}")
    settings = import_module(f"tests.{job}.quick").settings(method, folder)
    config, sample = write_sample(registry.method(job, method).job, folder / "data", tiny=True)
    with mock.patch.object(train, "run_training", wraps=train.run_training) as spy:
        run = beltguard.train(config, folder / "run", {"method": {"name": method}} | settings)
    return SimpleNamespace(job=job, method=method, run=run, fresh=sample.fresh, experiment=spy.call_args.args[0])


def test_train_writes_a_scored_run(case):
    assert sorted(path.name for path in case.run.folder.iterdir()) == sorted(FILES)
    assert json.loads((case.run.folder / "metrics.json").read_text()) == case.run.metrics
    headline = next(iter(case.run.metrics["scores"].values()))
    assert headline["value"] is not None and headline["baseline"] is not None
    assert len(pd.read_csv(case.run.folder / "predictions.csv")) > 0
    html = case.run.report.read_text("utf-8")
    assert "The data is simulated" in html and "data:image/" in html and 'src="http' not in html


def test_the_file_alone_predicts_the_same_without_training_libraries(case, tmp_path):
    expected = case.run.model.predict(case.fresh)
    leading = LEADING[case.job].split()
    assert list(expected.columns[: len(leading)]) == leading
    assert list(expected.columns[-2:]) == ["status", "reason"]
    assert set(expected["status"]) <= {"ok", "unknown"} and "ok" in set(expected["status"])
    assert (expected["reason"] != "")[expected["status"] == "unknown"].all()

    copy = shutil.copy(case.run.model.path, tmp_path)
    command = [sys.executable, "-c", PREDICT_ALONE, "predict", copy, case.fresh]
    done = subprocess.run(command, capture_output=True, text=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    printed = pd.read_csv(io.StringIO(done.stdout))
    assert list(printed.columns) == list(expected.columns)
    numbers = expected.select_dtypes("float").columns
    pd.testing.assert_frame_equal(printed[numbers], expected[numbers], check_dtype=False, rtol=1e-4, atol=1e-3)


def test_a_finely_striped_frame_gets_the_same_rows_alone_and_among_others(case):
    if case.job in ("rfid", "repairs") or case.method != registry.JOBS[case.job].default_method:
        pytest.skip("for the default methods of the camera jobs")
    large = np.tile(np.array([[40], [220], [90]], np.uint8), (720, 427, 3))[:, :1280]
    frames = [large[:360, :640], large, large[::-1, ::-1]]
    together = beltguard.load(case.run.model.path).predict(frames)
    for at, frame in enumerate(frames[:2]):
        own, alone = together[together["source"] == f"array {at}"], case.run.model.predict(frame)
        numbers = [table[together.select_dtypes("number").columns].to_numpy(float) for table in (own, alone)]
        np.testing.assert_allclose(*numbers, rtol=1e-3, atol=1e-4)
        assert list(own["status"]) == list(alone["status"])


def test_the_work_can_be_shared_among_workers(case):
    config, plan = pickle.loads(pickle.dumps((case.experiment.config, case.experiment.plan)))
    assert fingerprint(config, plan) == case.experiment.name
    pd.testing.assert_frame_equal(case.run.model.predict(case.fresh, jobs=1), case.run.model.predict(case.fresh))


def test_evaluate_scores_fresh_data(case, tmp_path):
    result = beltguard.evaluate(case.run.model.path, case.fresh, tmp_path / "evaluation")
    assert result.metrics["samples"] > 0 and result.metrics["simulated"]
    assert next(iter(result.metrics["scores"].values()))["value"] is not None
    assert result.report.is_file()


def test_the_resolved_config_repeats_the_run(case, tmp_path):
    resolved = case.run.folder / "config.yaml"
    assert yaml.safe_load(resolved.read_text())["method"]["name"] == case.method
    again = beltguard.train(resolved, tmp_path / "again")
    pd.testing.assert_frame_equal(again.model.predict(case.fresh), case.run.model.predict(case.fresh))
    assert again.metrics["scores"] == case.run.metrics["scores"]
