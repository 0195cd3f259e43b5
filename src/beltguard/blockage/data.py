"""Reading folders of normal footage and, where there are any, of anomalies and their masks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from beltguard.blockage.config import BlockageConfig
from beltguard.core.alarms import DAY_S, frames_needed
from beltguard.core.dataset import Dataset
from beltguard.core.errors import DataError, Problem
from beltguard.core.names import fold
from beltguard.core.parts import is_test_name, part_of
from beltguard.core.progress import duration
from beltguard.core.results import Block, Section
from beltguard.vision import drawing
from beltguard.vision.catalogue import catalogue
from beltguard.vision.frames import media_files, read_samples
from beltguard.vision.images import resize
from beltguard.vision.regions import gridded
from beltguard.vision.video import is_video

GOOD = "good"
_NORMAL = {fold(name) for name in (GOOD, "normal", "ok", "clear", "healthy", "regular", "unblocked")}
_ANOMALOUS = {fold(name) for name in ("bad", "abnormal", "anomaly", "anomalies", "anomalous", "blocked", "blockage")}
_MASKS = {fold(name) for name in ("ground_truth", "mask", "masks")}


def load(config: BlockageConfig) -> Dataset:
    """A row for each still and each second of video, with its `kind` and the path of its `mask`."""
    files = list_footage(config.data.path)
    files["stratum"] = files["kind"]
    # A fixed camera's frames all look alike, so only an exact copy counts as a leak; the model's memory finds those.
    found = catalogue(files.rename(columns={"held_out": "test"}), config.data)
    # Without the stills' looks, a model's size does not grow with the footage.
    samples = found.samples.rename(columns={"test": "held_out"}).drop(columns="_look")
    fields = found.fields() | {"samples": samples}
    if config.train.earlier and (samples["kind"] == GOOD).all() and not samples["held_out"].any():
        samples["group"] = 0  # frames marked as normal must all reach the model, so no split may hold any out
        fields["grouped_by"] = "sets of marked frames"
    return Dataset(**fields)


def list_footage(path: Path) -> pd.DataFrame:
    """Each file's `path`, `kind`, `mask` and `held_out`, from the names of its folders."""
    root = path if path.is_dir() else path.parent
    folders = {file: file.relative_to(root).parts[:-1] for file in media_files(path)}
    folders = {file: names for file, names in folders.items() if not _MASKS & set(map(fold, names))}
    if not folders:
        raise DataError(Problem("holds only masks. Name the folder that holds the frames.", str(path)))
    parts = {file: names[0] if names and part_of(names[0]) else "" for file, names in folders.items()}
    below = {file: names[bool(parts[file]) :] for file, names in folders.items()}
    labelled = {parts[file] for file, names in below.items() if (_NORMAL | _ANOMALOUS) & set(map(fold, names))}
    depth = next((at for names in below.values() for at, name in enumerate(names) if fold(name) in _NORMAL), None)
    if depth is not None:
        labelled |= set(filter(is_test_name, parts.values()))
    masks = _find_masks(root)
    default = root.name if _is_kind(root) else GOOD
    rows, loose = [], []
    for file, names in below.items():
        kind = _kind(names, depth or 0) if parts[file] in labelled else default
        if kind is None:
            loose.append(Problem("lies beside the folders of kinds. Move it into good/ or a kind's folder.", str(file)))
        mask = masks.get((fold(kind), file.stem.casefold())) if kind != GOOD and not is_video(file) else None
        rows.append({"path": file, "kind": kind, "mask": mask, "held_out": is_test_name(parts[file])})
    if loose:
        raise DataError(loose)
    return pd.DataFrame(rows)


def _kind(names: Sequence[str], depth: int) -> str | None:
    """`good`, or the folder that stands where `good` stands for other files, as in monday/good and monday/rebar."""
    if _NORMAL & set(map(fold, names)):
        return GOOD
    for name in names:
        if fold(name) in _ANOMALOUS:
            return name
    return names[min(depth, len(names) - 1)] if names else None


def _is_kind(folder: Path) -> bool:
    """Whether this folder, named on its own, is one of anomalies, such as test/rebar."""
    name, in_test = fold(folder.name), is_test_name(folder.parent.name)
    if name == "blockage":  # as likely a project that is named after its job
        return in_test or _beside_good(folder)
    return name in _ANOMALOUS or (in_test and _beside_good(folder))


def _beside_good(folder: Path) -> bool:
    return fold(folder.name) not in _NORMAL and any(fold(other.name) in _NORMAL for other in folder.parent.iterdir())


def _find_masks(root: Path) -> dict[tuple[str, str], Path]:
    """Masks by kind and name, from ground_truth/<kind>/ in the data's folder or beside its test folder."""
    homes = [root, *(folder.parent for folder in (root, root.parent) if is_test_name(folder.name))]
    return {
        (fold(file.parent.name), file.stem.casefold().removesuffix("_mask")): file
        for home in homes
        for folder in home.iterdir()
        if fold(folder.name) in _MASKS
        for file in folder.glob("*/*")
    }


def suggest(path: Path) -> tuple[dict[str, Any], list[str]]:
    files = list_footage(path)
    comments = []
    if (files["kind"] == GOOD).all():
        comments.append("All of it is taken as normal. To measure detection too, add test/good and test/<kind>.")
    comments.append("`beltguard check` draws a grid on a frame; read `region: [left, top, right, bottom]` off it.")
    return {}, comments


def describe(data: Dataset, config: BlockageConfig) -> list[Section]:
    samples = data.samples
    part = np.where(data.held_out, "test", "training")
    counts = samples.assign(part=part).groupby(["part", "kind"], sort=False)
    table = counts.agg(frames=("key", "size"), **{"from video": ("time_s", "count"), "masks": ("mask", "count")})
    needs = (
        f"About a third of the normal footage is held back to set the threshold. The budget for stills needs "
        f"{frames_needed(config.false_alarm_rate):,} held-back frames"
    )
    if samples["time_s"].notna().any():
        needs += f", and the one for video {duration(DAY_S / config.false_alarms_per_day)} of held-back video"
    footage: list[Block] = [table.reset_index(), f"{needs}. With less, the threshold is extrapolated."]

    normal = samples[samples["kind"] == GOOD] if (samples["kind"] == GOOD).any() else samples
    [frame] = read_samples(normal.iloc[[len(normal) // 2]], config.data.levels or data.resolved.get("data.levels"))
    still = gridded(resize(frame.rgb, *(max(1, side * 900 // max(frame.size)) for side in frame.size)))
    if config.region:
        config.region.draw(still, drawing.BLUE, "region")
    if config.feed:
        config.feed.draw(still, drawing.GREEN, "feed")
    caption = "The lines are fractions of the frame." + ("" if config.region else " With no `region`, all is watched.")
    return [Section("Footage", footage), Section("Region", [drawing.picture(still, caption, 900)])]
