import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import beltguard
from beltguard.core.config_file import load_config
from beltguard.core.errors import DataError
from beltguard.tear.laser.data import load
from beltguard.tear.laser.line import Camera, trace
from beltguard.tear.laser.sample import Event, Rig
from beltguard.vision.frames import Frame
from beltguard.vision.images import write_image
from beltguard.vision.video import write_video

RIG = Rig((320, 64), trough_px=20)


def recording(count, *events, rig=RIG, seed=1):
    return list(rig.frames(count, events, np.random.default_rng(seed)))


def save(folder, frames):
    for at, rgb in enumerate(frames):
        write_image(folder / f"{at}.png", rgb)
    return folder


def config(path, **settings):
    return {"job": "tear", "method": {"name": "laser"}, "data": {"path": str(path)}} | settings


def trained(folder, frames, **settings):
    """A model from a recording that is too short to hold any of it out, which keeps the tests quick."""
    return beltguard.train(config(save(folder / "frames", frames)), folder / "run", settings).model


def findings(model, frames, **settings):
    return model.predict(frames, **settings).query("label == 'tear'")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return trained(tmp_path_factory.mktemp("laser"), recording(24, Event("groove", 3, 9, 100, 120, 6), seed=0))


@pytest.mark.parametrize("sigma_px", [0.7, 1.3, 3])
@pytest.mark.parametrize("brightness", [80, 200, 600])
def test_the_centre_is_right_to_a_fifth_of_a_pixel(sigma_px, brightness):
    centre = np.linspace(20, 44, 320)
    rgb = replace(RIG, sigma_px=sigma_px, speckle=0.03, noise=1).render(centre, brightness, np.random.default_rng(0))
    found = trace([rgb], Camera(RIG.size, 0, False, max(2, 2.7 * sigma_px), (0, 64))).centre[0]
    assert np.abs(found - centre).max() < 0.2


def test_a_sound_belt_has_one_empty_row_a_frame_and_training_damage_is_not_normal(model):
    table = model.predict(recording(120, rig=replace(RIG, vibration_px=5)))
    assert len(table) == 120 and table["label"].isna().all() and (table["status"] == "ok").all()


@pytest.mark.parametrize(
    ("event", "box", "depth"),
    [
        (Event("groove", 5, 12, 100, 120, 4), (100, 120), 4),
        (Event("groove", 5, 12, 90, 170, -5), (90, 170), 5),
        (Event("break", 5, 12, 200, 220), (200, 220), np.nan),
        (Event("step", 5, 12, 120, 122, 3), (118, 122), 3),
    ],
)
def test_damage_is_one_defect_with_its_shape_and_size(model, event, box, depth):
    found = findings(model, recording(20, event), mm_per_pixel=2, depth_mm_per_pixel=0.5, mm_per_frame=10)
    assert list(found["source"]) == [f"array {at}" for at in range(5, 13)]
    last = found.iloc[-1]
    assert set(found["defect"]) == {1} and set(found["shape"]) == {event.kind}
    assert (last["x1"], last["x2"]) == pytest.approx(box, abs=1) and 0 <= last["y1"] < last["y2"] <= 64
    assert last["width_mm"] == pytest.approx(2 * (box[1] - box[0]), abs=2) and last["length_mm"] == 80
    assert last["depth_mm"] == pytest.approx(depth / 2, abs=0.2, nan_ok=True)


def test_a_wide_ragged_tear_does_not_pass_for_a_splice(model):
    depths = np.random.default_rng(0).uniform(2, 9, 40)
    ragged = [Event("groove", 2, 4, 100 + 2 * at, 102 + 2 * at, depth) for at, depth in enumerate(depths)]
    assert findings(model, recording(6, *ragged))["source"].nunique() == 3


@pytest.mark.parametrize("slit", [Event("break", 5, 0, 150, 151), Event("groove", 5, 0, 150, 152, 1.2)])
def test_a_thin_slit_adds_up_and_never_becomes_normal(model, slit):
    assert findings(model, recording(12, slit._replace(last_frame=8))).empty
    found = findings(model, recording(300, slit._replace(last_frame=299)))
    assert set(found["defect"]) == {1} and found["score"].is_monotonic_increasing
    assert len(found) > 270 and found["length_frames"].iloc[-1] == 295


def test_two_defects_side_by_side_stay_two(model):
    found = findings(model, recording(8, Event("break", 0, 7, 60, 80), Event("groove", 0, 7, 150, 165, 4, slant=6)))
    assert found.groupby("defect")["shape"].agg(list).tolist() == [["break"] * 8, ["groove"] * 8]


def test_marks_a_splice_a_lamp_and_a_wandering_edge_are_not_damage(model):
    frames = recording(60, Event("mark", 2, 12, 80, 140), Event("splice", 15, 28), Event("break", 45, 59, 0, 25))
    y, x = np.ogrid[:64, :320]
    lamp = 400 * np.exp(-((x - 200) ** 2 + (y - 20) ** 2) / 500)[..., None]
    frames[30:42] = [np.clip(rgb + lamp, 0, 255).astype(np.uint8) for rgb in frames[30:42]]
    assert model.predict(frames)["label"].isna().all()


def test_slow_drift_is_followed(model):
    rng, flat = np.random.default_rng(0), model.predictor().profile
    ripple = 2.5 * np.sin(np.arange(320) / 14)
    frames = [RIG.render(flat.centre + ripple * at / 700, 150 * flat.watched, rng) for at in range(700)]
    assert findings(model, frames).empty
    assert not findings(model, frames[-10:]).empty


def test_a_lost_laser_is_unknown(model):
    noise = np.random.default_rng(0).integers(0, 256, (64, 320, 3), np.uint8)
    lost = [*recording(2, Event("dark", 0, 0), Event("break", 1, 1, 0, 150)), noise, noise * 0, noise * 0 + 255]
    table = model.predict([*lost, *recording(3)])
    assert list(table["status"]) == ["unknown"] * 5 + ["ok"] * 3
    assert (table["label"][:5] == "unknown").all() and table["label"][5:].isna().all()
    assert table["reason"][:5].str.contains("laser line").all()


def test_results_do_not_depend_on_how_frames_are_batched(model):
    pictures = recording(70, Event("groove", 25, 45, 100, 110, 3))
    frames = [Frame(source="", rgb=rgb, size=RIG.size, index=at) for at, rgb in enumerate(pictures)]
    stream = model.predictor().stream()
    singly = [row for frame in frames for row in stream.push([frame])]
    tables = [pd.DataFrame(rows).filter(regex="^[^_]") for rows in (singly, model.predictor().stream().push(frames))]
    pd.testing.assert_frame_equal(*tables, atol=0.011)


def test_frames_of_another_size_get_boxes_in_their_own_pixels(model):
    frames = [rgb.repeat(2, 0).repeat(2, 1) for rgb in recording(2, Event("break", 0, 1, 100, 130))]
    assert findings(model, frames, mm_per_pixel=1).iloc[0][["x1", "x2", "width_mm"]].tolist() == [200, 260, 30]


def test_a_vertical_green_line_on_a_flat_belt(tmp_path):
    def turned(*events):
        frames = recording(12, *events, rig=replace(RIG, trough_px=0))
        return [np.ascontiguousarray(rgb.swapaxes(0, 1)[..., [1, 0, 2]]) for rgb in frames]

    found = findings(trained(tmp_path, turned()), turned(Event("groove", 4, 8, 100, 120, 4)))
    assert len(found) == 5 and (found["y1"] == 100).all() and (found["y2"] == 120).all()


def test_speckle_dropouts_do_not_chain_into_a_defect(tmp_path):
    rng, frames = np.random.default_rng(0), recording(224, Event("break", 220, 223, 100, 120))
    for rgb in frames:
        rgb[:, rng.random(320) < 0.04] = 12
    assert findings(trained(tmp_path, frames[:24]), frames[24:])["source"].unique().tolist() == [
        f"array {at}" for at in range(196, 200)
    ]


def test_a_video_with_known_defects_is_scored_mapped_and_drawn(tmp_path, cli):
    frames = recording(96, Event("groove", 30, 39, 100, 125, 5), Event("dark", 60, 62))
    write_video(tmp_path / "belt.mp4", frames, 50, RIG.size)
    (tmp_path / "defects.csv").write_text("First Frame;Last Frame;x1;x2\n30;39;100;125\n70;72;200;220\n500;501;1;2\n")
    run = beltguard.train(config(tmp_path / "belt.mp4"), tmp_path / "run")
    assert run.metrics["scores"]["defects_found"]["value"] == 0.5
    assert run.metrics["scores"]["frame_f1"]["value"] == pytest.approx(20 / 23)
    (defect,) = run.metrics["details"]["defects"]
    assert (defect["first_frame"], defect["last_frame"]) == (30, 39)
    assert "row 4: names no frame" in run.metrics["problems"][0] and "Height map" in run.report.read_text("utf-8")
    assert cli("predict", run.model.path, tmp_path / "belt.mp4", "--draw", tmp_path / "drawn").exit_code == 0
    assert (tmp_path / "drawn" / "belt.mp4").stat().st_size > 0


@pytest.mark.parametrize("named", [False, True])
def test_one_videos_defects_are_not_taken_for_its_neighbours(tmp_path, named):
    for name in ("monday", "tonight"):
        write_video(tmp_path / f"{name}.mp4", recording(6), 50, RIG.size)
    rows = "first_frame,last_frame,start,end" + ",recording" * named, "1,2,100,125" + ",monday.mp4" * named
    (tmp_path / "defects.csv").write_text("\n".join(rows))
    monday, tonight = (load(load_config(config(tmp_path / f"{name}.mp4"))) for name in ("monday", "tonight"))
    assert tonight.samples["defects"].isna().all() and "is not used" in str(tonight.problems[0])
    assert monday.samples["defects"].notna().all() == named


def test_damage_in_the_healthy_footage_is_pointed_out(tmp_path):
    healthy = save(tmp_path / "healthy", recording(30, Event("break", 3, 25, 100, 130), seed=2))
    model = trained(tmp_path, recording(12), **{"data.healthy": str(healthy)})
    assert "Check data.healthy for damage" in model.stored.fitted.facts["threshold_note"]


def test_healthy_footage_raises_the_threshold(tmp_path):
    stud = Event("groove", 3, 5, 100, 110, 3)
    healthy = save(tmp_path / "healthy", recording(30, stud, seed=2))
    model = trained(tmp_path, recording(12), **{"data.healthy": str(healthy)})
    assert findings(model, healthy).empty and not findings(model, healthy, min_score=0.5).empty
    assert not findings(model, recording(20, stud._replace(last_frame=19))).empty


def test_an_unreadable_frame_is_named_and_the_rest_are_judged(model, tmp_path, cli):
    folder = save(tmp_path / "frames", recording(6, Event("break", 0, 5, 100, 120)))
    (folder / "2.png").write_bytes((folder / "2.png").read_bytes()[:200])
    result = cli("predict", model.path, folder)
    assert result.exit_code == 1 and result.stdout.count(",tear,") == 5 and "2.png" in result.stderr


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        (recording(3), "at least 5"),
        (recording(8, Event("dark", 0, 8)), "no steady laser line"),
        (np.random.default_rng(0).integers(0, 256, (8, 64, 96, 3), np.uint8), "no steady laser line"),
        (np.random.default_rng(0).integers(0, 256, (1, 64, 96, 3), np.uint8).repeat(8, 0), "no steady laser line"),
        (np.zeros((8, 64, 96, 3), np.uint8), "no steady laser line"),
        (np.zeros((8, 4, 4, 3), np.uint8), "no steady laser line"),
    ],
)
def test_data_without_a_line_is_refused(tmp_path, frames, message):
    with pytest.raises(DataError, match=message):
        trained(tmp_path, frames)


def test_a_defect_that_ends_before_it_starts_is_refused(tmp_path):
    (save(tmp_path / "frames", recording(6)) / "defects.csv").write_text("first_frame,last_frame,start,end\n4,2,1,9\n")
    with pytest.raises(DataError, match="row 2"):
        beltguard.train(config(tmp_path / "frames"), tmp_path / "run")


@pytest.mark.real_data
def test_belt_laser_has_two_defects_and_its_marks_and_splice_are_none(shared_data, tmp_path):
    frames = shutil.copytree(shared_data / "belt_laser" / "frames", tmp_path / "frames")
    frames.chmod(0o755)
    (frames / "defects.csv").write_text("first_frame,last_frame,start,end\n56,71,450,635\n269,277,235,290\n")
    run = beltguard.train(config(frames), tmp_path / "run")
    spans = [[one[name] for name in ("first_frame", "last_frame")] for one in run.metrics["details"]["defects"]]
    assert np.array(spans) == pytest.approx(np.array([[56, 71], [269, 277]]), abs=2)
    scores = run.metrics["scores"]
    assert scores["defects_found"]["value"] == 1 and scores["frame_f1"]["value"] > 0.8
    assert scores["planted_accuracy"]["value"] > 0.85 and run.metrics["details"]["unknown_share"] == 0
