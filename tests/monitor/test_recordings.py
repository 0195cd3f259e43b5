"""Recordings are judged whole and on their own clock, so these tests know when each event must come."""

import gc
import json
import os
import sys
from contextlib import closing
from itertools import cycle
from pathlib import Path
from threading import Event

import cv2
import numpy as np
import pandas as pd
import pytest
import yaml

import beltguard
from beltguard.blockage import sample as chute
from beltguard.core import registry
from beltguard.monitor import plant
from beltguard.monitor.site import SourceSettings
from beltguard.monitor.sources.base import Tick
from beltguard.monitor.station import Station
from beltguard.monitor.store import Store
from beltguard.rfid.sample import reader_log
from beltguard.roller import sample as rollers
from beltguard.tear.laser import sample as laser
from beltguard.vision.frames import Frame
from beltguard.vision.images import write_image
from beltguard.vision.video import write_video
from beltguard.workflow.demo import write_sample
from tests.blockage.quick import fit as fit_blockage
from tests.monitor.parts import h264, told

FPS = 4


def film(script, name="belt.mp4"):
    """`script` lists (seconds, a function that gives a frame)."""
    frames = [picture() for seconds, picture in script for _ in range(round(seconds * FPS))]
    write_video(Path(name), frames, FPS, frames[0].shape[1::-1])
    return name


def watch(given, model, **settings):
    return list(
        beltguard.watch({"sources": {"one": {"input": str(given), "model": str(model)} | settings}, "page": False})
    )


def timed(events):
    return [(what, event["time_s"]) for what, event in zip(told(events), events, strict=True)]


def test_the_smallest_site_prints_json_lines_and_ends(cli, belt, drift_model, tmp_path):
    film([(3, belt), (8, lambda: belt(True)), (7, belt)])
    (tmp_path / "sites").mkdir()
    site = {"sources": {"taśma 3": {"input": "../belt.mp4", "model": drift_model, "start": "2025-03-01T06:00:00Z"}}}
    (tmp_path / "sites/site.yaml").write_text(yaml.safe_dump(site | {"page": {"port": 0}}))

    result = cli("watch", "sites/site.yaml")

    assert result.exit_code == 0
    raised, cleared = events = [json.loads(line) for line in result.stdout.splitlines()]
    assert timed(events) == [("alignment raised", 8), ("alignment cleared", 16)]
    assert (raised["source"], raised["incident"]) == ("taśma 3", cleared["incident"])
    assert pd.Timestamp(raised["time"]) == pd.Timestamp("2025-03-01T06:00:08Z")
    assert raised["offset"] == pytest.approx(0.12, abs=0.02)
    assert (tmp_path / "sites/events.db").is_file()


def test_a_short_excursion_raises_nothing_and_a_short_lull_clears_nothing(belt, drift_model):
    drifted = lambda: belt(True)  # noqa: E731
    film([(4, drifted), (1, belt), (6, drifted), (4, belt), (2, drifted), (1, belt)])
    assert timed(watch("belt.mp4", drift_model)) == [("alignment raised", 10)]


def test_an_alarm_stands_while_the_belt_is_only_just_inside_its_limit(belt, drift_model):
    shifted = lambda pixels: lambda: np.roll(belt(), pixels, axis=1)  # noqa: E731
    film([(6, lambda: belt(True)), (8, shifted(8)), (6, belt)])
    events = watch("belt.mp4", drift_model, settings={"alarm_offset": 0.1, "warning_offset": 0.05})
    assert timed(events) == [("alignment raised", 5), ("alignment cleared", 19)]


@pytest.mark.parametrize("codec", ["mp4v", "h264"])
def test_one_identical_frame_for_30_s_is_frozen_and_a_still_scene_with_noise_is_not(belt, drift_model, codec):
    stuck = belt()
    video = film([(30, belt), (30, lambda: stuck), (4, belt)])
    events = watch(h264(video, "h264.mp4", "-g", "8") if codec == "h264" else video, drift_model)
    assert told(events) == ["frozen raised", "frozen cleared"]
    assert 50 <= events[0]["time_s"] < 60


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("dark", lambda rgb: rgb // 16),
        ("blurred", lambda rgb: cv2.GaussianBlur(rgb, (0, 0), 5)),
        ("blind", lambda rgb: np.random.default_rng(rgb.sum()).integers(60, 200, rgb.shape, np.uint8)),
    ],
)
def test_a_spoilt_picture_is_a_fault_and_neither_raises_nor_clears_an_alarm(belt, drift_model, kind, spoil):
    film([(6, lambda: belt(True)), (12, lambda: spoil(belt())), (9, belt)])
    assert timed(watch("belt.mp4", drift_model)) == [
        ("alignment raised", 5), (f"{kind} raised", 11), (f"{kind} cleared", 20), ("alignment cleared", 25),
    ]  # fmt: skip


def test_a_fault_that_is_how_the_camera_always_looks_can_be_ignored(belt, drift_model):
    stuck = belt()
    film([(8, lambda: stuck)])
    assert told(watch("belt.mp4", drift_model, frozen_s=1)) == ["frozen raised"]
    assert watch("belt.mp4", drift_model, frozen_s=1, ignore="frozen") == []


def test_a_good_frame_now_and_then_does_not_hide_a_dark_camera(belt, drift_model):
    film([(3, lambda: belt() // 16), (0.25, belt)] * 4)
    assert told(watch("belt.mp4", drift_model)) == ["dark raised"]


def test_a_clip_that_plays_in_a_loop_is_not_frozen(belt, drift_model):
    clip = cycle([np.roll(belt(), 9 * at, axis=0) for at in range(12)])
    film([(30, lambda: next(clip))])
    assert watch("belt.mp4", drift_model, frozen_s=8) == []


def test_stills_that_were_copied_slowly_alarm_and_a_broken_one_fails_the_run(belt, drift_model, tmp_path):
    for at in range(8):
        write_image(tmp_path / f"photos/{at}.jpg", belt(True))
        os.utime(tmp_path / f"photos/{at}.jpg", (1.7e9 + 0.05 * at,) * 2)
    assert told(watch("photos", drift_model, follow=False)) == ["alignment raised"]
    (tmp_path / "photos/9.jpg").write_bytes(b"half")
    with pytest.raises(beltguard.BeltguardError, match=r"9\.jpg"):
        watch("photos", drift_model, follow=False)


def test_a_recording_that_is_watched_twice_counts_once(cli, belt, drift_model):
    film([(6, lambda: belt(True))])
    assert told(watch("belt.mp4", drift_model) + watch("belt.mp4", drift_model)) == ["alignment raised"] * 2
    assert cli("report", "events.db").stdout.startswith("1 alarm.")


def test_a_chute_that_piles_up(tmp_path):
    scene, rng = chute.Scene(0), np.random.default_rng(0)
    chute.write_clip(tmp_path / "normal/shift.mp4", scene, [("running", 60)], rng)
    chute.write_clip(tmp_path / "chute.mp4", scene, [("running", 4), ("pile_up", 8), ("running", 10)], rng)
    model = fit_blockage(tmp_path / "normal", tmp_path / "chute.beltguard", **{"method.size": 128})
    events = watch("chute.mp4", model.path)
    assert timed(events) == [
        ("blockage raised", pytest.approx(10, abs=1)),
        ("blockage cleared", pytest.approx(19, abs=2)),
    ]
    assert events[0]["motion"] == "stalled"


def test_a_folder_of_roller_photos(tmp_path):
    config, _ = write_sample(registry.method("roller").job, tmp_path / "data", tiny=True)
    model = beltguard.train(config, tmp_path / "run", {"method.preset": "fast", "split.folds": 1}).model
    rng = np.random.default_rng(5)
    for at, caking in enumerate([0] * 2 + [0.9] * 7):
        write_image(tmp_path / f"photos/{at}.jpg", rollers.photograph(rollers.idler(rng, caking), rng))
        os.utime(tmp_path / f"photos/{at}.jpg", (1.7e9 + 2 * at,) * 2)
    (raised,) = watch("photos", model.path, follow=False, settings={"refuse_unfamiliar": False})
    assert (raised["kind"], raised["file"]) == ("roller", "5.jpg")


def test_one_frame_with_a_tear_is_enough(tmp_path):

    config, _ = write_sample(registry.method("tear", "laser").job, tmp_path / "data", tiny=True)
    model = beltguard.train(config, tmp_path / "run").model
    frames = laser.Rig((200, 48), 14).frames(40, [laser.Event("break", 9, 9, 60, 90)], np.random.default_rng(3))
    film([(10, lambda: next(frames))])
    assert timed(watch("belt.mp4", model.path)) == [("tear raised", 2.25), ("tear cleared", 7.5)]
    geometry = {"speed_m_s": 1, "loop_m": 50, "view_m": 0.1, "direction": "down"}
    (raised,) = watch("belt.mp4", model.path, belt=geometry)
    assert (raised["subject"], raised["along_m"]) == ("defect 1", pytest.approx(2.1, abs=0.2))


def test_a_cracked_tag_and_a_silent_one(tag_model):
    rng, (first, second, *_) = np.random.default_rng(4), plant.TAGS
    spells = [
        {first: None, second: None},
        {first: "vertical", second: None},
        {first: "vertical"},
        {first: None, second: None},
    ]
    pd.concat(reader_log(rng, tags, 16, 1.75e9 + 16 * at) for at, tags in enumerate(spells)).to_csv("reads.csv")
    events = watch("reads.csv", tag_model, follow=False)
    assert [(what, event["subject"]) for what, event in zip(told(events), events, strict=True)] == [
        ("rfid raised", first), ("silent raised", second), ("silent cleared", second), ("rfid cleared", first),
    ]  # fmt: skip
    assert pd.Timestamp(events[0]["time"]).timestamp() - 1.75e9 == pytest.approx(24, abs=1)


def test_a_broken_recording_fails_alone(cli, belt, drift_model, tmp_path):
    film([(6, lambda: belt(True))])
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    sources = {name: {"input": f"{name}.mp4", "model": drift_model} for name in ("broken", "missing", "belt")}
    (tmp_path / "site.yaml").write_text(yaml.safe_dump({"sources": sources, "page": False}))
    result = cli("watch", "site.yaml")
    events = [json.loads(line) for line in result.stdout.splitlines()]
    assert [told(events, name) for name in sources] == [["offline raised"], ["offline raised"], ["alignment raised"]]
    assert result.exit_code == 1 and "no such file" in result.stderr


def test_memory_at_frame_10_000_is_as_at_frame_1_000(belt, drift_model, tmp_path):

    blocks = {}

    def ticks(_stop):
        for at in range(10_001):
            rgb = pictures[at % 8].copy()
            rgb[0, :2, 1] = divmod(at, 256)
            if at in (1_000, 10_000):
                gc.collect()
                blocks[at] = sys.getallocatedblocks()
            yield Tick(at / 5, 1.75e9 + at / 5, Frame(source="one", rgb=rgb, size=(80, 46), index=at, time_s=at / 5))

    pictures = [belt()[::3, ::3] for _ in range(8)]
    with closing(Store(tmp_path / "events.db", 1, create=True)) as store:
        station = Station("one", SourceSettings(input="belt.mp4", model=drift_model), store)
        row = {"offset": 0.0, "skew_deg": 0.0, "level": "normal", "_pair": np.zeros((2, 2))}
        station.rule.predictor.predict = lambda frames: [row | {"alarm": frames[0].index % 500 > 400}]
        station.source.ticks = ticks
        station.run(Event())
        assert len(store.incidents("kind = 'alignment'")) == 20
    assert blocks[10_000] - blocks[1_000] < 500
