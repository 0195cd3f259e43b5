"""turned.heic is 128 × 64 pixels of blue with a red square at the top left, encoded by libheif 1.23.

As from a phone held upright, both its `irot` box and its EXIF ask for a quarter turn clockwise.
"""

import sys
from pathlib import Path

import numpy as np
import pytest

from beltguard.roller.exif import time_and_place
from beltguard.vision.frames import read_still

PHOTO = Path(__file__).parent / "stored" / "pictures" / "turned.heic"


def test_a_phones_photo_is_turned_upright_once():
    pytest.importorskip("pi_heif")
    frame = read_still(PHOTO)
    assert frame.size == (64, 128) and frame.rgb.shape == (128, 64, 3)
    np.testing.assert_allclose(frame.rgb[16, [16, 48]], [[0, 0, 200], [255, 0, 0]], atol=10)
    assert time_and_place(PHOTO) == {"time": "2024-01-29 08:30:00"}


def test_a_photo_that_is_cut_short_is_named():
    pytest.importorskip("pi_heif")
    whole = PHOTO.read_bytes()
    for length in range(0, whole.index(b"mdat") + 80, 7):
        Path("cut.heic").write_bytes(whole[:length])
        assert read_still(Path("cut.heic")).problem


def test_without_the_extra_it_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pi_heif", None)
    assert 'pip install ".[heic]"' in read_still(PHOTO).problem
