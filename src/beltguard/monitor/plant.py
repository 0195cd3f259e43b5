"""A simulated plant: one minute of a chute, a belt's surface, its edges and its tags, each with faults."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beltguard.alignment import sample as edges
from beltguard.blockage import scene as chute
from beltguard.rfid.sample import reader_log
from beltguard.tear import sample as surface
from beltguard.vision.video import write_video

SECONDS, FPS = 60, 4
SIDE, VIEW_M, SPEED_M_S = 448, 1.2, 1.5
_DEFECTS = (0, 0, 0, 0, 1, 0, 0, 1, 0, 0, 0, 1, 0, 0)  # in each piece of the loop
_BLEND = 48
TAGS = [f"E2801170000000000000A{number:03}" for number in range(1, 5)]


def write_plant(folder: Path, seed: int) -> dict[str, dict[str, Any]]:
    """Write the recordings, and give each source's settings but for its model."""
    rng = np.random.default_rng(seed + 1)
    belt = _loop(rng)
    write_video(folder / "chute.mp4", _chute(chute.Scene(seed), rng), FPS, chute.SIZE)
    write_video(folder / "belt.mp4", _running(belt, rng), FPS, (SIDE, SIDE))
    write_video(folder / "edges.mp4", _edges(edges.Scene(seed=seed), rng), FPS, edges.Scene().size)
    sound = dict.fromkeys(TAGS)
    spells = [(sound, 20), (sound | {TAGS[1]: "vertical"}, 20), (dict.fromkeys(TAGS[:3]) | {TAGS[1]: "vertical"}, 20)]
    logs = [reader_log(rng, tags, seconds, 20 * at) for at, (tags, seconds) in enumerate(spells)]
    pd.concat(logs).to_csv(folder / "reads.csv", index=False)
    loop_m = round(len(belt) * VIEW_M / SIDE, 2)
    geometry = {"speed_m_s": SPEED_M_S, "loop_m": loop_m, "view_m": VIEW_M, "direction": "down"}
    return {
        "blockage": {"input": "chute.mp4", "frozen_s": 8},
        "tear": {"input": "belt.mp4", "belt": geometry},
        "alignment": {"input": "edges.mp4"},
        "rfid": {"input": "reads.csv", "follow": False},
    }


def write_tag_logs(folder: Path, seed: int) -> dict[str, Any]:
    """Write logs of the plant's tags, healthy and cracked, and give the config that trains on them."""
    rng = np.random.default_rng(seed)
    for name, orientation in (("reference", None), ("logs/healthy", None), ("logs/cracked", "vertical")):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for number in range(6):
            reader_log(rng, dict.fromkeys(TAGS, orientation), 6).to_csv(folder / name / f"{number}.csv", index=False)
    data = {"path": "logs", "reference": "reference", "window_s": 2, "per_tag": True}
    return {"job": "rfid", "data": data, "split": {"folds": 1}}


def _times() -> np.ndarray:
    return np.arange(SECONDS * FPS) / FPS


def _chute(scene: chute.Scene, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """A boulder lodges for a while. Later the camera freezes."""
    rgb, travel = None, rng.uniform(0, 1e6)
    for time_s in _times():
        if rgb is None or not 36 <= time_s < 54:
            fault = "boulder" if 6 <= time_s < 22 else None
            rgb = scene.frame(chute.Moment(travel + chute.SPEED * time_s, fault=fault, fault_seed=1))[0]
        yield rgb


def _edges(scene: edges.Scene, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """The belt creeps sideways and comes back. Later the lamp fails."""
    for time_s in _times():
        offset = float(np.interp(time_s, [12, 22, 32, 38], [0, 0.11, 0.11, 0]))
        yield scene.frame(rng, offset, light=0.03 if 47 <= time_s < 56 else 1)


def _loop(rng: np.random.Generator) -> np.ndarray:
    """The whole belt as one long picture, whose pieces fade into each other."""
    random = surface.Scene.random(rng)
    scene = surface.Scene(random.rubber, random.edges, np.array([0.5, 0.5]), random.dust, across=False)
    pitch, fade = SIDE - _BLEND, np.linspace(0, 1, _BLEND)[:, None, None]
    pieces = [surface.picture(scene, SIDE, rng, defects)[0] for defects in _DEFECTS]
    belt = np.concatenate([piece[:pitch] for piece in pieces])
    for at, piece in enumerate(pieces):
        belt[at * pitch : at * pitch + _BLEND] = fade * piece[:_BLEND] + (1 - fade) * pieces[at - 1][pitch:]
    return belt


def _running(belt: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """It runs 1% faster than the site file says, and stops once."""
    speeds = 1.01 * SPEED_M_S * np.interp(_times(), [27, 29, 35, 37], [1, 0, 0, 1])
    for travel_m in np.cumsum(speeds) / FPS:
        rows = (np.arange(SIDE) - round(travel_m * SIDE / VIEW_M)) % len(belt)
        yield np.clip(belt[rows] + 2 * rng.standard_normal((SIDE, SIDE, 1), np.float32), 0, 255).astype(np.uint8)
