import numpy as np
import pytest

from beltguard.vision import drawing
from beltguard.vision.blank import is_blank


def covered(size, level=12, noise=3):
    return np.random.default_rng(0).normal(level, noise, (*size, 3)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("size", [(9, 9), (224, 224), (1080, 1920)])
@pytest.mark.parametrize("level", [0, 128, 255])
def test_one_colour_is_blank_despite_noise(size, level):
    assert is_blank(covered(size, level, noise=1 if size[0] < 100 else 3))


def test_a_caption_does_not_hide_a_covered_lens():
    assert is_blank(drawing.caption(covered((720, 1280)), "CAM 3"))


def test_a_dim_scene_is_not_blank():
    dim = covered((360, 640))
    dim[:, 200:400] += 10
    assert not is_blank(dim)


def test_only_the_masked_part_counts():
    rgb, mask = covered((200, 200)), np.zeros((200, 200), bool)
    rgb[:, 100:], mask[:, :100] = 200, True
    assert is_blank(rgb, mask) and not is_blank(rgb)
