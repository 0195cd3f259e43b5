import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import beltguard
from beltguard.core.config_file import load_config
from beltguard.core.errors import DataError, UsageError
from beltguard.rfid import features, layout, sample
from beltguard.rfid.config import RfidData
from beltguard.rfid.data import load
from beltguard.rfid.predictor import Readings
from beltguard.rfid.reads import read_log

ITEMTEST = "// 18/07/2024 13.39.12\n// ReaderName=r, AntennaIDs=1,2\n// Timestamp, EPC, TID, Antenna, RSSI, Frequency, Hostname, PhaseAngle\n"  # noqa: E501


def settings(**given):
    return RfidData(path=Path(), **{"phase_unit": "radians", "antennas": ["1"]} | given)


def pair(label, number):
    return {"A1": "vertical" if label == "cracked" else None, "B2": None}


def measured(reads, kinds, **given):
    chosen = settings(**given)
    return features.measure(layout.cut(read_log(pd.DataFrame(reads), chosen), chosen), chosen, kinds, None)


def loaded(path, **data):
    return load(load_config({"job": "rfid", "data": {"path": str(path)} | data}))


@pytest.mark.parametrize(
    ("text", "given"),
    [
        (ITEMTEST + '2024-07-18T13:00:00.5000000+03:00,300833E20000,,1,"-55,5","865,7",r,"3,14159"\n', {}),
        (ITEMTEST + "2024-07-18T07:00:00.5000000-03:00;300833E20000;;1;-55,5;865,7;r;3,14159\n", {}),
        (
            "timestamp,antenna,rssi,epc,phase_angle\n2024-07-18T10:00:00.5,1,-55.5,b'300833e20000',2048\n",
            {"phase_unit": "impinj"},
        ),
        (
            "Zeit\tEPC\tPegel\tPhase\n1721296800500\t300833E20000\t-5550\t180\n",
            {"columns": {"timestamp": "zeit", "rssi": "Pegel"}, "phase_unit": "degrees", "rssi_unit": "centi_dbm"},
        ),
    ],
)
def test_every_dialect_gives_the_same_read(tmp_path, text, given):
    (tmp_path / "log.txt").write_text(text)
    read = read_log(tmp_path / "log.txt", settings(**given)).iloc[0]
    assert read[["time_s", "epc", "antenna", "rssi"]].tolist() == [1721296800.5, "300833E20000", "1", -55.5]
    assert read["phase"] == pytest.approx(np.pi, abs=1e-4)


def test_an_epc_of_digits_stays_text(tmp_path):
    (tmp_path / "log.csv").write_text("timestamp,epc,rssi\n0,000000000000000000000017,-50\n1,17,-50\n")
    assert read_log(tmp_path / "log.csv", settings())["epc"].tolist() == ["000000000000000000000017", "17"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,A,-5300,1", "row 3.*units"),
        ("1,3.00833E+11,-53,1", "spreadsheet"),
        (",A,-53,1", "no timestamp"),
        ("1,A,-53,300", "phase_unit"),
    ],
)
def test_a_bad_read_is_explained(tmp_path, row, message):
    (tmp_path / "log.csv").write_text(f"timestamp,epc,rssi,phase\n0,A,-53,1\n{row}\n")
    with pytest.raises(DataError, match=message):
        read_log(tmp_path / "log.csv", settings())


def test_a_real_semicolon_export(shared_data):
    reads = read_log(shared_data / "rfid_itemtest_semicolon" / "Sample_ItemTest.csv", settings())
    assert reads["rssi"].iloc[:2].tolist() == [-53, -54.5] and reads["channel"].iloc[0] == 918.75
    assert set(reads["antenna"]) == {"3", "4"} and reads["phase"].isna().all()


def test_features_of_four_reads():
    reads = {"timestamp": [0, 1, 3, 4], "epc": list("AAAB"), "rssi": [-50, -52, -54, -60]}
    row = measured(reads, ["rssi", "rssi_change", "read_share", "read_rate", "missed"], tags=list("ABC")).iloc[0]
    assert row.filter(like=" A ").tolist() == [-52, 2, 0, -2, -2, 0.75, 0.75, 5 / 8]
    assert row[["read_rate C ant1", "missed C ant1", "silent"]].tolist() == [0, 1, ("C",)]


def test_phase_is_circular_and_compared_within_a_channel():
    offsets = np.repeat([0.0, 2.0], 4)
    phase = (offsets + np.tile([-0.05, 0.05, 0.45, 0.55], 2)) % (2 * np.pi)
    reads = {"timestamp": range(8), "epc": list("AABB") * 2, "channel": offsets, "phase": phase}
    row = measured(reads, ["phase_spread", "phase_change", "phase_difference"], tags=["A", "B"]).iloc[0]
    assert row["phase_spread A ant1"] == pytest.approx(1 - np.cos(0.05))
    assert row.filter(regex="change.* A ").sum() == pytest.approx(0.2)
    assert row["phase_difference B ant1"] == pytest.approx(0.5)
    reads["phase"] = (phase + np.pi * (np.arange(8) % 3 == 0)) % (2 * np.pi)
    flipped = measured(reads, ["phase_difference"], per_tag=True, reference_tag="B", phase_flips=True)
    assert flipped.iloc[:, :2].to_numpy().tolist() == [pytest.approx([0.5, np.sin(-1)])]


def test_classes_that_differ_in_phase_alone_are_learnt(fit, write_logs):
    def steady(log, label):
        noise = np.random.default_rng(len(log)).normal(0, 0.1, len(log))
        return log.assign(phase=(log["frequency"] - 902.75 + noise + np.pi * (label == "cracked")) % (2 * np.pi))

    run = fit(write_logs("logs", lambda *_: {"A1": None}, change=steady))
    assert "phase" in run.model.predictor().kinds and run.metrics["scores"]["accuracy"]["value"] == 1


def test_a_silent_tag_is_a_finding(fit, write_logs, tmp_path):
    model = fit(write_logs("logs", pair)).model
    assert model.config.data.tags == ["A1", "B2"] and model.config.data.phase_flips
    log = sample.reader_log(np.random.default_rng(1), pair("healthy", 0) | {"STRAY": None}, 2)
    rows = model.predict([log, log[log["epc"] != "A1"], log[log["epc"] == "STRAY"], log[:0], log.drop(columns="phase")])
    assert rows["label"].tolist() == ["healthy", "unknown", "unknown", "unknown", "unknown"]
    assert rows.loc[1, ["silent", "reason"]].tolist() == ["A1", "tag A1 is silent"]
    assert "no reads" in rows["reason"][2] and "no reads" in rows["reason"][3] and "phase" in rows["reason"][4]

    log.to_csv(tmp_path / "log.csv", index=False)
    code = "import sys, beltguard; beltguard.load(sys.argv[1]).predict(sys.argv[2]); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", code, model.path, "log.csv"], capture_output=True, text=True, check=True
    )
    assert not {"sklearn", "scipy", "matplotlib", "onnxruntime"} & set(done.stdout.split())


@pytest.mark.parametrize(("quiet", "answer"), [("cracked", "cracked"), ("healthy", "unknown")])
def test_silence_can_show_a_crack_but_never_health(fit, write_logs, quiet, answer):
    def tags(label, number):
        return dict.fromkeys(["B2", "C3"] if label == quiet else ["A1", "B2", "C3"])

    row = fit(write_logs("logs", tags)).model.predict(sample.reader_log(np.random.default_rng(1), tags(quiet, 0), 2))
    assert row.loc[0, ["label", "silent"]].tolist() == [answer, "A1"]


def test_a_healthy_reference_carries_a_model_to_new_tags(fit, write_logs):
    def own(prefix):
        return lambda label, number: {f"{prefix}{number}": "vertical" if label == "cracked" else None}

    logs, reference = write_logs("logs", own("A")), write_logs("reference", own("A"), labels=["healthy"])
    new, new_reference = write_logs("new", own("F")), write_logs("new_reference", own("F"), labels=["healthy"])
    with pytest.raises(UsageError, match="compared with itself"):
        fit(logs, reference=str(logs / "healthy"))
    run = fit(logs, reference=str(reference))
    assert "whole tags" in run.metrics["protocol"]
    reference.rename(reference.with_name("gone"))
    assert set(run.model.predict(logs)["status"]) == {"ok"}
    assert run.model.predict(new)["reason"].str.contains("no healthy reference").all()
    scored = beltguard.evaluate(run.model, new, settings={"data.reference": str(new_reference)})
    absolute = beltguard.evaluate(fit(logs).model, new)
    assert scored.metrics["scores"]["accuracy"]["value"] >= 0.95 > absolute.metrics["scores"]["accuracy"]["value"]


def test_a_stream_gives_the_rows_of_the_whole_log(fit, write_logs):
    run = fit(write_logs("logs", pair, files=1, seconds=20))
    assert run.model.config.data.window_s == 1 and "single recording" in run.metrics["verdict"]
    log = sample.reader_log(np.random.default_rng(1), pair("cracked", 0), 10)
    log = log[~(log["timestamp"] - log["timestamp"][0]).between(3, 6)]
    whole = run.model.predict(log)
    assert whole["label"].tolist() == ["cracked"] * 3 + ["unknown"] + ["cracked"] * 4
    assert whole.loc[3, ["sample", "reason"]].tolist() == ["3-6 s", "every tag is silent"]

    predictor = run.model.predictor()
    reads, stream = read_log(log, predictor.config.data), predictor.stream()
    rows = [
        row for at in range(0, len(log), 17) for row in stream.push([Readings(source="r", table=reads[at : at + 17])])
    ]
    rows += stream.push([Readings(source="r", table=reads[:0], time_s=reads["time_s"].iloc[0] + 12.1)])
    assert [row["sample"] for row in rows] == [*whole["sample"], "10-12 s"]
    assert [row["confidence"] for row in rows[:3]] == pytest.approx(whole["confidence"][:3].tolist())


def test_a_live_reader_is_judged_pass_by_pass(fit, write_logs):
    model = fit(write_logs("logs", lambda label, _: {"A1": pair(label, 0)["A1"]}), features="rssi").model
    predictor = model.predictor()
    one = read_log(sample.reader_log(np.random.default_rng(1), {"A1": "vertical"}, 2), predictor.config.data)
    one["time_s"] -= one["time_s"].min()
    reads = pd.concat([one.assign(time_s=one["time_s"] + 20 * turn) for turn in range(5)])
    stream, seen = predictor.live_stream(60), []
    for now in np.arange(0.5, 150, 0.5):
        batch = reads[reads["time_s"].between(now - 0.5, now, inclusive="left")]
        seen += [
            (now // 20, row["label"], row["_tag"])
            for row in stream.push([Readings(source="r", table=batch, time_s=now)])
        ]
    assert [(turn, label) for turn, label, _ in seen] == [(turn, "cracked") for turn in range(5)]
    assert {tag for *_, tag in seen} == {"A1"} and stream.close() == []
    for longest_pass_s, passes in ((60, 5), (1, 10)):
        stream = predictor.live_stream(longest_pass_s)
        assert len(stream.push([Readings(source="r", table=reads)]) + stream.close()) == passes


def test_each_tag_of_a_belt_is_watched_for_silence(fit, write_logs):
    def one(label, number):
        return {"A1": pair(label, number)["A1"]}

    model = fit(write_logs("logs", one, files=1, seconds=10), features="rssi").model
    log = sample.reader_log(np.random.default_rng(1), {"A1": None, "B2": None}, 12)
    rows = model.predict(log[(log["epc"] == "A1") | (log["timestamp"] < log["timestamp"][0] + 2)])
    assert rows["reason"][rows["silent"] == "B2"].tolist() == ["tag B2 is silent: unread for 9 s"]
    listed = model.predict(log, **{"data.tags": ["A1", "c3"]})
    assert listed["reason"][listed["silent"] == "C3"].tolist() == ["tag C3 is silent: it was never read"]


def test_labels_come_from_a_table_or_from_file_names(tmp_path):
    rng = np.random.default_rng(0)
    (tmp_path / "logs").mkdir()
    names = ["healthy_1.csv", "healthy_2.csv", "Cracked 01.csv", "cracked (2).csv"]
    for name in names:
        sample.reader_log(rng, {"A1": None}, 1).to_csv(tmp_path / "logs" / name, index=False)
    assert loaded(tmp_path / "logs").labels["label"].tolist() == ["Cracked", "Cracked", "healthy", "healthy"]
    listing = pd.DataFrame(
        {"file": names, "state": list("aabb"), "width_mm": [None, None, 1, 2.5], "group": list("xyxy")}
    )
    listing.to_csv(tmp_path / "logs" / "labels.csv", index=False)
    data = loaded(tmp_path / "logs", groups=str(tmp_path / "logs" / "labels.csv"))
    assert data.labels["width_mm"].tolist()[:2] == [1, 2.5] and data.groups.tolist() == list("xyxy")


def test_one_class_folder_can_be_evaluated_alone(fit, write_logs):
    model = fit(write_logs("logs", pair)).model
    metrics = model.evaluate(write_logs("new", pair, files=3) / "cracked").metrics
    assert metrics["samples"] == 3 and metrics["scores"]["accuracy"]["value"] == 1


def test_one_error_names_every_bad_log(write_logs, fit):
    logs = write_logs("logs", pair, files=2)
    with pytest.raises(UsageError, match="Did you mean 'rssi_change'"):
        fit(logs, features="rsi_change")
    with pytest.raises(UsageError, match="no log has a read of Z9"):
        fit(logs, reference_tag="Z9")
    for name in ("healthy/0.csv", "cracked/1.csv"):
        (logs / name).write_text("timestamp,epc,rssi\n0,A1,-50\n1,A1,-51\n2,A1,weak\n")
    with pytest.raises(DataError) as error:
        loaded(logs)
    assert [problem.row for problem in error.value.problems] == [4, 4]
