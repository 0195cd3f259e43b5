from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import beltguard
from beltguard.monitor.journal import Journal
from beltguard.monitor.rules.silence import Silence
from beltguard.monitor.store import Store
from tests.monitor.parts import told, until, watching

LOGS = Path(__file__).parents[2] / "data/rfid/logs"


@pytest.fixture(scope="module")
def pass_model(tmp_path_factory):
    """Trained on whole files of about a second."""
    config = {"job": "rfid", "data": {"path": LOGS}, "method": "forest", "split": {"folds": 1}}
    return str(beltguard.train(config, tmp_path_factory.mktemp("passes")).model.path)


def passes(labels, every_s):
    logs = [pd.read_csv(LOGS / label / f"pass_{at % 5 + 1}.csv", dtype={"epc": str}) for at, label in enumerate(labels)]
    return pd.concat(
        log.assign(timestamp=log["timestamp"] - log["timestamp"].min() + at * every_s) for at, log in enumerate(logs)
    )


def test_one_cracked_pass_in_a_short_log_that_is_followed_raises_the_alarm(pass_model):
    with watching({"sources": {"tags": {"input": str(LOGS / "cracked/pass_1.csv"), "model": pass_model}}}) as events:
        until(lambda: events)
    assert told(events) == ["rfid raised"]


@pytest.mark.parametrize(
    ("labels", "every_s", "alarms"), [(["healthy", "healthy", "cracked"] * 3, 20, 3), (["cracked"] * 5, 1, 1)]
)
def test_passes_are_judged_as_in_training_with_or_without_pauses(pass_model, labels, every_s, alarms):
    passes(labels, every_s).to_csv("reads.csv", index=False)
    site = {"sources": {"tags": {"input": "reads.csv", "model": pass_model, "follow": False}}, "page": False}
    events = told(beltguard.watch(site))
    assert events.count("rfid raised") == alarms and "silent raised" not in events


def test_reads_of_another_antenna_are_no_sign_of_life(pass_model):
    passes(["healthy"], 1).to_csv("reads.csv", index=False)
    with watching({"sources": {"tags": {"input": "reads.csv", "model": pass_model, "offline_s": 1}}}) as events:
        until(
            lambda: (
                passes(["healthy"], 1).assign(antenna=2).to_csv("reads.csv", index=False, header=False, mode="a")
                or events
            )
        )
    assert told(events) == ["offline raised"]


def test_lines_that_cannot_be_read_make_the_source_blind(pass_model, monkeypatch):
    monkeypatch.setattr("beltguard.monitor.faults._RAISE_S", 0.6)
    passes(["healthy"], 1).to_csv("reads.csv", index=False)
    with (
        watching({"sources": {"tags": {"input": "reads.csv", "model": pass_model}}}) as events,
        Path("reads.csv").open("a", 1) as log,
    ):
        until(lambda: log.write("1;E28;1;-50\n") and events)
    assert told(events) == ["blind raised"]


@pytest.fixture
def silences(tmp_path):
    """Gives the silences, as (tag, second), while `heard(second)` lists the tags that are read."""
    with closing(Store(tmp_path / "events.db", create=True)) as store:
        store.query("PRAGMA synchronous = OFF")

        def run(heard, seconds):
            journal, known = Journal(store, "tags"), len(store.incidents("1"))
            silence = Silence(journal, [], 0.5, None)
            for journal.now in np.arange(0, seconds, 0.5):
                if heard(journal.now):
                    journal.clear("silent")
                silence.update(journal.now, heard(journal.now), each_tag=True)
            return [(one["subject"], one["raised_at"]) for one in store.incidents("1")[known:]]

        yield run


def test_tags_on_a_moving_belt_are_missed_only_when_they_stop_coming_round(silences):
    def heard(second):
        second -= np.clip(second - 300, 0, 600)  # a stop of ten minutes
        tag = "ABCD"[int(second % 60 // 15)]
        return [tag] if 1 <= second % 15 < 3 and not (tag == "B" and second > 400) else []

    (reader, stopped_s), (tag, missed_s) = silences(heard, 1500)
    assert (reader, tag) == ("", "B") and 300 < stopped_s < 360 and 1100 < missed_s < 1300


def test_outages_do_not_teach_patience_and_a_stray_tag_is_not_missed(silences):
    def heard(second):
        if 100 < second < 700 or 800 < second < 1400:
            return []
        return ["A", *(["B"] if second < 1500 else []), *(["stray"] if 20 < second < 22 else [])]

    assert silences(heard, 1600) == [("", 105.5), ("", 805.5), ("B", 1505)]


def test_a_tag_that_died_while_watch_was_stopped_is_missed(silences):
    assert silences(lambda _: ["A", "B"], 20) == []
    assert silences(lambda _: ["A"], 20) == [("B", 5.5)]
