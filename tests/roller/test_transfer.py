import numpy as np
import pytest

import beltguard
from beltguard.core.config_file import load_config
from beltguard.core.contract import Training
from beltguard.roller.methods.transfer import METHOD, paper_view
from beltguard.vision.classifier import descent
from beltguard.vision.classifier.descent import step_decay
from beltguard.vision.classifier.settings import DescentSettings


def test_the_rate_drops_to_a_tenth_after_65_of_80_epochs():
    assert [step_decay(epoch, 80) for epoch in (0, 64.9, 65, 79)] == [1, 1, 0.1, 0.1]
    assert step_decay(0.9, 1) == 1


def test_the_papers_views_flip_both_ways_and_keep_the_colour():
    rgb = np.full((64, 64, 3), (40, 40, 160), np.uint8)
    rgb[:28, :28] = 255
    rng = np.random.default_rng(0)
    views = np.array([paper_view(rgb, (32, 32), rng) for _ in range(200)])
    quarters = (views.min(axis=3) > 240).reshape(200, 2, 16, 2, 16).sum(axis=(2, 4)).reshape(200, 4)
    assert np.bincount(quarters.argmax(axis=1), minlength=4).min() > 30
    assert (views[:, 16, 16].argmax(axis=1) == 2).mean() > 0.7


def test_a_short_budget_shortens_the_epochs():
    settings = DescentSettings(name="transfer", backbone="vgg16")
    assert settings.pictures_within(float("inf")) is None
    assert settings.pictures_within(300) * 5 * settings.seconds_a_picture == pytest.approx(300, rel=0.15)


def test_a_timed_run_gives_the_spread_over_folds_and_settings_that_repeat_it(trained):
    method = {"name": "transfer", "backbone": "mobilenetv4", "mode": "frozen", "size": 64}
    run = beltguard.train(trained.config | {"method": method, "train": {"minutes": 1e-5}, "split": {"folds": 2}})
    resolved = run.model.config
    assert (resolved.train.epochs, resolved.train.minutes, resolved.method.epoch_pictures) == (1, None, 16)
    assert run.metrics["details"]["fold_accuracy_std"] >= 0 and run.metrics["samples"] == 33


@pytest.mark.parametrize("mode", ["frozen", pytest.param("finetune", marks=pytest.mark.real_data)])
def test_it_learns(trained, photo, mode):
    method = {"name": "transfer", "backbone": "mobilenetv4", "mode": mode, "size": 96}
    model = beltguard.train(trained.config | {"method": method, "train": {"epochs": 12}, "split": {"folds": 1}}).model
    fresh = [photo(label, seed) for label in ("heavy", "clean") for seed in range(100, 106)]
    dirt = model.predict(fresh)["p_dirty"].to_numpy()
    assert (dirt[:6, None] > dirt[6:]).mean() > 0.9
    assert ("network.keras" in model.stored.fitted.files) == (mode == "finetune")


def test_pictures_past_the_memory_allowed_are_read_again_to_the_same_effect(trained, monkeypatch):
    method = {"name": "transfer", "backbone": "mobilenetv4", "mode": "frozen", "size": 128}
    config = load_config(trained.config | {"method": method, "train": {"epochs": 2}})
    weights = []
    for kept_mb, kept in ((1000, 33), (1, 21)):
        monkeypatch.setattr(descent, "KEPT_MB", kept_mb)
        data = METHOD.job.load(config)
        weights.append(METHOD.fit(data, config, Training()).arrays["weights"])
        assert len(data.cache["resized", 128]) == kept
    assert weights[0] == pytest.approx(weights[1]) and weights[0].any()
