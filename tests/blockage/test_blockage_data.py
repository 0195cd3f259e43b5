import cv2
import numpy as np
import pytest
from scipy import stats

from beltguard.blockage.data import list_footage
from beltguard.blockage.thresholds import robust_threshold, strays
from beltguard.blockage.view import View
from beltguard.core.config_file import load_config
from beltguard.core.errors import DataError
from beltguard.vision.regions import WHOLE_FRAME


def listed(root, files, under=""):
    for file in files:
        (root / file).parent.mkdir(parents=True, exist_ok=True)
        (root / file).touch()
    return {row.path.relative_to(root).as_posix(): row for row in list_footage(root / under).itertuples()}


@pytest.mark.parametrize(
    "kinds",
    [
        {"day/a.jpg": "good", "night/a.mp4": "good", "b.jpg": "good"},
        {"Normal/monday/a.jpg": "good", "rebar/monday/a.jpg": "rebar"},
        {"monday/OK/a.jpg": "good", "monday/wood/a.jpg": "wood"},
        {"train/a.mp4": "good", "test/good/a.jpg": "good", "test/rebar/a.jpg": "rebar"},
        {"train/good/a.jpg": "good", "test/rebar/a.jpg": "rebar"},
        {"train/day/a.jpg": "good", "test/blocked/a.jpg": "blocked"},
    ],
)
def test_folders_give_the_kinds(tmp_path, kinds):
    rows = listed(tmp_path, kinds)
    assert {file: row.kind for file, row in rows.items()} == kinds
    assert all(row.held_out == file.startswith("test/") for file, row in rows.items())


@pytest.mark.parametrize("under", ["", "test", "test/rebar"])
def test_masks_are_found_and_are_not_footage(tmp_path, under):
    rows = listed(tmp_path, ["test/good/a.jpg", "test/rebar/a.jpg", "ground_truth/rebar/a_mask.png"], under)
    assert rows["test/rebar/a.jpg"].kind == "rebar" and rows["test/rebar/a.jpg"].mask.name == "a_mask.png"
    assert not any(file.startswith("ground_truth") for file in rows)


def test_a_file_of_no_kind_is_named(tmp_path):
    with pytest.raises(DataError, match=r"loose\.jpg: lies beside"):
        listed(tmp_path, ["good/a.jpg", "wood/a.jpg", "loose.jpg"])


def test_the_papers_steps_give_a_clean_inverted_silhouette():
    rgb = cv2.rectangle(np.full((64, 64, 3), 200, np.uint8), (10, 10), (30, 30), (40, 40, 40), -1)
    rgb[50, 50] = 0
    steps = load_config({"job": "blockage", "data": {"path": "."}, "preprocess": "paper"}).preprocess
    seen = View(WHOLE_FRAME, (64, 64), steps)(rgb)
    assert set(np.unique(seen)) == {0, 255} and seen[12:29, 12:29].all() and not seen[34:].any()


def test_only_scores_far_past_the_tail_are_set_aside():
    clean = np.random.default_rng(0).gumbel(size=(200, 100))
    assert np.mean([strays(scores, 0.08, 0.01).mean() for scores in clean]) < 0.005
    assert list(np.flatnonzero(strays(np.append(clean[0], [30, 31]), 0.08, 0.01))) == [100, 101]
    assert not strays(np.append(clean[0], 30), 0, 0.01).any()


def threshold(scores):
    return robust_threshold(scores[~strays(scores, 0.08, 0.01)], 0.04, 0.01).value


@pytest.mark.parametrize("count", [104, 600])
@pytest.mark.parametrize("law", [stats.norm(), stats.gamma(12), stats.lognorm(0.3)], ids=["light", "usual", "heavy"])
def test_a_budget_of_one_percent_flags_about_one_percent_of_clean_scores(law, count):
    held_back = law.rvs((200, count), random_state=0)
    assert 0.005 < law.sf([threshold(scores) for scores in held_back]).mean() < 0.016


def test_faint_strays_do_not_decide_the_threshold():
    law = stats.lognorm(0.2)
    clean = law.ppf(np.arange(1, 103) / 103)
    hidden = np.append(clean, law.isf([1.2e-3, 1e-3]))
    assert not strays(hidden, 0.08, 0.01).any() and law.isf(0.01) < threshold(hidden) < 0.95 * hidden[-2]
    assert robust_threshold(hidden, 0, 0.01).value == hidden.max()
    assert np.isfinite([robust_threshold(clean[:count], 0.1, 0.01).value for count in range(2, 30)]).all()


def test_a_project_folder_named_after_the_job_is_normal_footage(tmp_path):
    assert listed(tmp_path, ["blockage/a.mp4"], "blockage")["blockage/a.mp4"].kind == "good"
    assert listed(tmp_path, ["good/a.mp4"], "blockage")["blockage/a.mp4"].kind == "blockage"


def test_check_draws_the_region(chute, cli, tmp_path):
    config = tmp_path / "chute.yaml"
    config.write_text(f"job: blockage\ndata: {{path: '{chute.folder}'}}\nregion: [0.3, 0.1, 0.8, 0.9]\n")
    assert cli("check", config, "--out", tmp_path / "out").exit_code == 0
    page = (tmp_path / "out/check.html").read_text("utf-8")
    assert "needs 99 held-back frames" in page and "data:image/jpeg" in page
