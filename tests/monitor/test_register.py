from contextlib import closing

import pytest

from beltguard.monitor.belt.listing import listing
from beltguard.monitor.store import Store
from tests.monitor.loop_belt import SPEED_M_S, START, WEAK, Mark, run

SPLICE = Mark(5, length_m=0.2, label="splice")


@pytest.fixture
def store(tmp_path):
    with closing(Store(tmp_path / "events.db", create=True)) as opened:
        opened.query("PRAGMA synchronous = OFF")
        yield opened


def tears(store):
    return sorted((one for one in listing(store, "belt") if one["label"] == "tear"), key=lambda one: one["along_m"])


def alarms(store):
    return store.incidents("kind = 'tear' ORDER BY id")


@pytest.mark.parametrize(("error", "direction"), [(0.01, "down"), (-0.01, "left"), (0.04, "up"), (-0.03, "right")])
def test_defects_keep_their_places_through_a_speed_error_and_a_stop(store, error, direction):
    marks = [SPLICE, Mark(30), Mark(32), Mark(70, 0.2, 0.5)]  # the first two tears look alike, and lie close
    rule = run(store, marks, laps=8, error=error, stop=(120, 40), direction=direction)

    found = tears(store)
    assert [one["along_m"] for one in found] == pytest.approx([25, 27, 65], abs=0.25)
    assert [one["across_m"] for one in found] == pytest.approx([0.6, 0.6, 0.2], abs=0.02)
    assert [one["length_mm"] for one in found] == pytest.approx([300, 300, 500], abs=40)
    assert [one["passes"] for one in found] == [8, 8, 8]
    assert [one["ended_at"] for one in alarms(store)] == [None] * 3
    assert rule.status()["belt"]["speed_m_s"] == pytest.approx(SPEED_M_S * (1 + error), rel=0.003)


@pytest.mark.parametrize("grain", [12, 0], ids=["seen", "on a belt too plain to show it"])
def test_one_defect_alone_holds_the_position_through_a_stop(store, grain):
    run(store, [Mark(40)], laps=9, stop=(160, 47), grain=grain)
    assert [one["passes"] for one in tears(store)] == [9]
    assert len(alarms(store)) == 1


def test_one_sure_frame_raises_the_alarm_at_once(store):
    run(store, [Mark(20, laps=range(1), length_m=0.15)], laps=0.5, fps=2.6)
    (alarm,) = alarms(store)
    assert alarm["raised_at"] - START == pytest.approx(20 / SPEED_M_S, abs=0.5)


def test_a_weak_sighting_counts_only_when_it_returns(store):
    run(store, [Mark(20, score=WEAK), Mark(60, 0.3, score=WEAK, laps=range(1))], laps=3)
    (alarm,) = alarms(store)
    assert alarm["raised_at"] - START == pytest.approx(120 / SPEED_M_S, abs=1.5)
    assert "revolution" in alarm["details"]["message"]
    assert len(tears(store)) == 1


def test_scattered_weak_finds_make_no_defect_and_hide_none(store):
    run(store, [SPLICE, Mark(50), Mark(80, 0.3, score=WEAK)], laps=8, clutter=0.06, misses=0.1)
    assert [one["along_m"] for one in tears(store)] == pytest.approx([45, 75], abs=0.3)
    assert len(alarms(store)) == 2


def test_growth_is_measured_and_raises_a_new_alarm(store):
    run(store, [Mark(20, length_m=0.2, growth_m=0.04), Mark(60, length_m=0.6)], laps=10)
    growing, steady = tears(store)
    assert growing["growth_mm"] == pytest.approx(5 * 40, abs=40)  # from the first five passes to the last five
    assert abs(steady["growth_mm"]) < 40
    first, _, again = alarms(store)
    assert first["subject"] == again["subject"] and first["cleared"] and again["ended_at"] is None
    assert "grown" in again["details"]["message"]


def test_a_rip_that_starts_at_a_known_tear_is_not_taken_for_it(store):
    run(store, [Mark(20, laps=range(3)), Mark(34.85, length_m=30, laps=range(3, 9))], laps=3.3)
    assert len(alarms(store)) == 2
    assert alarms(store)[1]["raised_at"] - START == pytest.approx(320 / SPEED_M_S / 1.01, abs=1)


def test_a_tear_longer_than_the_picture_is_one_defect(store):
    run(store, [Mark(20, length_m=4)], laps=3)
    assert [(one["passes"], one["length_mm"]) for one in tears(store)] == [(3, pytest.approx(4000, abs=200))]
    assert len(alarms(store)) == 1


def test_a_repaired_tear_clears_after_five_revolutions(store):
    run(store, [Mark(20, laps=range(2)), Mark(40, 0.2)], laps=8, loop_m=50)
    assert [one["status"] for one in tears(store)] == ["gone", "present"]
    assert [one["cleared"] for one in alarms(store)] == [True, False]


def test_a_long_stop_of_a_plain_belt_does_not_pass_for_a_repair(store):
    run(store, [Mark(10)], laps=5, loop_m=25, stop=(22, 70), grain=0)
    assert [one["ended_at"] for one in alarms(store)] == [None]


def test_a_speed_that_is_far_off_is_warned_of(store):
    run(store, [Mark(10)], laps=3, loop_m=50, error=0.15)
    assert len(store.incidents("kind = 'adrift'")) == 1


def test_a_restart_finds_its_place_again_and_raises_only_what_is_new(store):
    marks = [SPLICE, Mark(30), Mark(45), Mark(70)]
    run(store, marks, laps=2)
    run(store, [*marks, Mark(90, 1.0)], laps=3, from_m=37, start=START + 3600)
    assert [one["along_m"] for one in tears(store)] == pytest.approx([25, 40, 65, 85], abs=0.3)
    assert [one["passes"] for one in tears(store)] == [5, 5, 5, 3]
    assert len(alarms(store)) == 4


@pytest.mark.parametrize(("fps", "unseen"), [(1.25, ["50% of the belt"]), (3, [])])
def test_a_low_frame_rate_is_warned_of(store, fps, unseen):
    run(store, [], laps=1, fps=fps)
    assert [one["details"]["message"][:15] for one in store.incidents("kind = 'unseen'")] == unseen
