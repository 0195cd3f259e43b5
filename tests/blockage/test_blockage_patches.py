import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

import beltguard
from beltguard.blockage import patch_model
from beltguard.blockage.data import load
from beltguard.blockage.predictor import AlarmPredictor
from beltguard.blockage.sample import write_stills
from beltguard.blockage.scene import Moment
from beltguard.blockage.sections import strangest
from beltguard.blockage.thresholds import strays
from beltguard.core.errors import DataError, UsageError
from beltguard.vision.images import write_image
from tests.blockage.quick import fit

BOX = ["x1", "y1", "x2", "y2"]


def frames(scene, count, start=0, **moment):
    return [scene.frame(Moment(977.0 * at, fault_seed=at, **moment))[0] for at in range(start, start + count)]


def test_day_night_empty_and_loaded_are_normal_and_faults_are_found(chute, tmp_path):
    run = chute.model.evaluate(chute.folder, tmp_path / "out")
    scores = {name: score["value"] for name, score in run.metrics["scores"].items()}
    assert scores["auroc"] > 0.97 and scores["false_alarm_rate"] <= 0.04 and scores["peak_on_object"] > 0.8
    flagged = {row["kind"]: row["flagged"] for row in run.metrics["details"]["kinds"]}
    # A pile-up and a spillage are ordinary ore, so only their place gives them away.
    assert min(flagged["pile_up"], flagged["spillage"], flagged["boulder"]) > 0.75
    assert [row["change"] for row in run.metrics["details"]["stress"]][:2] == ["unchanged", "dust"]
    assert run.metrics["details"]["calibrated"]


def test_the_box_is_in_pixels_of_a_frame_of_any_size(chute):
    rgb, mask = chute.scene.frame(Moment(5, fault="boulder"))
    rows = chute.model.predict([rgb, cv2.resize(rgb, None, fx=4, fy=4), *frames(chute.scene, 1)])
    y, x = np.argwhere(mask).mean(axis=0)
    for (x1, y1, x2, y2), scale in zip(rows[BOX].to_numpy()[:2], (1, 4), strict=True):
        assert x1 < scale * x < x2 < x1 + scale * 130 and y1 < scale * y < y2 < y1 + scale * 130
    assert list(rows["alarm"]) == [True, True, False] and rows[BOX].iloc[2].isna().all()
    assert chute.model.predict(rgb)["score"][0] == rows["score"][0]


def test_a_covered_camera_is_unknown(chute):
    [row] = chute.model.predict(np.random.default_rng(0).integers(5, 16, (240, 320, 3), np.uint8)).to_dict("records")
    assert row["status"] == "unknown" and "blank" in row["reason"] and row["alarm"] is None
    assert np.isfinite(row["score"])


def test_fresh_normal_frames_are_flagged_at_about_the_budget(chute):
    """One held-back set gives a noisy threshold, so the share is averaged over many, drawn from real scores."""
    states = [{}, {}, {"night": True}, {"loaded": False}]
    scores = np.concatenate([chute.model.predict(frames(chute.scene, 100, 100 * at, **state))["score"]
                             for at, state in enumerate(states)]).astype(np.float32)  # fmt: skip
    predictor, shares = chute.model.predictor(), []
    for seed in range(200):
        held, fresh = np.split(np.random.default_rng(seed).permutation(scores), [104])
        fitted = replace(predictor.fitted, arrays={"normal/score": held[~strays(held, 0.08, 0.01)]})
        shares.append((fresh > AlarmPredictor(fitted, predictor.config, predictor.detector).threshold.value).mean())
    assert 0.006 < np.mean(shares) < 0.015


def test_a_file_from_before_the_present_rules_keeps_its_threshold_and_its_blank_check(chute):
    predictor = chute.model.predictor()
    facts = {key: value for key, value in predictor.fitted.facts.items() if key != "rules"}
    fitted = replace(predictor.fitted, facts=facts, arrays={"normal/score": np.append(np.arange(100.0), [150, 170])})
    earlier = AlarmPredictor(fitted, predictor.config, predictor.detector)
    assert earlier.threshold.value == 150
    speck = cv2.circle(np.full((240, 320, 3), 90, np.uint8), (99, 99), 9, (255, 255, 255), -1)
    assert "alarm" in earlier.predict(list(earlier.read([speck])))[0]


def test_the_strangest_frames_reach_as_high_as_the_held_back_scores(chute):
    predictor = chute.model.predictor()
    [section] = strangest(load(predictor.config), predictor, None).sections
    captions = [picture.caption for picture in section.blocks[1].pictures]
    assert len(captions) == 8
    assert float(captions[0].split()[-1]) > 0.99 * predictor.fitted.arrays["normal/score"].max()


def test_a_looser_budget_needs_no_training(chute):
    strict, loose = (chute.model.predict(chute.folder / "test/good", false_alarm_rate=rate) for rate in (0.01, 0.3))
    assert loose["threshold"][0] < strict["threshold"][0] and 0.1 < loose["alarm"].mean() < 0.5


def test_anomalies_hidden_in_the_normal_footage_do_not_blind_it(chute, tmp_path):
    shutil.copytree(chute.folder / "train/good", tmp_path / "normal")
    hidden = [10, 60, 140, 150, 235]
    for at in hidden:
        rgb, _ = chute.scene.frame(Moment(31.0 * at, night=at >= 160, fault="boulder", fault_seed=at))
        write_image(tmp_path / f"normal/{at:04d}.jpg", rgb)
    run = beltguard.train({"job": "blockage", "data": {"path": tmp_path / "normal"}}, tmp_path / "run")
    assert run.model.predict(chute.folder / "test/boulder")["alarm"].all()
    assert run.model.predict(chute.folder / "test/good")["alarm"].mean() < 0.06
    assert "detection is not measured" in run.metrics["verdict"]
    strangest = run.report.read_text("utf-8").split("The strangest training frames")[-1]
    assert sum(f"{at:04d}.jpg" in strangest for at in hidden) >= 3


def test_marked_frames_become_normal_and_faults_stay_faults(chute, tmp_path):
    def with_hose(pictures):
        return [cv2.line(rgb, (250, 20), (300, 160), (30, 140, 40), 6) for rgb in pictures]

    for at, rgb in enumerate(with_hose(frames(chute.scene, 6))):
        write_image(tmp_path / f"marked/{at}.png", rgb)
    config = {"job": "blockage", "data": {"path": tmp_path / "marked"}, "train": {"from": chute.model.path}}
    run = beltguard.train(config, tmp_path / "run")
    fresh = with_hose(frames(chute.scene, 10, 50))
    before, after = chute.model.predict(fresh), run.model.predict(fresh)
    assert before["alarm"].all() and after["alarm"].mean() <= 0.1
    assert (after["score"] <= before["score"]).all() and after["threshold"].equals(before["threshold"])
    assert not run.model.predict(tmp_path / "marked")["alarm"].any()
    assert run.model.predict(with_hose(frames(chute.scene, 5, fault="boulder")))["alarm"].all()
    assert "6 frames have been added" in run.metrics["verdict"]
    with pytest.raises(UsageError, match="region differs"):
        beltguard.train(config | {"region": [0, 0, 0.5, 0.5]}, tmp_path / "other")


def test_marking_again_and_again_stays_within_a_limit():
    rng = np.random.default_rng(0)
    model = patch_model.PatchModel.fit(rng.normal(size=(20, 8, 8, 6)), rng.normal([[[0]], [[3]]], 1, (2, 50, 6)), rng)
    for shift in range(10, 130, 10):
        model = model.with_marked(rng.normal(shift, 1, (20, 8, 8, 6)), 1.0, rng)
    assert len(model.marked.centres) == patch_model.MOST_MARKED


def test_nothing_outside_a_polygon_matters_and_size_does_not_grow(chute, tmp_path):
    settings = {"region": [[0.3, 0.05], [0.75, 0.05], [0.75, 0.9], [0.5, 0.9]], "method.size": 192}
    write_stills(tmp_path / "few", chute.scene, 40, np.random.default_rng(1))
    few = fit(tmp_path / "few", tmp_path / "few.beltguard", **settings)
    many = fit(chute.folder / "train", tmp_path / "many.beltguard", **settings, **{"method.frames": 64})
    assert many.path.stat().st_size == pytest.approx(few.path.stat().st_size, rel=0.002)
    assert many.stored.fitted.facts["frames"]["learnt"] == 64

    [plain] = frames(chute.scene, 1)
    outside, inside = (cv2.circle(plain.copy(), at, 12, (255, 0, 0), -1) for at in ((110, 195), (205, 60)))
    rows = many.predict([plain, outside, inside])
    assert rows["score"][0] == rows["score"][1] and rows["alarm"][2]
    assert rows["x1"][2] < 205 < rows["x2"][2] and rows["y1"][2] < 60 < rows["y2"][2]


def test_too_little_or_blind_footage_is_refused(chute, tmp_path):
    write_stills(tmp_path / "few", chute.scene, 5, np.random.default_rng(0))
    with pytest.raises(DataError, match="5 normal frames"):
        fit(tmp_path / "few", tmp_path / "model")
    for at in range(12):
        write_image(tmp_path / f"dark/{at}.png", np.full((40, 40, 3), at, np.uint8))
    with pytest.raises(DataError, match="no frames with any detail"):
        fit(tmp_path / "dark", tmp_path / "model")
    with pytest.raises(DataError, match="train/<kind>"):
        fit(chute.folder / "train", tmp_path / "model", **{"method.name": "classifier"})


@pytest.mark.real_data
@pytest.mark.parametrize(("name", "least"), [("ore_belt", 0.96), ("magnetic_tile", 0.8)])
def test_the_default_beats_its_baseline_on_public_data(shared_data, name, least):
    scores = beltguard.train({"job": "blockage", "data": {"path": shared_data / name}}).metrics["scores"]
    assert scores["auroc"]["value"] > least and scores["auroc"]["beats_baseline"] == "clearly"
