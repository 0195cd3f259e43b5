import numpy as np
import pytest

import beltguard
from beltguard.blockage.sample import write_clip
from beltguard.blockage.scene import Scene


def test_normal_video_is_judged_by_its_alarms_and_not_by_its_flagged_frames(tmp_path):
    scene, rng = Scene(0), np.random.default_rng(0)
    write_clip(tmp_path / "normal.mp4", scene, [("running", 150)], rng, 1)
    write_clip(tmp_path / "later.mp4", scene, [("running", 20), ("boulder", 2), ("running", 18)], rng, 1)
    write_clip(tmp_path / "noisy.mp4", scene, [("running", 20), ("boulder", 20)], rng, 1)
    config = {"job": "blockage", "data": {"path": tmp_path / "normal.mp4", "test": tmp_path / "later.mp4"}}
    run = beltguard.train(config, tmp_path / "run")
    daily = run.metrics["scores"]["false_alarms_per_day"]
    assert run.metrics["scores"]["false_alarm_rate"]["value"] > 0.01
    assert (daily["value"], daily["low"], daily["high"]) == pytest.approx((0, 0, -np.log(0.025) * 86_400 / 40))
    assert run.metrics["verdict"].startswith("False alarms are in line with the budget.")

    noisy = run.model.evaluate(tmp_path / "noisy.mp4", tmp_path / "noisy").metrics
    assert noisy["scores"]["false_alarms_per_day"]["value"] == pytest.approx(86_400 / 40)
    assert noisy["verdict"].startswith("There are more false alarms than the budget allows.")
