from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from beltguard.core import model_file
from beltguard.core.config_file import load_config
from beltguard.core.contract import Fitted
from beltguard.core.dataset import Dataset
from beltguard.vision.catalogue import catalogue
from beltguard.vision.config import ImageData
from beltguard.vision.images import write_image


def saved(pictures, name):
    paths = [Path(f"{at}-{name}") for at in range(len(pictures))]
    for path, rgb in zip(paths, pictures, strict=True):
        write_image(path, rgb)
    return Dataset(**catalogue(pd.DataFrame({"path": paths}), ImageData(path=Path())).fields())


def remembered(data):
    config = load_config({"job": "alignment", "data": "."})
    model_file.save(model_file.Stored(config, Fitted(), data.memory().joined(data.memory())), Path("model"))
    return model_file.load(Path("model")).memory


def scene(rng):
    return cv2.resize(rng.integers(40, 215, (6, 8, 3), np.uint8), (160, 120), interpolation=cv2.INTER_CUBIC)


def test_a_picture_that_was_saved_again_is_not_scored():
    rng = np.random.default_rng(0)
    pictures = [scene(rng) for _ in range(12)]
    memory = remembered(saved(pictures[:8], "train.png"))
    later = saved([cv2.resize(rgb, (128, 96), interpolation=cv2.INTER_AREA) for rgb in pictures[4:]], "copy.jpg")
    assert list(later.unseen(memory).samples.index) == [4, 5, 6, 7]


def test_new_frames_of_a_fixed_camera_are_no_copies():
    rng = np.random.default_rng(0)
    frames = (scene(rng) + rng.normal(0, 2, (60, 120, 160, 3))).clip(0, 255).astype(np.uint8)
    assert len(saved(frames[30:], "later.png").unseen(remembered(saved(frames[:30], "train.png")))) == 30
