from pathlib import Path

import numpy as np
import pytest

import beltguard
from beltguard.core.config_file import load_config
from beltguard.core.errors import DataError, UsageError
from beltguard.roller import data
from beltguard.roller.severity import severities
from beltguard.vision.images import write_image
from beltguard.vision.video import write_video

HALVES = {"left": [0, 0, 0.5, 1], "right": [0.5, 0, 1, 1]}


def write(*names):
    for name in names:
        write_image(Path(name), np.random.default_rng(list(name.encode())).integers(0, 256, (32, 48, 3), np.uint8))


def configured(path, **settings):
    return load_config({"job": "roller", "data": {"path": path}}, settings)


def test_top_folders_are_classes_and_strays_are_named():
    write("p/clean/a.png", "p/taśma brudna/day 1/Öl 图.JPG", "p/loose.png")
    Path("p/clean/Thumbs.db").write_text("")
    Path("p/clean/cut.jpg").write_bytes(Path("p/taśma brudna/day 1/Öl 图.JPG").read_bytes()[:700])
    loaded = data.load(configured("p"))
    assert list(loaded.samples["label"]) == ["clean", "taśma brudna"]
    assert [Path(problem.file).name for problem in loaded.problems] == ["loose.png", "cut.jpg"]


@pytest.mark.parametrize(
    ("parts", "held"), [(["train", "val"], ["val"]), (["Training", "valid", "Testing"], ["Testing"])]
)
def test_a_split_into_folders_is_kept(parts, held):
    write(*(f"p/{part}/{'clean' if part == 'train' else 'Clean'}/a.png" for part in parts))
    loaded = data.load(configured("p"))
    assert [path.parts[-3] for path in loaded.samples["path"][loaded.held_out]] == held
    assert loaded.samples["label"].nunique() == 1


def test_a_table_as_a_spreadsheet_saves_it():
    write("p/a.png", "p/b.png", "p/c.png")
    rows = "\ufeffImage;Class;Shift\np\\a.png;Dirty;007\np/b.png;dirty ;7\np/gone.png;clean;1\np/c.png;;1\n"
    Path("labels.csv").write_text(rows, "utf-8")
    loaded = data.load(configured("labels.csv", **{"data.groups": "shift"}))
    assert list(loaded.groups) == ["007", "7"] and loaded.samples["label"].nunique() == 1
    assert sorted(problem.row for problem in loaded.problems) == [4, 5]
    assert loaded.resolved == {"data.groups": None, "data.columns": {"group": "shift"}}
    with pytest.raises(DataError, match="no column 'day'"):
        data.load(configured("labels.csv", **{"data.groups": "day"}))


def test_one_picture_under_two_labels_is_named():
    write("p/clean/a.png", "p/dirty/b.png")
    Path("p/dirty/b.png").write_bytes(Path("p/clean/a.png").read_bytes())
    assert "the same picture is 'clean'" in str(data.load(configured("p")).problems[0])


def test_regions_are_cut_from_frames_but_not_from_closeups():
    write("p/clean/a.png")
    closeups = configured("p", regions=HALVES)
    loaded = data.load(closeups)
    assert [rgb.shape for rgb in data.pictures(loaded.samples, closeups, 32)] == [(32, 48, 3)]
    assert "data.pictures" in str(loaded.problems[0])
    frames = configured("p", regions=HALVES, **{"data.pictures": "frames"})
    left, right = data.pictures(data.load(frames).samples, frames, 32)
    assert np.array_equal(np.hstack([left, right]), next(data.pictures(loaded.samples, closeups, 32)))


def test_a_table_labels_each_region():
    write("a.png")
    Path("labels.csv").write_text("file,region,label\na.png,Left,clean\na.png,right,dirty\n")
    loaded = data.load(configured("labels.csv", regions=HALVES))
    assert loaded.samples[["region", "label"]].to_numpy().tolist() == [["left", "clean"], ["right", "dirty"]]
    assert not loaded.problems and len(set(loaded.groups)) == 1
    with pytest.raises(DataError, match="names the region 'right'"):
        data.load(configured("labels.csv", regions={"left": HALVES["left"]}))


def test_each_video_is_one_group():
    for at in range(2):
        write_video(Path(f"p/clean/{at}.mp4"), [np.full((32, 32, 3), 9 * at, np.uint8)] * 12, 1, (32, 32))
    loaded = data.load(configured("p"))
    assert (len(loaded), len(set(loaded.groups)), loaded.grouped_by) == (24, 2, "videos")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a.png", "b.png"], "only the class 'p'"),
        (["clean/a.png", "clean/b.png", "dirty/a.png"], "class 'dirty' has one picture"),
        (["clean/a.png", "clean/b.png", "Unknown/a.png", "Unknown/b.png"], "class called 'unknown'"),
    ],
)
def test_classes_that_cannot_be_learnt_are_refused(names, message):
    write(*(f"p/{name}" for name in names))
    with pytest.raises(DataError, match=message):
        beltguard.train({"job": "roller", "data": "p"})


def test_init_finds_a_table_of_groups(cli):
    write("p/clean/a.png", "p/dirty/b.png")
    Path("p/index.csv").write_text("path,class,group\nclean/a.png,clean,x\ndirty/b.png,dirty,y\n")
    Path("p/a note.txt").write_text("taken on Monday\n")
    assert cli("init", "roller", "p").exit_code == 0
    assert list(data.load(load_config("roller.yaml")).groups) == ["x", "y"]


@pytest.mark.parametrize(
    ("classes", "order", "expected"),
    [
        (["clean", "heavy", "light"], None, [0, 1, 0.5]),
        (["Dirty", "not_dirty", "very dirty"], None, [0.5, 0, 1]),
        (["clean", "grease", "ore"], None, [0, 1, 1]),
        (["grade 10", "grade 2"], None, [1, 0]),
        (["brudny", "czysty"], ["Czysty", "brudny"], [1, 0]),
    ],
)
def test_severity(classes, order, expected):
    assert severities(classes, order).tolist() == expected


def test_severity_is_never_guessed():
    assert severities(["brudny", "czysty"], None) is None
    with pytest.raises(UsageError, match="every class"):
        severities(["a", "b", "c"], ["a", "b"])


def test_twenty_class_folders_are_not_taken_for_twenty_scenes():
    write(*(f"p/kind {kind}/{at}.png" for kind in range(20) for at in range(5)))
    assert data.load(configured("p")).samples.groupby("label")["group"].nunique().min() == 5
