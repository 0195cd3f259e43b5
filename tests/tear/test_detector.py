"""What all detectors share, tested with one that boxes the bright part of a picture and scores its brightness."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from beltguard.core.config_file import changed, load_config
from beltguard.core.contract import Fitted, Training
from beltguard.core.errors import DataError
from beltguard.tear import sample, scoring, survey
from beltguard.tear.boxes import Boxes
from beltguard.tear.data import load
from beltguard.tear.detector import Detector
from beltguard.tear.fitting import fit_detector, hold_back
from beltguard.vision.images import write_image
from beltguard.workflow.model import Prediction


class Bright(Detector):
    def detect(self, pictures, floor):
        found = []
        for rgb in pictures:
            x, y, width, height = cv2.boundingRect((rgb[..., 0] > max(70, 0.7 * rgb[..., 0].max())).astype(np.uint8))
            xyxy = np.array([x, y, x + width, y + height]) / np.tile(rgb.shape[1::-1], 2)
            found.append(Boxes.of(xyxy, [0], [rgb[y : y + height, x : x + width].mean() / 255 if width else 0]))
        return found


def shot(rng, brightness, at=None):
    rgb = cv2.resize(rng.integers(0, 50, (12, 16, 3), np.uint8), (80, 60))
    x, y = at or rng.integers(0, 40, 2)
    rgb[y : y + 10, x : x + 40] = brightness
    return rgb, Boxes.of([x / 80, y / 60, (x + 40) / 80, (y + 10) / 60], [0])


def fitted(case, **settings):
    config = changed(case.config, settings)
    return Bright(fit_detector(case.training, config, Training(), lambda *_: Fitted(), Bright), config)


@pytest.fixture(scope="module")
def case(tmp_path_factory):
    """Tears are bright, and every third picture has a dim stain that is not one."""
    folder, rng = tmp_path_factory.mktemp("bright"), np.random.default_rng(0)
    for at in range(90):
        rgb, boxes = shot(rng, 200 if at % 3 else 100)
        sample.write(folder / ("train" if at < 72 else "val"), f"{at:02d}", rgb, boxes if at % 3 else Boxes.of())
    config = load_config({"job": "tear", "held_back": 0.4, "data": {"path": str(folder), "classes": ["tear"]}})
    data = load(config)
    return SimpleNamespace(config=config, training=data.take(~data.held_out), test=data.take(data.held_out))


def test_thresholds_come_from_whole_scenes_that_were_not_learnt_from(case):
    kept, held = hold_back(case.training, case.config)
    assert len(held) and not set(kept.groups) & set(held.groups)
    assert 100 / 255 < fitted(case).thresholds[0] < 200 / 255


def test_data_without_a_box_is_refused(case):
    with pytest.raises(DataError, match="no boxes"):
        hold_back(case.training.take(np.array([not len(boxes) for boxes in case.training.boxes])), case.config)


def test_rows_have_pixels_and_millimetres_and_every_frame_has_one(case):
    rng = np.random.default_rng(1)
    pictures = [shot(rng, 220, (8, 20))[0], shot(rng, 100)[0], np.zeros((60, 80, 3), np.uint8)]
    found, clean, blank = Prediction(fitted(case, mm_per_pixel=2.5), pictures)
    assert [found[name] for name in ("label", "x1", "y1", "x2", "y2")] == ["tear", 8, 20, 48, 30]
    assert (found["length_mm"], found["width_mm"]) == (100, 25)
    assert clean["status"] == "ok" and "label" not in clean
    assert (blank["status"], blank["label"]) == ("unknown", "unknown") and "blank" in blank["reason"]
    assert next(iter(Prediction(fitted(case, min_score=0.01), pictures[1])))["label"] == "tear"


def test_a_small_tear_on_a_plain_belt_is_a_finding_but_a_glaring_lens_is_not(case):
    plain, glare = np.full((200, 200, 3), 40, np.uint8), np.full((200, 200, 3), 250, np.uint8)
    plain[50:54, 60:100] = 220
    assert [row["label"] for row in Prediction(fitted(case), [plain, glare])] == ["tear", "unknown"]


def test_findings_are_drawn(case, tmp_path):
    write_image(tmp_path / "in" / "a.png", shot(np.random.default_rng(1), 220, (8, 30))[0])
    list(Prediction(fitted(case), tmp_path / "in", tmp_path / "out"))
    assert cv2.imread(str(tmp_path / "out" / "a.png"))[40, 30].tolist() == [40, 50, 230]


def test_healthy_footage_holds_false_alarms_to_the_budget(case, tmp_path):
    rng = np.random.default_rng(2)
    for at in range(200):
        write_image(tmp_path / f"{at}.png", shot(rng, rng.integers(80, 240))[0])
    fresh = [shot(rng, brightness)[0] for brightness in range(80, 240)]

    def flagged(detector):
        return np.mean(["label" in row for row in Prediction(detector, fresh)])

    detector = fitted(case, **{"data.healthy": str(tmp_path), "false_alarm_rate": 0.1})
    assert flagged(fitted(case)) > 0.3 and flagged(detector) == pytest.approx(0.1, abs=0.05)
    strict = Bright(detector.fitted, changed(detector.config, {"false_alarm_rate": 0.001}))
    assert "uncalibrated" in " ".join(scoring.score(scoring.judge(strict, case.test), case.test, strict).remarks)


def test_blank_frames_do_not_count_as_healthy(case, tmp_path):
    for at in range(5):
        write_image(tmp_path / f"night{at}.png", np.full((60, 80, 3), at, np.uint8))
    with pytest.raises(DataError, match="only blank frames"):
        fitted(case, **{"data.healthy": str(tmp_path)})
    write_image(tmp_path / "day.png", shot(np.random.default_rng(0), 100)[0])
    assert len(fitted(case, **{"data.healthy": str(tmp_path)}).fitted.arrays["healthy_excess"]) == 1


def test_the_baseline_matches_classes_by_name(case):
    plain = fitted(case)
    shouting = Bright(replace(plain.fitted, facts=plain.fitted.facts | {"classes": ["TEAR"]}), plain.config)
    assert len(scoring.judge(shouting, case.test)["_naive"][0]) == 5


def test_a_perfect_detector_scores_one_and_beats_the_baseline(case):
    detector = fitted(case)
    outcomes = scoring.judge(detector, case.test)
    card = scoring.score(outcomes, case.test, detector)
    values = {score.name: score.value for score in card.scores}
    assert [values[name] for name in ("ap50", "ap50_tear", "ap50_any", "damaged_caught", "clean_flagged")] == [
        1,
        1,
        1,
        1,
        0,
    ]
    assert card.scores[0].beats_baseline == "clearly" and card.details["frames_per_second"] > 0
    assert set(outcomes["outcome"]) == {"hit", "clean"}


def test_mistakes_are_listed_and_shown(case):
    for min_score, outcome, title in ((0.01, "false find", "False finds"), (0.99, "miss", "Misses")):
        detector = fitted(case, min_score=min_score)
        outcomes = scoring.judge(detector, case.test)
        sections = {one.title: one.blocks for one in scoring.score(outcomes, case.test, detector).sections}
        assert len(sections[title][1].pictures) == min(8, (outcomes["outcome"] == outcome).sum()) > 0


def test_clean_pictures_alone_give_the_share_flagged(case):
    detector, clean = fitted(case), case.test.take(np.array([not len(boxes) for boxes in case.test.boxes]))
    assert [one.name for one in scoring.score(scoring.judge(detector, clean), clean, detector).scores] == [
        "clean_flagged"
    ]


def test_check_and_init_describe_the_labels(case):
    assert survey.describe(case.training, case.config)[0].blocks[1]["boxes"].tolist() == [48]
    assert "90 pictures with YOLO labels" in survey.suggest(case.config.data.path)[1][0]
