"""Learning how the line shows, and the belt's normal profile, from a mostly healthy recording."""

from collections.abc import Iterator
from dataclasses import asdict, replace
from itertools import groupby

import cv2
import numpy as np
import pandas as pd

from beltguard.core import alarms
from beltguard.core.contract import Fitted, Training
from beltguard.core.dataset import Dataset
from beltguard.core.errors import DataError, Problem
from beltguard.core.runtime import batched
from beltguard.tear.laser.config import LaserConfig
from beltguard.tear.laser.defects import MOST_GAP, reach
from beltguard.tear.laser.line import Camera, Lines, trace
from beltguard.tear.laser.profile import DIM, Follower, Profile, movements, quantile, vibration, visible
from beltguard.tear.methods.laser import LaserPredictor
from beltguard.vision.frames import read_frames, read_samples

MIN_SCORE = 0.5
_DEAF_SCORE = 0.8
_LEAST_FRAMES, _SURVEYED, _LEARNT = 5, 9, 300
_LEAST_SIDES = (16, 48)
_LEAST_BRIGHTNESS = 4  # grey levels


def fit(data: Dataset, config: LaserConfig, training: Training) -> Fitted:
    """Everything is a median over frames, so damage in under half of them does not become normal."""
    if len(data) < _LEAST_FRAMES:
        lack = f"has {len(data)} frames to learn from, and a laser profile needs at least {_LEAST_FRAMES}."
        raise DataError(Problem(lack, str(config.data.path)))
    camera = _find_camera(list(_spread(data.samples, _SURVEYED, config)), config)
    traced = [vars(trace(frames, camera)) for frames in batched(_spread(data.samples, _LEARNT, config), 8)]
    lines = Lines(**{name: np.concatenate([part[name] for part in traced]) for name in traced[0]})
    profile = _learn_profile(lines, config)
    facts = {"camera": asdict(camera), "clutter": _clutter(lines, profile, config), "min_score": 0.0}
    fitted = Fitted(facts, asdict(profile))
    return replace(fitted, facts=facts | _threshold(fitted, config))


def _spread(samples: pd.DataFrame, most: int, config: LaserConfig) -> Iterator[np.ndarray]:
    chosen = samples.iloc[np.linspace(0, len(samples) - 1, min(most, len(samples))).round().astype(int)]
    return (frame.rgb for frame in read_samples(chosen, config.data.levels))


def _no_line(config: LaserConfig) -> DataError:
    advice = "The laser method needs one bright, thin line across the belt in most frames; check method.line and span."
    return DataError(Problem(f"shows no steady laser line. {advice}", str(config.data.path)))


def _find_camera(frames: list[np.ndarray], config: LaserConfig) -> Camera:
    """The colour and direction in which a line stands out most, then its thickness and the rows around it."""
    size = frames[0].shape[1], frames[0].shape[0]
    cameras = [
        Camera(size, channel, vertical, 3, (0, size[not vertical]))
        for vertical in (False, True)
        for channel in range(3)
        if config.method.line in (None, "vertical" if vertical else "horizontal")
        and size[not vertical] >= _LEAST_SIDES[0]
        and size[vertical] >= _LEAST_SIDES[1]
    ]
    if not cameras:
        raise _no_line(config)

    def clarity(camera: Camera) -> float:
        lines = trace(frames, camera)
        return float(np.mean(lines.brightness[:, 1:] * (np.abs(np.diff(lines.centre)) < 3)))

    camera = max(cameras, key=clarity)
    rows = camera.band[1]
    for _ in range(2):  # a thick line is centred well only once its thickness is roughly known
        lines = trace(frames, camera)
        clear = lines.brightness >= 0.5 * np.quantile(lines.brightness, 0.8)
        offsets = np.arange(-min(40, rows // 2), min(40, rows // 2) + 1)[:, None]
        sections = [
            camera.grey(rgb)[np.clip(centre[shown].astype(int) + offsets, 0, rows - 1), np.flatnonzero(shown)]
            for rgb, centre, shown in zip(frames, lines.centre, clear, strict=True)
        ]
        section = np.hstack(sections).mean(axis=1)
        section -= np.median(section)
        camera = replace(camera, thickness=float(np.clip(np.sum(section > 0.4 * section.max()), 2, rows / 4)))
    low, high = np.quantile(lines.centre[clear], [0.002, 0.998])
    room = max(64, rows // 8)
    return replace(camera, band=(max(0, int(low - room)), min(rows, int(high + room))))


def _learn_profile(lines: Lines, config: LaserConfig) -> Profile:
    columns = np.arange(lines.centre.shape[1])
    start, end = np.multiply(config.method.span, len(columns))
    inside = (columns >= start) & (columns < end)
    gain = np.quantile(lines.brightness, 0.8, axis=1)
    brightness = np.median(lines.brightness[gain >= 0.4 * np.quantile(gain, 0.8)], axis=0)
    centre = np.median(lines.centre, axis=0)
    watched = inside & (brightness >= max(_LEAST_BRIGHTNESS, DIM * np.quantile(brightness, 0.8)))
    profile = Profile(centre, np.full_like(centre, 0.3), brightness, watched)
    for _ in range(3):
        if profile.watched.sum() < max(_LEAST_SIDES[1] / 2, 0.2 * inside.sum()):
            raise _no_line(config)
        seen, gain = visible(lines, profile)
        seen &= (gain >= DIM)[:, None]
        centre = np.interp(columns, columns[profile.watched], profile.centre[profile.watched]).astype(np.float32)
        raw, basis = lines.centre - centre, movements(centre)
        left = raw - vibration(raw, seen, basis, float(np.median(profile.noise)))
        bias = quantile(left.T, seen.T)
        noise = 1.48 * quantile(np.abs(left - bias).T, seen.T)
        usual = np.median(noise[profile.watched])
        steady = (noise < max(2, 5 * usual)) & (seen.sum(axis=0) >= 0.5 * seen.sum(axis=0).max())
        # With few frames a column's own figure is itself noisy, and too low a one would raise false alarms.
        noise = np.maximum(cv2.blur(np.where(steady, noise, usual)[None], (5, 1))[0], usual)
        profile = Profile(centre + bias, noise, brightness, profile.watched & steady)
    jumps = np.abs(np.diff(profile.centre[profile.watched])) > 3
    if usual > 2 or len(jumps) < _LEAST_SIDES[1] / 2 or jumps.mean() > 0.04:
        raise _no_line(config)
    return profile


def _clutter(lines: Lines, profile: Profile, config: LaserConfig) -> float:
    """The evidence that speckle and noise put within a defect's reach, so that chains of them never add up."""
    evidence = []
    for at in range(0, len(lines.centre), 4):
        frame = Lines(*(values[at : at + 1] for values in vars(lines).values()))
        found = Follower(profile, config.min_depth_px).compare(frame)
        if not found.blind[0]:
            evidence.append(found.evidence[0, profile.watched])
    if not evidence:
        raise _no_line(config)
    # Damage and the belt's edges keep to a few places, and chance does not.
    density = np.median([part.mean() for part in np.array_split(np.array(evidence), 8, axis=1)])
    return float(1.25 * density * (2 * reach(len(profile.centre)) + 3) * (MOST_GAP + 1))


def _threshold(fitted: Fitted, config: LaserConfig) -> dict[str, float | str]:
    """The least score to report, and a sentence on what it rests on."""
    if config.data.healthy is None:
        note = "The threshold is uncalibrated: set data.healthy to a recording without damage to hold it to a budget."
        return {"min_score": MIN_SCORE, "threshold_note": note}
    predictor, scores = LaserPredictor(fitted, config.model_copy(update={"min_score": None})), []
    for _, recording in groupby(read_frames([config.data.healthy], config.data.levels), lambda frame: frame.origin):
        stream = predictor.stream()
        for frames in batched(recording, predictor.batch):
            if problems := [Problem(frame.problem, frame.source) for frame in frames if frame.problem]:
                raise DataError(problems)
            judged = (rows for rows in stream.by_frame(frames) if "reason" not in rows[0])
            scores += [max(row.get("score", 0.0) for row in rows) for rows in judged]
    if not scores:
        raise DataError(Problem("has no frame with a laser line like the training data's.", str(config.data.healthy)))
    threshold = alarms.threshold_for_rate(np.array(scores), config.false_alarm_rate)
    # An extrapolated threshold could pass 1, which no defect scores.
    level = min(threshold.value, max(scores)) + 1e-4
    advice = " It is so high that only large defects are reported. Check data.healthy for damage."
    return {"min_score": max(MIN_SCORE, level), "threshold_note": threshold.note + advice * (level > _DEAF_SCORE)}
