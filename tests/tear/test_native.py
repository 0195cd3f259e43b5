import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import beltguard
from beltguard.core.config_file import changed, load_config
from beltguard.core.contract import Training
from beltguard.core.errors import UsageError
from beltguard.nets.backend import ops
from beltguard.nets.export import stored_weights
from beltguard.tear.boxes import Boxes
from beltguard.tear.data import load
from beltguard.tear.job import JOB
from beltguard.tear.native import album, network, presets, sparing, training
from beltguard.tear.native.layout import Layout
from beltguard.tear.native.teaching import taught
from beltguard.vision.frames import read_still
from beltguard.vision.images import resize
from beltguard.workflow.demo import write_sample

SMALL = {"method.size": 112, "method.heads": 2, "second_look": False}


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    folder = tmp_path_factory.mktemp("native")
    config, sample = write_sample(JOB, folder / "data", tiny=True)
    run = beltguard.train(config, folder / "run", SMALL | {"method.views": 80, "train.epochs": 14})
    return SimpleNamespace(config=config, run=run, model=run.model, fresh=sample.fresh)


def test_extent_gives_the_box_of_the_cells_that_belong_together():
    cues = np.zeros((1, 10, 20, network.EMBEDDING + 3), np.float32)
    cues[..., -2:] = -20  # no limit to the reach
    cues[0, 2:6, 1:19, 0] = 10
    extent = np.array(network.Extent()(cues)[0]).reshape(10, 20, 4)
    assert extent[2, 1] == pytest.approx([0.5, 0.4, 0.9, 0.4], abs=0.01)


def test_spread_gives_the_same_box_and_the_sparing_loss_is_that_of_the_saved_network():
    layout = Layout(20, 10, 14)
    cues = np.zeros((10, 20, network.EMBEDDING + 3), np.float32)
    cues[..., -2:], cues[2:6, 1:19, 0] = -20, 10
    cues, changes = cues.reshape(1, 1, 200, -1), np.zeros((1, 1, 200, 4), "f4")
    large = np.array(sparing.Spread(20, 10)([cues, changes]))
    assert large[0, 0, 41] == pytest.approx([0.05, 0.2, 0.95, 0.6], abs=0.01)

    targets = layout.targets(Boxes.of([0.1, 0.1, 0.9, 0.7], [0]))[None], np.ones((1, 1), "f4")
    logits, small = np.zeros((1, 1, 1000, 1), "f4"), np.zeros((1, 1, 800, 4), "f4")
    whole = network.loss(targets, [ops.array(logits), ops.concatenate([large, small], 2)], sparing._BOX_WEIGHT)
    assert float(sparing.loss(20, 10, targets, list(map(ops.array, (logits, cues, changes, small))))) == pytest.approx(
        whole
    )


def test_the_loss_of_a_head_ignores_views_that_it_may_not_learn_from():
    layout = Layout(4, 4, 14)
    cells = np.stack([layout.targets(Boxes.of(box, [0])) for box in ([0, 0, 0.6, 0.6], [0.2, 0.4, 1, 1])])
    logits, boxes = np.where(cells[:, None, :, 4:5] == 0, 20, -20).astype("f4"), cells[:, None, :, :4].copy()

    def loss(allowed):
        return float(network.loss((cells, np.array(allowed, "f4")), [ops.array(logits), ops.array(boxes)]))

    assert loss([[1], [1]]) == pytest.approx(0, abs=1e-4)
    logits[1], boxes[1] = 5, [0, 0, 0.1, 0.1]
    assert loss([[1], [0]]) == pytest.approx(0, abs=1e-4) and loss([[1], [1]]) > 1


def test_a_short_run_learns(case):
    score = case.run.metrics["scores"]["ap50_any"]
    assert score["value"] > score["baseline"] + 0.1


def test_a_frame_gets_equal_boxes_alone_in_a_batch_and_as_an_array(case):
    files = sorted(case.fresh.glob("images/*.jpg"))
    together = case.model.predict(files, min_score=0.1, second_look=True)
    alone = case.model.predict(read_still(files[1]).rgb, min_score=0.1, second_look=True)
    own = together[together["source"] == str(files[1])].reset_index(drop=True)
    assert own["score"].notna().all()
    pd.testing.assert_frame_equal(own.drop(columns="source"), alone.drop(columns="source"))


def test_a_large_frame_is_tiled_and_its_boxes_are_in_its_own_pixels(case):
    best = case.model.predict(case.fresh, min_score=0.01).sort_values("score").iloc[-1]
    rgb = read_still(case.fresh / best["source"]).rgb
    large = resize(np.full((4, 4, 3), 80, np.uint8), 672, 672).copy()
    large[256:416, 512:672] = rgb  # exactly one of the 5 × 5 tiles
    found = case.model.predict(large, min_score=0.01)
    corners = ["x1", "y1", "x2", "y2"]
    errors = np.abs(found[corners].to_numpy() - best[corners].to_numpy(float) - (512, 256, 512, 256)).max(axis=1)
    assert errors.min() < 12
    assert len(case.model.predictor({"tiles": "off"}).windows((672, 672))) == 1
    assert len(case.model.predictor().windows((320, 320))) == 1


def test_large_pictures_of_specks_are_trained_on_in_tiles():
    config = load_config({"job": "tear", "data": "x"})
    for side, tiled in ((0.01, True), (0.2, False)):
        samples = pd.DataFrame({"width": [4000], "height": [3000], "boxes": [Boxes.of([0, 0, side, side], [0])]})
        assert (album.choose_scale(samples, 336, config).zoom > 1) == tiled


@pytest.mark.parametrize(("size", "frames"), [((640, 480), 600), ((1920, 1080), 99)])
def test_healthy_footage_is_thinned_by_its_tiles_but_still_supports_the_budget(case, size, frames):
    config = load_config(case.config)
    healthy = pd.DataFrame([size] * 2000, columns=["width", "height"])
    facts = {"tile": (416, 416), "trained_on_tiles": False}
    _, kept, windows = training._to_check(load(config).take(np.arange(0)), healthy, facts, config)
    assert len(kept) == frames and kept.index[-1] > 1950 and windows >= 600


def test_a_resumed_run_caches_as_many_views_whatever_the_clock(tmp_path):
    (tmp_path / "views.txt").write_text("77")
    config = load_config({"job": "tear", "data": "x"})
    assert presets._plan_cache(500, Layout(8, 8, 14), config, Training(0, checkpoint=tmp_path)) == (77, np.inf)


def test_training_continues_from_a_model_with_classes_matched_by_name(case, tmp_path):
    data = shutil.copytree(case.config.parent, tmp_path / "data")
    (data / "data.yaml").write_text("train: fresh/images\nval: val/images\nnames: [Tear, puncture, wear, splice]")
    settings = SMALL | {"train.from": str(case.model.path), "method.views": 16, "train.epochs": 1}
    run = beltguard.train(data / "experiment.yaml", tmp_path / "run", settings)
    before, after = (stored_weights(model.stored.fitted.arrays)[0].ravel() for model in (case.model, run.model))
    assert np.corrcoef(before, after)[0, 1] > 0.9
    assert run.model.predictor().classes == ["Tear", "puncture", "wear", "splice"]
    with pytest.raises(UsageError, match="preset accurate"):
        beltguard.train(case.config, tmp_path / "other", settings | {"method.preset": "fast"})


def test_the_fast_preset_learns_from_footage_that_a_teacher_labels(case, tmp_path, capsys):
    teaching = {"method.teacher": str(case.model.path), "data.unlabelled": str(case.fresh)}
    settings = teaching | {"method.preset": "fast", "method.size": 64, "train.epochs": 1}
    run = beltguard.train(case.config, tmp_path / "run", settings)
    assert "The teacher labelled" in capsys.readouterr().err
    assert sorted(run.model.stored.fitted.files) == ["network.keras", "network.onnx"]
    assert run.model.predict(case.fresh)["source"].nunique() == 8


def test_a_teacher_that_knows_the_scored_pictures_is_refused(case):
    config = load_config(case.config, {"method.teacher": str(case.model.path), "data.unlabelled": str(case.fresh)})
    data = load(config)
    with pytest.raises(UsageError, match="flatter"):
        taught(data.take(np.arange(5)), config)
    apart = changed(config, {"data.path": str(case.fresh), "data.test": str(case.config.parent / "train")})
    with pytest.raises(UsageError, match="flatter"):
        taught(load(changed(apart, {"data.groups": None})), apart)
