from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest

import beltguard
from beltguard.alignment.sample import Scene
from beltguard.core import registry
from beltguard.core.config_file import load_config
from beltguard.core.contract import Training
from beltguard.core.errors import DataError, UsageError
from beltguard.vision.frames import read_frames
from beltguard.vision.images import write_image
from beltguard.vision.video import write_video

SCENE = Scene((280, 200), 110)
METHOD = registry.method("alignment")


def running_true(scene=SCENE, count=8, wander=0.005, **looks):
    rng = np.random.default_rng(0)
    return [scene.frame(rng, offset, **looks) for offset in np.linspace(-wander, wander, count)]


def save(folder, frames):
    for at, rgb in enumerate(frames):
        write_image(folder / f"{at}.png", rgb)
    return folder


def config(path, **settings):
    return {"job": "alignment", "data": {"path": str(path)}} | settings


def fitted(folder, frames, **settings):
    """A predictor, without the scoring and the report of `train`."""
    loaded = load_config(config(save(folder, frames), **settings))
    return METHOD.predictor(METHOD.fit(METHOD.job.load(loaded), loaded, Training()), loaded)


def measure(predictor, frames):
    return pd.DataFrame(predictor.predict(list(read_frames(frames, None))))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alignment")
    return beltguard.train(config(save(folder / "frames", running_true(count=14)), split={"folds": 2}), folder / "run")


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.mark.parametrize(("angle_deg", "perspective"), [(0, 0.3), (90, 0.1), (25, 0), (-45, 0), (120, 0)])
def test_a_known_offset_is_measured_in_any_direction_through_load_glare_and_night(
    tmp_path, rng, angle_deg, perspective
):
    scene = replace(SCENE, angle_deg=angle_deg, perspective=perspective)
    cases = [(-0.18, {}), (-0.04, {"glare": True}), (0.02, {"load": 0}), (0.08, {"light": 0.3}), (0.15, {"load": 0.8})]
    table = measure(fitted(tmp_path, running_true(scene)), [scene.frame(rng, at, **looks) for at, looks in cases])
    edges = np.array([scene.edges(at) for at, _ in cases])
    assert table[["left", "right"]].to_numpy() == pytest.approx(edges, abs=1)
    assert table["offset"].to_numpy() == pytest.approx(
        (edges - scene.edges()).mean(axis=1) / np.ptp(edges[0]), abs=0.005
    )
    assert table["skew_deg"].abs().max() < 0.7 and table["width"].to_numpy() == pytest.approx(110, abs=1.5)


def test_levels_and_millimetres(run, rng):
    frames = [SCENE.frame(rng, offset) for offset in (0, 0.042, -0.08)]
    table = run.model.predict(frames, belt_width_mm=1000)
    assert list(table["level"]) == ["normal", "warning", "alarm"] and list(table["alarm"]) == [False, False, True]
    assert table["offset_mm"].to_numpy() == pytest.approx([0, 42, -80], abs=4)
    assert table["width_mm"].to_numpy() == pytest.approx(1000, abs=8)
    assert list(run.model.predict(frames, alarm_offset=0.1)["level"]) == ["normal", "normal", "warning"]
    assert run.model.predict(frames)["offset_mm"].isna().all()
    with pytest.raises(UsageError, match="warning_offset"):
        run.model.predict(frames, alarm_offset=0.02, warning_offset=0.04)


def test_skew_and_a_change_of_width_raise_the_alarm(run, rng):
    skewed = run.model.predict([SCENE.frame(rng, skew_deg=skew) for skew in (-5.5, 1)])
    assert skewed["skew_deg"].to_numpy() == pytest.approx([-5.5, 1], abs=0.3) and list(skewed["alarm"]) == [True, False]
    narrow = replace(SCENE, belt_px=102).frame(rng)
    assert not run.model.predict(narrow)["alarm"][0] and run.model.predict(narrow, alarm_width_change=0.05)["alarm"][0]


def test_edges_that_cannot_be_seen_are_unknown(run, rng):
    rgb = SCENE.frame(rng)
    covered = rgb.copy()
    covered[:, :125] = 100
    noise = rng.integers(0, 256, rgb.shape, np.uint8)
    blind = [
        rgb * 0,
        rgb * 0 + 255,
        noise,
        cv2.GaussianBlur(rgb, (0, 0), 20),
        covered,
        SCENE.frame(rng, 9),
        np.rot90(rgb),
    ]
    table = run.model.predict(blind)
    assert list(table["status"]) == list(table["level"]) == ["unknown"] * len(blind)
    assert table[["left", "offset", "alarm"]].isna().all(axis=None) and (table["reason"] != "").all()


def test_a_larger_picture_gets_edges_in_its_own_pixels(run, rng):
    row = run.model.predict(cv2.resize(SCENE.frame(rng, 0.1), None, fx=3, fy=3)).iloc[0]
    assert [row["left"], row["right"]] == pytest.approx(3 * SCENE.edges(0.1), abs=2)
    assert row["offset"] == pytest.approx(0.1, abs=0.005)


def plain(rng, shift=0, ground=130, belt=50, load=0, rails=0):
    grey = np.full((160, 300), float(ground))
    grey[:, 30 : 30 + rails] = grey[:, 270 - rails : 270] = 230
    grey[:, 80 + shift : 220 + shift] = belt
    grey[:, 115 + shift : 185 + shift] = load or belt
    return np.clip(grey + rng.normal(0, 3, grey.shape), 0, 255).astype(np.uint8)


@pytest.mark.parametrize("looks", [{}, {"ground": 40, "belt": 150}, {"load": 220}, {"rails": 4}, {"rails": 16}])
def test_a_plain_scene_with_a_bright_belt_a_load_or_rails(tmp_path, rng, looks):
    table = measure(fitted(tmp_path, [plain(rng, **looks) for _ in range(5)]), [plain(rng, 14, **looks)])
    assert table.loc[0, ["left", "right"]].tolist() == pytest.approx([94, 234], abs=0.3)


def test_near_points_to_other_lines(tmp_path, rng):
    frames = [plain(rng, load=220) for _ in range(4)]
    predictor = fitted(tmp_path, frames, method={"near": [0.37, 0.63], "direction": "vertical"})
    assert predictor.true_edges((300, 160)) == pytest.approx([115, 185], abs=0.5)


@pytest.mark.parametrize(("wander", "level"), [(0.01, 0.05), (0.06, None), (0.14, 0.1)])
def test_the_default_alarm_clears_normal_wander_within_limits(tmp_path, wander, level):
    predictor = fitted(tmp_path, running_true(count=12, wander=wander), false_alarm_rate=0.1)
    assert predictor.alarm_offset == level if level else 0.06 <= predictor.alarm_offset < 0.1


def test_without_labels_the_score_is_for_synthetic_shifts(run):
    assert list(run.metrics["scores"]) == ["shifts_found"] and run.metrics["scores"]["shifts_found"]["value"] > 0.8
    assert "No edges are labelled" in run.metrics["verdict"] and "Over time" in run.report.read_text("utf-8")


def test_labels_from_a_table_and_from_outlines_score_and_unknown_is_a_miss(run, tmp_path, rng):
    images = save(tmp_path / "set" / "images", [*(SCENE.frame(rng, 0.1) for _ in range(4)), np.zeros((200, 280), "u1")])
    left, right = SCENE.edges(0.1)
    (tmp_path / "set" / "edges.csv").write_text(f"Image,Left,Right\n0.png,{left},{right}\n4.png,85,195\nno.png,1,2\n")
    (tmp_path / "set" / "labels").mkdir()
    outline = f"0 {left / 280} 0 {right / 280} 0 {right / 280} 1 {left / 280} 1"
    for name, text in (("1.txt", outline), ("2.txt", "0 0.5 0.5 0.2 0.2")):
        (images.parent / "labels" / name).write_text(text)
    metrics = run.model.evaluate(tmp_path / "set", tmp_path / "scored").metrics
    score = metrics["scores"]["edges_within"]
    assert (score["value"], score["baseline"]) == pytest.approx((2 / 3, 1 / 3))
    assert "2.txt: is not one outline" in metrics["problems"][0] and "row 4: names no" in metrics["problems"][1]


def test_crossed_labels_are_refused(tmp_path):
    (save(tmp_path / "frames", running_true(count=2)) / "edges.csv").write_text("file,left,right\n0.png,200,100\n")
    with pytest.raises(DataError, match="row 2: left must be less"):
        beltguard.train(config(tmp_path / "frames"))


def test_a_video_is_checked_measured_and_drawn(run, tmp_path, rng, cli):
    write_video(tmp_path / "belt.mp4", (SCENE.frame(rng, at / 100) for at in range(10)), 5, SCENE.size)
    table = run.model.predict(tmp_path / "belt.mp4", draw=tmp_path / "drawn")
    assert table["offset"].to_numpy() == pytest.approx(table["frame"].to_numpy(float) / 100, abs=0.005)
    assert (tmp_path / "drawn" / "belt.mp4").is_file()
    assert cli("init", "alignment", tmp_path / "belt.mp4").exit_code == cli("check", "alignment.yaml").exit_code == 0


@pytest.mark.parametrize("shape", [(100, 160), (8, 8)])
@pytest.mark.parametrize("top", [1, 256])
def test_frames_without_a_belt_are_refused(tmp_path, rng, shape, top):
    with pytest.raises(DataError, match=r"no two long, straight edges|under 32 pixels"):
        fitted(tmp_path, rng.integers(0, top, (4, *shape), np.uint8))


@pytest.mark.real_data
def test_belt_edges_by_day_and_night(shared_data, tmp_path):
    data = shared_data / "belt_edges"
    run = beltguard.train(config(data), tmp_path / "run")
    scores = run.metrics["scores"]
    assert scores["edges_within"]["value"] >= 0.9 > scores["edges_within"]["baseline"]
    assert scores["shifts_found"]["value"] >= 0.9

    labels = pd.read_csv(data / "edges.csv")
    paths = [data / part / "images" / name for part, name in zip(labels["split"], labels["image"], strict=True)]
    errors = run.model.predict(paths)[["left", "right"]].to_numpy() - 640 * labels[["left_50", "right_50"]].to_numpy()
    night = np.array([frame.rgb[:, :60].mean() < 140 for frame in read_frames(paths, None)])
    hits = (np.abs(errors) <= 8).all(axis=1)
    assert night.sum() > 20 and hits[night].mean() >= 0.9 and hits[~night].mean() >= 0.9


def test_labels_of_video_frames_that_are_not_taken_are_named(tmp_path, rng):
    write_video(tmp_path / "belt.mp4", (SCENE.frame(rng, 0) for _ in range(4)), 10, SCENE.size)
    (tmp_path / "edges.csv").write_text("file,frame,left,right\nbelt.mp4,1,100,200\nbelt.mp4,2,100,200\n")
    (problem,) = METHOD.job.load(load_config(config(tmp_path))).problems
    assert "labels 1 frames" in problem.message
