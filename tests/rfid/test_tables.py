import json

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import beltguard
from beltguard.core.config_file import load_config
from beltguard.core.errors import DataError, UsageError
from beltguard.rfid import forest, sample
from beltguard.rfid.data import load
from beltguard.rfid.fitting import prepare
from beltguard.rfid.network.training import Descent


@pytest.fixture
def paper(tmp_path):
    sample.paper_table(np.random.default_rng(0), 20, (0.5, 4.0)).to_csv(tmp_path / "paper.csv", index=False)
    return tmp_path / "paper.csv"


@pytest.fixture
def levels(tmp_path):
    table = pd.DataFrame({"ID": range(40), "Label": ["healthy"] * 20 + ["cracked"] * 20})
    table["RSSI"] = np.random.default_rng(0).normal(np.repeat([-52, -55], 20), 0.4).round(2)
    table.to_csv(tmp_path / "levels.csv", index=False)
    return tmp_path / "levels.csv"


def loaded(path, **data):
    return load(load_config({"job": "rfid", "data": {"path": str(path)} | data}))


def test_one_model_answers_every_task_and_only_where_it_applies(fit, paper):
    run = fit(paper)
    assert run.model.config.data.features == ["resistance", "reactance", "s11_db", "gain"]
    assert {"cracked_balanced_accuracy", "region_accuracy", "width_mm_mae"} <= set(run.metrics["scores"])
    rows = run.model.predict(pd.read_csv(paper).iloc[[4, -1]])
    assert rows["target"].tolist() == ["cracked", "orientation", "width", "region", "width_mm"] * 2
    assert rows["label"][0] == "cracked" and np.isfinite(rows["value"][4])
    assert rows["label"][5:].tolist() == ["healthy", "none", "none", "none", "none"]


def test_far_or_missing_readings_are_unknown_with_the_reason(fit, levels):
    model = fit(levels).model
    assert model.config.data.features == ["rssi"], "a row number would give the label away"
    rows = model.predict(pd.DataFrame({"rssi": [-52, -55, -5300, -75, None], "note": "x"}))
    assert rows["label"].tolist() == ["healthy", "cracked", "unknown", "unknown", "unknown"]
    assert "units" in rows["reason"][2] and "divided by 100" in rows["reason"][2]
    assert "far outside" in rows["reason"][3] and "units" not in rows["reason"][3]
    assert rows["reason"][4] == "no value for rssi"
    assert model.predict(pd.DataFrame({"rssi": [-75]}), range_margin=10)["status"][0] == "ok"
    assert model.predict(pd.DataFrame({"rssi": [-53.5]}), min_confidence=0.99)["status"][0] == "unknown"
    assert "no column 'rssi'" in model.predict(pd.DataFrame({"gain": [1]}))["reason"][0]


def test_a_phase_column_is_circular(fit, tmp_path):
    phase = np.random.default_rng(0).normal(np.repeat([0, np.pi], 20), 0.2) % (2 * np.pi)
    pd.DataFrame({"phase": phase, "label": np.repeat(["a", "b"], 20)}).to_csv(tmp_path / "t.csv", index=False)
    rows = fit(tmp_path / "t.csv").model.predict(pd.DataFrame({"phase": [0.1, 0.1 + 2 * np.pi, 6.2, 3.1]}))
    assert rows["label"].tolist() == ["a", "a", "a", "b"]
    assert rows["confidence"][0] == pytest.approx(rows["confidence"][1])


def test_a_complex_column_gives_both_transmission_figures(tmp_path):
    (tmp_path / "t.csv").write_text("Impedance (ohm);state\n15,96 + j220,15;a\n(33.3-263.98j);b\n")
    assert loaded(tmp_path / "t.csv").features().to_numpy().tolist() == [[15.96, 220.15], [33.3, -263.98]]
    derived = loaded(tmp_path / "t.csv", features=["s11_db", "tau_db"]).features()
    assert derived.iloc[0].tolist() == pytest.approx([-0.27, -5.74], abs=0.005)


def touchstone_text(impedance_ohm):
    """A sweep of an inductive antenna that has this impedance at 915 MHz."""
    mhz = np.arange(860, 961, 10) + 0.0
    z = impedance_ohm.real + 1j * impedance_ohm.imag * mhz / 915
    rows = (f"{f:g} {s.real:.6f} {s.imag:.6f}" for f, s in zip(mhz, (z - 50) / (z + 50), strict=True))
    return "\n".join(["! Simulated tag antenna", "# MHz S RI R 50", *rows, ""])


def test_touchstone_files_train_and_predict(fit, paper, tmp_path):
    for label, crack in (("healthy", None), ("cracked", "vertical")):
        (tmp_path / "sweeps" / label).mkdir(parents=True)
        for number in range(6):
            text = touchstone_text(sample.sensor(crack, 2, 2)[0] + number / 5 * (1 + 1j))
            (tmp_path / "sweeps" / label / f"{number}.s1p").write_text(text)
    for model in (fit(tmp_path / "sweeps").model, fit(paper, features="impedance", targets="cracked").model):
        assert model.predict(tmp_path / "sweeps")["label"].tolist() == ["cracked"] * 6 + ["healthy"] * 6


def test_groups_and_repeated_rows_stay_together(levels):
    table = pd.read_csv(levels)
    pd.concat([table, table]).assign(Rig=np.arange(80) % 4).to_csv(levels, index=False)
    repeated = loaded(levels, features="rssi").groups
    assert (repeated[:40] == repeated[40:]).all()
    named = loaded(levels, groups="rig")
    assert len(set(named.groups)) == 4 and list(named.features()) == ["rssi"]
    with pytest.raises(UsageError, match="no column 'rug'"):
        loaded(levels, groups="rug")


def test_the_choice_of_features_changes_no_split(paper):
    splits = [pd.factorize(loaded(paper, features=name).groups)[0].tolist() for name in ("gain", "impedance")]
    assert splits[0] == splits[1] == list(range(80))


def test_coarse_readings_that_repeat_by_chance_are_still_scored(fit, levels, tmp_path):
    table = pd.read_csv(levels).drop(columns="ID").round()
    table.to_csv(levels, index=False)
    table[::-1].to_csv(tmp_path / "new.csv", index=False)
    assert fit(levels).model.evaluate(tmp_path / "new.csv").metrics["samples"] == 40


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("gain,colour\n1,a\n2,b\n", "data.targets"),
        ("gain,label\n1,a\n2,a\n", "at least two values"),
        ("gain,label\n1,a\n2,b\nhigh,a\n", "row 4: 'high'"),
        ("note,label\nx,a\ny,b\n", "no column of numbers"),
        ("gain,label\n", "no rows"),
    ],
)
def test_a_bad_table_is_explained(fit, tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(DataError, match=message):
        fit(tmp_path / "t.csv")


def test_evaluate_matches_classes_by_name(fit, levels, tmp_path):
    pd.DataFrame({"rssi": [-52.001, -55.001], "label": ["HEALTHY", "Cracked"]}).to_csv(
        tmp_path / "new.csv", index=False
    )
    metrics = fit(levels, {"method.forest": True}).model.evaluate(tmp_path / "new.csv").metrics
    assert metrics["scores"]["accuracy"]["value"] == metrics["details"]["forest"] == 1


def test_the_stored_forest_equals_scikit_learns(paper):
    prepared = prepare(loaded(paper, targets="region"))
    task, x = prepared.tasks[0], prepared.x
    theirs = RandomForestClassifier(10, max_leaf_nodes=forest.MAX_LEAVES, random_state=3).fit(x[task.rows], task.y)
    np.testing.assert_allclose(forest.outputs(forest.grow(prepared, 10, False, 3), 0, x), theirs.predict_proba(x), 1e-6)


def test_ctrl_c_keeps_a_network_for_every_target(fit, paper, monkeypatch):
    advance = Descent.advance

    def interrupted(descent):
        if descent.epochs == 15:
            raise KeyboardInterrupt
        advance(descent)

    monkeypatch.setattr(Descent, "advance", interrupted)
    run = fit(paper, targets=["cracked", "region"])
    assert run.metrics["details"]["stopped"] and run.metrics["scores"]["region_accuracy"]["value"] > 0.4
    assert [target["epochs"] for target in run.model.stored.fitted.facts["targets"]] == [15, 15]


def test_a_time_budget_records_the_epochs_that_repeat_it(fit, levels, tmp_path):
    run = fit(levels, {"train.epochs": None, "train.minutes": 1e-9})
    assert run.model.config.train.epochs == 1
    again = beltguard.train(run.folder / "config.yaml", tmp_path / "again")
    assert json.dumps(again.metrics["scores"]) == json.dumps(run.metrics["scores"])
