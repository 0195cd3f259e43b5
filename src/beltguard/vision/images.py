"""The one image reader. Past it, a picture is upright, 8-bit RGB."""

import io
import math
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from beltguard.core.errors import BeltguardError, DataError, Problem, require_extra
from beltguard.core.files import check_size, replacing

HEIC_SUFFIXES = (".heic", ".heif")
IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".webp", *HEIC_SUFFIXES)
MAX_MB = 500
MAX_PIXELS = 150_000_000

Levels = tuple[float, float]
"""The values of a deep (16-bit or float) picture that become black and white."""

_ORIENTATION = 0x0112
_REDUCED = {8: cv2.IMREAD_REDUCED_COLOR_8, 4: cv2.IMREAD_REDUCED_COLOR_4, 2: cv2.IMREAD_REDUCED_COLOR_2}

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)  # MAX_PIXELS is the limit


@dataclass(frozen=True)
class Decoded:
    pixels: np.ndarray
    """RGB at the file's own depth, perhaps at reduced size."""
    size: tuple[int, int]
    """Width and height of the upright original."""


def decode(path: Path, min_side: int | None = None) -> Decoded:
    """Read a file. A JPEG is decoded smaller, which is much quicker, where its short side stays twice `min_side`."""
    check_size(path, MAX_MB)
    too_large = DataError(Problem(f"is past the limit of {MAX_PIXELS // 10**6} megapixels.", str(path)))
    if path.suffix.lower() in HEIC_SUFFIXES:
        try:
            require_extra("pi_heif", "heic", "Reading HEIC").register_heif_opener()
        except BeltguardError as error:
            raise DataError(Problem(str(error), str(path))) from error
    try:
        content = path.read_bytes()
        with Image.open(io.BytesIO(content)) as header:
            width, height = header.size
            if width * height > MAX_PIXELS:
                raise too_large
            if header.format == "HEIF":
                return Decoded(np.asarray(ImageOps.exif_transpose(header).convert("RGB")), (width, height))
            factor = 1
            if min_side and header.format in ("JPEG", "MPO"):
                factor = next((f for f in _REDUCED if min(width, height) >= 2 * f * min_side), 1)
                if factor > 1 and header.getexif().get(_ORIENTATION, 1) > 4:
                    width, height = height, width
    except Image.DecompressionBombError:
        raise too_large from None
    except UnidentifiedImageError:
        raise DataError(Problem("is not a picture, or is damaged.", str(path))) from None
    except (OSError, ValueError, EOFError, SyntaxError, RuntimeError) as error:  # the last three from HEIC
        raise DataError(Problem(f"cannot be read ({error}).", str(path))) from error
    pixels = _decoded(content, _REDUCED.get(factor, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH))
    if pixels is None:
        pixels = _decoded(content, cv2.IMREAD_ANYDEPTH)  # a float TIFF has no colour form
    if pixels is None:
        raise DataError(Problem("is damaged or cut short.", str(path)))
    pixels = cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB) if pixels.ndim == 3 else pixels
    return Decoded(pixels, (width, height) if factor > 1 else (pixels.shape[1], pixels.shape[0]))


def _decoded(content: bytes, flags: int) -> np.ndarray | None:
    """imdecode, unlike imread, refuses a truncated JPEG. It turns the picture upright by its EXIF."""
    try:
        return cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    except cv2.error:  # as for a header that states an absurd width
        return None


def to_rgb8(pixels: np.ndarray, levels: Levels | None = None) -> np.ndarray:
    """Grey, RGB or RGBA of any depth as 8-bit RGB. Without `levels`, 16 bits span their range and floats 0 to 1."""
    if pixels.ndim == 2:
        pixels = pixels[..., None]
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or not pixels.size or pixels.dtype.kind not in "uif":
        raise DataError(f"A picture is an array of height × width, or × 3 (RGB) or × 4; got shape {pixels.shape}.")
    if pixels.dtype != np.uint8:
        low, high = levels or (0, 65535 if pixels.dtype == np.uint16 else 1)
        if levels is None and (pixels.max() > high or pixels.min() < low):
            raise DataError(f"A {pixels.dtype} picture must lie in 0 to 1. Give uint8, or set data.levels.")
        pixels = np.clip(np.nan_to_num((pixels.astype(np.float32) - low) * (255 / (high - low))) + 0.5, 0, 255)
        pixels = pixels.astype(np.uint8)
    return cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB) if pixels.shape[2] == 1 else np.ascontiguousarray(pixels[..., :3])


def fit_levels(ranges: Iterable[tuple[float, float]]) -> Levels | None:
    """One fixed range for a set of deep pictures, from each one's lowest and highest value.

    A camera's 10 or 12 bits in a 16-bit file get their own full range. Thermal pictures, which sit in a narrow band
    far above zero, get that band with a margin.
    """
    ranges = list(ranges)
    if not ranges:
        return None
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    if low < 0 or low > high / 2:
        margin = 0.1 * (high - low) or 1
        return low - margin, high + margin
    return 0, 1 if high <= 1 else 2 ** max(8, math.ceil(math.log2(high + 1))) - 1


def resize(rgb: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing. Exact halvings come first, being several times quicker than one area resize."""
    while rgb.shape[1] >= 2 * width and rgb.shape[0] >= 2 * height:
        rgb = cv2.resize(rgb, (rgb.shape[1] // 2, rgb.shape[0] // 2), interpolation=cv2.INTER_LINEAR)
    if rgb.shape[:2] == (height, width):
        return rgb
    squeezed = rgb.shape[1] >= 2 * width or rgb.shape[0] >= 2 * height
    return cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA if squeezed else cv2.INTER_LINEAR)


def encode(rgb: np.ndarray, suffix: str = ".jpg", quality: int = 90) -> bytes:
    """The bytes of a picture file, from RGB or grey."""
    bgr = cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR) if rgb.ndim == 3 else rgb
    return cv2.imencode(suffix, bgr, [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix in (".jpg", ".jpeg") else [])[
        1
    ].tobytes()


def write_image(path: Path, rgb: np.ndarray) -> None:
    with replacing(path) as draft:
        draft.write_bytes(encode(rgb, path.suffix.lower()))
