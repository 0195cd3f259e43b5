import sys
from pathlib import Path

import numpy as np
import pytest

from beltguard.core.config_file import load_config
from beltguard.core.contract import Fitted
from beltguard.core.errors import BeltguardError, UsageError
from beltguard.vision.frames import read_still
from beltguard.vision.images import write_image
from beltguard.vision.predictor import FramePredictor
from beltguard.vision.video import probe, write_video
from beltguard.workflow.model import Prediction


class Negative(FramePredictor):
    columns = ("source", "frame")
    min_side = 8

    def predict(self, items):
        return [{"source": item.source, "frame": item.index} for item in items]

    def draw(self, rgb, rows):
        return 255 - rgb


def draw(inputs, folder, overwrite=False):
    predictor = Negative(Fitted(), load_config({"job": "roller", "data": "photos"}))
    return list(Prediction(predictor, inputs, Path(folder), overwrite))


@pytest.fixture(autouse=True)
def _photos(tmp_path):
    for name, level in (("a", 10), ("b", 200)):
        write_image(tmp_path / "photos" / name / "IMG_0001.JPG", np.full((64, 96, 3), level, np.uint8))


@pytest.mark.parametrize("inputs", ["photos", ["photos/a/IMG_0001.JPG", "photos/b/IMG_0001.JPG"]])
def test_pictures_of_one_name_are_both_drawn_at_full_size(inputs):
    draw(inputs, "drawn")
    drawn = [read_still(Path("drawn", name, "IMG_0001.JPG")) for name in "ab"]
    assert [(frame.size, frame.rgb[0, 0, 0]) for frame in drawn] == [((96, 64), 245), ((96, 64), 55)]
    with pytest.raises(UsageError, match="already exists"):
        draw(inputs, "drawn")


@pytest.mark.parametrize(("inputs", "folder"), [("photos", "photos"), ("photos/a/IMG_0001.JPG", "photos/a")])
def test_an_original_is_never_drawn_over(inputs, folder):
    with pytest.raises(UsageError, match="input"):
        draw(inputs, folder, overwrite=True)
    assert read_still(Path("photos/a/IMG_0001.JPG")).rgb[0, 0, 0] == 10


def test_a_video_is_drawn_whole_and_a_bad_file_stops_nothing():
    write_video(Path("photos/a/clip.mp4"), [np.zeros((32, 32, 3), np.uint8)] * 7, 5, (32, 32))
    Path("photos/a/bad.jpg").write_bytes(b"")
    assert sorted(row["status"] for row in draw("photos", "drawn")) == ["ok"] * 9 + ["unknown"]
    assert probe(Path("drawn/a/clip.mp4")).frames == 7


@pytest.mark.skipif(sys.platform == "win32", reason="it limits the size of files, which Windows cannot")
def test_a_video_that_does_not_fit_on_the_disk_is_an_error_and_leaves_no_file(tmp_path):
    import resource

    noise = np.random.default_rng(0).integers(0, 256, (40, 96, 128, 3), np.uint8)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    with pytest.raises(BeltguardError, match="disk full"):
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
        try:
            write_video(tmp_path / "out" / "a.mp4", noise, 5, (128, 96))
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list((tmp_path / "out").iterdir())
