"""The settings of the native detector, and its two presets."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from pydantic import Field, model_validator

from beltguard.core.config import ConfigPath, MethodSettings
from beltguard.tear.config import TearConfig, TearDataSettings


@dataclass(frozen=True)
class Preset:
    size: int
    cell: int
    """The stride of the pyramid's main level, in pixels."""
    heads: int
    tile_from: float
    """How many times larger than the training pictures a frame must be to be tiled."""
    healthy_windows: int
    """How many frames or tiles of healthy footage two cores check in about two minutes."""


PRESETS = {"accurate": Preset(336, 14, 3, 2.5, 600), "fast": Preset(256, 16, 1, 4.0, 15_000)}


class NativeSettings(MethodSettings):
    preset: Literal["accurate", "fast"] = "accurate"
    """`accurate` trains small heads on frozen DINOv2 features, for few scenes. `fast` tunes a MobileNetV4."""
    size: int | None = Field(None, ge=56, le=672)
    """The network's input has size × size pixels, in the shape of the pictures. By default the preset's."""
    views: int | None = Field(None, ge=8, le=100_000)
    """For `accurate`: how many augmented views to cache. Default: as many as the time and 2 GB allow."""
    heads: int | None = Field(None, ge=1, le=8)
    """How many heads are trained side by side and averaged. Default: 3, or 1 for `fast`."""
    teacher: ConfigPath | None = None
    """A tear model file that labels `data.unlabelled`. Its findings are then trained on."""

    @property
    def head_count(self) -> int:
        return self.heads or PRESETS[self.preset].heads


class NativeData(TearDataSettings):
    """Where the labelled pictures are: a YOLO data.yaml, a COCO JSON file, or a folder of YOLO, COCO or VOC labels."""

    unlabelled: ConfigPath | None = None
    """Pictures or video of the site, for `method.teacher` to label."""


class NativeConfig(TearConfig):
    adjustable: ClassVar[frozenset[str]] = TearConfig.adjustable | {"tiles", "second_look"}

    data: NativeData
    method: NativeSettings
    tiles: Literal["auto", "off"] | bool | int = "auto"
    """Also look at a large frame in tiles of this many pixels a side. `auto` keeps the scale of the training."""
    second_look: bool | None = None
    """Average with a look at the picture turned round, which takes twice as long. Default: on for `accurate`."""

    @model_validator(mode="after")
    def _consistent(self) -> "NativeConfig":
        if (self.method.teacher is None) != (self.data.unlabelled is None):
            raise ValueError("method.teacher and data.unlabelled go together: the one labels the other")
        if type(self.tiles) is int and self.tiles < 64:
            raise ValueError("tiles must be auto, off, or a side of at least 64 pixels")
        return self
