"""Random shapes painted on normal frames, which show a model what being out of place looks like in its scene."""

import math

import cv2
import numpy as np

_SHAPES = 5
_WIDE_SHARE = 0.4


def paint(rgb: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A copy of the picture with a few strokes and blobs on it, and how much of each pixel they cover.

    Some copies also get a wide, faint area. Its inside can pass for normal, so only its edge counts as covered.
    """
    height, width = rgb.shape[:2]
    side = math.sqrt(width * height)
    painted, cover = rgb.copy(), np.zeros((height, width), np.float32)
    for wide in (rng.random() < _WIDE_SHARE, *[False] * (_SHAPES - 1)):
        shape = _shape(rng, (height, width), side, wide)
        x, y, across, down = cv2.boundingRect(shape)
        window = np.s_[max(0, y - 6) : y + down + 6, max(0, x - 6) : x + across + 6]
        alpha = cv2.GaussianBlur(shape[window].astype(np.float32) / 255, (0, 0), _between(rng, 0.5, 3 if wide else 1.5))
        under = painted[window]
        fill = _fill(rng, rgb, under)
        if wide or rng.random() < 0.5:
            strength = rng.uniform(0.4, 1)
            fill = cv2.addWeighted(fill, strength, under, 1 - strength, 0)
        if not wide and rng.random() < 0.5:
            shadow = rng.uniform(0.2, 0.6) * np.roll(alpha, rng.integers(-3, 4, 2), (0, 1))
            under = cv2.blendLinear(under, np.zeros_like(under), 1 - shadow, shadow)
        painted[window] = cv2.blendLinear(under, fill, 1 - alpha, alpha)
        covered = cv2.morphologyEx(alpha, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8)) if wide else alpha
        cover[window] = np.maximum(cover[window], covered)
    return painted, cover


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _shape(rng: np.random.Generator, shape: tuple[int, int], side: float, wide: bool) -> np.ndarray:
    mask, centre = np.zeros(shape, np.uint8), rng.random(2) * shape[::-1]
    if not wide and rng.random() < 0.5:
        heading = rng.uniform(0, 2 * math.pi) + np.cumsum(rng.normal(rng.normal(0, 0.1), 0.15, 12))
        path = np.cumsum(np.column_stack([np.cos(heading), np.sin(heading)]), axis=0) * _between(rng, 0.01, 0.06) * side
        thickness = max(1, round(_between(rng, 0.004, 0.03) * side))
        return cv2.polylines(mask, [(centre + path - path.mean(axis=0)).astype(np.int32)], False, 255, thickness, 16)
    count, reach = (5, _between(rng, 0.15, 0.5)) if wide else (8, _between(rng, 0.008, 0.1))
    corners = rng.normal(size=(count, 2)) * reach * side @ (np.eye(2) + rng.normal(0, 0.4, (2, 2)))
    return cv2.fillPoly(mask, [cv2.convexHull((centre + corners).astype(np.int32))], 255, cv2.LINE_AA)


def _fill(rng: np.random.Generator, rgb: np.ndarray, under: np.ndarray) -> np.ndarray:
    """What lay there, that smoothed, or another part of the scene turned and enlarged; lighter, darker or tinted."""
    choice = rng.integers(3)
    if choice == 1:
        under = cv2.blur(under, (31, 31))
    elif choice == 2:
        source = rng.random(2) * rgb.shape[1::-1]
        move = cv2.getRotationMatrix2D(source, rng.uniform(0, 360), _between(rng, 1, 4))
        move[:, 2] += np.array(under.shape[1::-1]) / 2 - source
        under = cv2.warpAffine(rgb, move, under.shape[1::-1], borderMode=cv2.BORDER_REFLECT)
    tint = 0.7 if rng.random() < 0.05 else 0.04
    gains = np.exp(rng.choice([-1, 1]) * rng.uniform(0.15, 0.7) + rng.normal(0, tint, 3))
    return cv2.transform(under, np.diag(gains))


def jitter(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The picture as it might look after a small change of light, a nudge to the camera, or another codec."""
    size = rgb.shape[1::-1]
    move = np.column_stack([np.eye(2), np.round(rng.normal(0, 0.008, 2) * size)])
    moved = cv2.warpAffine(rgb, move, size, flags=cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE)
    if rng.random() < 0.5:
        grain = rng.integers(0, rng.integers(3, 13), rgb.shape, np.uint8)
        moved = cv2.add(moved, grain)
    else:
        moved = cv2.GaussianBlur(moved, (3, 3), rng.uniform(0.3, 0.8))
    return cv2.convertScaleAbs(moved, alpha=math.exp(rng.normal(0, 0.2)))
