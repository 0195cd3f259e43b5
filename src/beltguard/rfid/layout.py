"""How reads become samples: the settings that the data suggests, and the cutting itself."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from beltguard.core.errors import UsageError
from beltguard.rfid.config import RfidData
from beltguard.rfid.reads import tag_name

_MOST_TAGS_TOGETHER = 12
_ENOUGH_RECORDINGS = 10
_READS_PER_WINDOW = 10
_LINK = ["recording", "epc", "antenna"]


def choose_layout(reads: pd.DataFrame, classes: np.ndarray, settings: RfidData) -> dict[str, Any]:
    """Values for the settings that were left open. `reads.recording` numbers the recordings, which have `classes`."""
    chosen: dict[str, Any] = {}
    per_tag, tags = settings.per_tag, settings.tags
    if not per_tag and not tags:
        common = _common_tags(reads, classes)
        fixed_set = 0 < len(common) <= _MOST_TAGS_TOGETHER and reads["epc"].isin(common).mean() > 0.8
        if per_tag is None:
            per_tag = bool(settings.reference) or not fixed_set or reads["epc"].nunique() == 1
        if not per_tag:
            chosen["tags"] = tags = common or sorted(set(reads["epc"]))
    elif per_tag is None:
        per_tag = bool(settings.reference) or len(tags or ()) > _MOST_TAGS_TOGETHER
    chosen |= {"per_tag": per_tag, "antennas": settings.antennas or sorted(set(reads["antenna"]))}
    reads = wanted(reads, settings.model_copy(update=chosen))
    if settings.phase_flips is None:
        chosen["phase_flips"] = _flips(reads)
    if settings.window_s and reads["time_s"].isna().any():
        raise UsageError("data.window_s: windows need a timestamp column in every log.")
    if settings.window_s is None and settings.sample in (None, "window"):
        chosen |= _choose_sample(reads, classes, settings.sample == "window")
    return chosen


def wanted(reads: pd.DataFrame, settings: RfidData) -> pd.DataFrame:
    """The reads of the chosen tags and antennas."""
    keep = np.ones(len(reads), bool)
    if settings.antennas:
        keep &= reads["antenna"].isin(settings.antennas).to_numpy()
    if settings.tags:
        keep &= reads["epc"].isin([tag_name(tag) for tag in (*settings.tags, settings.reference_tag or "")]).to_numpy()
    return reads if keep.all() else reads[keep]


def cut(reads: pd.DataFrame, settings: RfidData, span: tuple[float, float] | None = None) -> pd.DataFrame:
    """Number the windows of all recordings. The reads come back in order of recording and time, with new columns:

    window    counts the stretches of reads (recordings, time windows or channels), from 0
    part      the window's number in its recording, or its channel
    progress  how far through the window the read lies, from 0 to 1
    length_s  the window's length

    A last window that is less than half full is dropped. A stream decides that itself, and gives the recording's
    `span`: when it began and ended.
    """
    reads = reads.iloc[np.lexsort((reads["time_s"], pd.factorize(reads["recording"])[0]))]
    times = reads.groupby("recording")["time_s"]
    start, end = span or (times.transform("min").to_numpy(), times.transform("max").to_numpy())
    elapsed, length = reads["time_s"].to_numpy() - start, np.broadcast_to(end - start, len(reads))
    part, keep = np.zeros(len(reads)), np.ones(len(reads), bool)
    if width := settings.window_s:
        part = np.maximum(elapsed // width, 0)
        elapsed, length = elapsed - part * width, np.minimum(length - part * width, width)
        keep = (part == 0) | (length >= width / 2) | (span is not None)
    elif settings.sample == "channel":
        part = reads["channel"].to_numpy()
        keep = _on_shared_channels(reads) if not settings.per_tag else keep
    by_order = (times.cumcount() / times.transform("size")).to_numpy()
    progress = np.divide(elapsed, length, out=by_order.copy(), where=length > 0).clip(0, 1 - 1e-9)
    reads = reads.assign(part=part, progress=progress, length_s=length)[keep]
    return reads.assign(window=reads.groupby(["recording", "part"]).ngroup())


def sample_names(
    recordings: Iterable[str], parts: Iterable[float], epcs: Iterable[str], settings: RfidData
) -> list[str]:
    """What the `sample` column shows, such as `20-40 s E2801170`."""

    def where(part: float) -> str:
        if width := settings.window_s:
            return f"{part * width:.10g}-{(part + 1) * width:.10g} s"
        return f"channel {part:g}" if settings.sample == "channel" else ""

    names = zip(recordings, map(where, parts), epcs, strict=True)
    return [" ".join(filter(None, words)) or "all" for words in names]


def longest_pause_s(reads: pd.DataFrame) -> float:
    """The longest time for which a tag went unread and then came back."""
    return float(np.nanmax(reads.groupby(["recording", "epc"])["time_s"].diff().to_numpy(), initial=0))


def usual_length_s(reads: pd.DataFrame) -> float:
    """How long all but the longest tenth of the recordings last at most; 0 without timestamps."""
    times = reads.groupby("recording")["time_s"]
    return float(np.nan_to_num((times.max() - times.min()).quantile(0.9)))


def _common_tags(reads: pd.DataFrame, classes: np.ndarray) -> list[str]:
    """Tags in most recordings and in several classes. A tag that one class has to itself would only give it away."""
    seen = reads[["epc", "recording"]].drop_duplicates()
    by_tag = seen.assign(label=classes[seen["recording"]]).groupby("epc")["label"]
    is_common = (by_tag.size() >= len(classes) / 2) & (by_tag.nunique() >= min(2, len(set(classes))))
    if is_common.sum() <= _MOST_TAGS_TOGETHER and is_common.any():
        # A tag that a crack silences is in every recording of the other classes.
        share = pd.crosstab(seen["epc"], classes[seen["recording"]]) / pd.Series(classes).value_counts()
        alone = (share.max(axis=1) == 1) & ~is_common
        is_common |= alone & (alone.sum() < is_common.sum())
    return sorted(is_common.index[is_common])


def _choose_sample(reads: pd.DataFrame, classes: np.ndarray, insist: bool) -> dict[str, Any]:
    """Whole recordings where each class has enough of them. Otherwise cut them, by time or failing that by channel."""
    few = pd.Series(classes).value_counts().median() < _ENOUGH_RECORDINGS
    if reads["time_s"].isna().any():
        if insist:
            raise UsageError("data.sample: windows need a timestamp column in every log.")
        return {"sample": "channel" if few and reads["channel"].nunique() > 1 else "file"}
    times = reads.groupby(_LINK)["time_s"]
    length = times.max() - times.min()
    width = float(f"{np.fmax(1.0, _READS_PER_WINDOW * (length / (times.size() - 1)).median()):.2g}")
    if insist or (few and length.median() >= 3 * width):
        return {"sample": "window", "window_s": width}
    return {"sample": "file"}


def _flips(reads: pd.DataFrame) -> bool:
    """Whether successive reads on a channel lie half a turn apart more often than a quarter, as motion would not."""
    cosines = np.cos(reads.groupby([*_LINK, "channel"])["phase"].diff())
    return bool((cosines < -0.9).sum() > 2 * (cosines.abs() < 0.22).sum() + 2)  # two arcs of equal length


def _on_shared_channels(reads: pd.DataFrame) -> np.ndarray:
    """Leave out a channel on which one of the recording's tags happened to go unread."""
    on_channel = reads.groupby(["recording", "channel"])["epc"].transform("nunique")
    return (on_channel == on_channel.groupby(reads["recording"]).transform("max")).to_numpy()
