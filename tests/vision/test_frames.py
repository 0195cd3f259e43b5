import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image

from beltguard.vision import images
from beltguard.vision.catalogue import catalogue
from beltguard.vision.config import ImageData
from beltguard.vision.frames import media_files, read_frames, read_samples, read_still
from beltguard.vision.images import write_image
from beltguard.vision.video import write_video


def scene(seed, side=64):
    coarse = np.random.default_rng(seed).integers(0, 256, (8, 8, 3), np.uint8)
    return cv2.resize(coarse, (side, side), interpolation=cv2.INTER_CUBIC)


def listed(folder, settings=None, **columns):
    return catalogue(pd.DataFrame({"path": media_files(folder), **columns}), ImageData(path=folder, **settings or {}))


@pytest.mark.parametrize("min_side", [None, 2])
def test_exif_orientation_is_applied_once(tmp_path, min_side):
    pixels = np.zeros((20, 40, 3), np.uint8)
    pixels[:8, :8] = 255
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(tmp_path / "a.jpg", exif=exif)
    frame = read_still(tmp_path / "a.jpg", min_side=min_side)
    assert frame.size == (20, 40) and frame.rgb.shape[:2] == ((40, 20) if min_side is None else (10, 5))
    assert frame.rgb[0, -1, 0] > 200 and frame.rgb[0, 0, 0] < 50


@pytest.mark.parametrize(("top", "suffix"), [(65535, ".png"), (4095, ".tif")])
def test_a_deep_ramp_stays_a_ramp_with_one_fixed_range(tmp_path, top, suffix):
    ramp = np.tile(np.linspace(0, top, 256).astype(np.uint16), (8, 1))
    Image.fromarray(ramp).save(tmp_path / f"ramp{suffix}")
    levels = listed(tmp_path).resolved["data.levels"]
    assert levels == [0, top]
    assert list(read_still(tmp_path / f"ramp{suffix}", levels).rgb[0, :, 0]) == list(range(256))
    assert next(read_frames([ramp // 2], levels)).rgb.max() in (127, 128)


def test_a_thermal_picture_keeps_its_contrast(tmp_path):
    Image.fromarray(np.tile(np.linspace(20.0, 35.0, 64, dtype=np.float32), (8, 1))).save(tmp_path / "heat.tif")
    rgb = read_still(tmp_path / "heat.tif", listed(tmp_path).resolved["data.levels"]).rgb
    assert np.ptp(rgb) > 200


def test_one_picture_is_equal_in_every_form(tmp_path):
    grey = Image.fromarray(scene(0)[..., 0])
    for name, mode in {
        "l.png": "L",
        "p.png": "P",
        "a.png": "RGBA",
        "b.bmp": "RGB",
        "t.tiff": "RGB",
        "w.webp": "RGB",
    }.items():
        grey.convert(mode).save(tmp_path / name, lossless=True)
    frames = list(read_frames([tmp_path, np.asarray(grey), np.asarray(grey.convert("RGBA"))], None))
    assert len(frames) == 8
    for frame in frames:
        np.testing.assert_array_equal(frame.rgb, np.asarray(grey.convert("RGB")))


def test_red_stays_red(tmp_path):
    red = np.full((32, 32, 3), (255, 0, 0), np.uint8)
    Image.fromarray(red).save(tmp_path / "red.png")
    writer = cv2.VideoWriter(str(tmp_path / "red.avi"), cv2.VideoWriter.fourcc(*"FFV1"), 5, (32, 32))
    writer.write(red[..., ::-1].copy())
    writer.release()
    assert [frame.rgb[0, 0].tolist() for frame in read_frames([tmp_path, red], None)] == [[255, 0, 0]] * 3


def test_litter_is_ignored_and_bad_files_are_named(tmp_path):
    write_image(tmp_path / "taśma" / "Öl 图.JPG", scene(0, 256))
    whole = (tmp_path / "taśma" / "Öl 图.JPG").read_bytes()
    for name in ("Thumbs.db", ".DS_Store", "._x.jpg", "phone.heic", "clip.mp4"):
        (tmp_path / "taśma" / name).write_bytes(b"not a picture")
    (tmp_path / "taśma" / "half.jpg").write_bytes(whole[: len(whole) // 2])
    problems = {frame.path.name: frame.problem for frame in read_frames([tmp_path], None)}
    assert {name: bool(problem) for name, problem in problems.items()} == {
        "Öl 图.JPG": False, "half.jpg": True, "phone.heic": True, "clip.mp4": True
    }  # fmt: skip
    found = listed(tmp_path)
    assert len(found.samples) == 1 and len(found.problems) == 3


def test_too_many_pixels_are_refused_before_decoding(tmp_path, monkeypatch):
    monkeypatch.setattr(images, "MAX_PIXELS", 1000)
    write_image(tmp_path / "a.png", scene(0))
    assert "limit" in read_still(tmp_path / "a.png").problem


def test_video_is_sampled_by_time_and_grouped_in_runs(tmp_path):
    write_video(tmp_path / "a.mp4", (np.full((32, 48, 3), n // 2, np.uint8) for n in range(400)), 10, (48, 32))
    samples = listed(tmp_path).samples
    assert list(samples["frame"]) == list(range(0, 400, 10)) and samples["group"].is_monotonic_increasing
    assert samples["group"].nunique() == 20
    frames = list(read_samples(samples.iloc[[1, 39, 5]], None))
    assert [frame.time_s for frame in frames] == [1, 39, 5]
    assert [frame.rgb.mean() for frame in frames] == pytest.approx([5, 195, 25], abs=4)


def test_twins_share_a_group_and_are_not_scored(tmp_path):
    for n in range(40):
        write_image(tmp_path / f"{n:02}.jpg", scene(n))
    write_image(tmp_path / "a_jpg.rf.1f3.jpg", scene(50))
    write_image(tmp_path / "x_flipped.jpg", scene(3)[:, ::-1].copy())
    write_image(tmp_path / "y" / "a_jpg.rf.9c2.jpg", scene(51))
    write_image(tmp_path / "z_new.jpg", scene(52))
    groups = listed(tmp_path).samples["group"]
    assert groups[41] == groups[3] and groups[42] == groups[40] and groups.nunique() >= 20
    split = listed(tmp_path, held_out=np.arange(44) > 40)
    assert [path.name for path in split.samples.query("held_out")["path"]] == ["z_new.jpg"]
    assert ["leaks" in problem.message for problem in split.problems] == [True, True]


def test_a_fixed_cameras_frames_are_not_taken_for_copies(tmp_path):
    for n in range(40):
        write_image(tmp_path / f"{n}.png", cv2.addWeighted(scene(0), 0.95, scene(n + 1), 0.05, 0))
    found = listed(tmp_path, held_out=np.arange(40) >= 30)
    assert len(found.samples) == 40 and found.samples["group"].nunique() >= 10


def test_a_fixed_cameras_later_frame_is_scored_though_it_resembles_an_earlier_one(tmp_path):
    for n in range(40):
        write_image(tmp_path / f"{n}.png", cv2.addWeighted(scene(0), 0.6, scene(n % 39 + 1), 0.4, n // 39))
    assert len(listed(tmp_path, held_out=np.arange(40) >= 30).samples) == 40


def test_groups_come_from_a_table_by_the_ending_of_each_path(tmp_path):
    for n, name in enumerate(["clean/1.jpg", "clean/2.jpg", "dirty/1.jpg"]):
        write_image(tmp_path / name, scene(n))
    (tmp_path / "index.csv").write_text("Path;Roof\nold\\clean\\1.jpg;a\n2.JPG;b\ndirty/1.jpg;c\n")
    settings = {"groups": str(tmp_path / "index.csv"), "columns": {"group": "roof"}}
    assert list(listed(tmp_path, settings).samples["group"]) == ["a", "b", "c"]


def test_dead_pixels_of_a_float_picture_do_not_set_its_levels(tmp_path):
    celsius = np.linspace(40, 60, 64 * 64, dtype=np.float32).reshape(64, 64)
    celsius[30, 30:32] = np.nan, np.inf
    cv2.imwrite(tmp_path / "a.tif", celsius)
    assert listed(tmp_path).resolved == {"data.levels": [38, 62]}


def test_a_header_with_an_absurd_width_is_a_damaged_picture(tmp_path):
    content = bytearray(images.encode(scene(0), ".bmp"))
    content[18:22] = (2**21).to_bytes(4, "little")
    (tmp_path / "a.bmp").write_bytes(content)
    assert "damaged" in read_still(tmp_path / "a.bmp").problem
