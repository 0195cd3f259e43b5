"""Where frames and reads come from."""

from pathlib import Path
from typing import Any

from beltguard.core.config import TABLE_SUFFIXES
from beltguard.core.errors import UsageError
from beltguard.core.grids import is_workbook
from beltguard.monitor.address import Address, is_address
from beltguard.monitor.site import SourceSettings
from beltguard.monitor.sources.base import Bookmarks, Source
from beltguard.monitor.sources.camera import Camera
from beltguard.monitor.sources.folder import Folder
from beltguard.monitor.sources.video import Video
from beltguard.vision.images import IMAGE_SUFFIXES, Levels
from beltguard.vision.video import is_video

_CAMERA_SCHEMES = ("rtsp", "rtsps", "http", "https")


def picture_source(
    name: str, settings: SourceSettings, live_fps: float | None, marks: Bookmarks, levels: Levels | None = None
) -> Source:
    """The source that `settings.input` names. `live_fps` is a camera's rate where the settings give none."""
    given, path = settings.input, Path(settings.input)
    if given.isdecimal() or is_address(given):
        where = int(given[:6]) if given.isdecimal() else Address(given, "input", _CAMERA_SCHEMES)
        return Camera(name, where, settings.fps or live_fps, settings.offline_s)
    if is_video(path) and not path.is_dir():
        return Video(path, settings.fps, settings.start.timestamp() if settings.start else None)
    if path.is_file() or path.suffix.lower() in (*TABLE_SUFFIXES, *IMAGE_SUFFIXES):
        raise UsageError(f"input: {path} is not a video or a folder of pictures.")
    return Folder(path, settings.follow, settings.fps, levels, marks)


def read_source(name: str, settings: SourceSettings, predictor: Any, marks: Bookmarks) -> Source:
    """The source of tag reads that `settings.input` names."""
    from beltguard.monitor.mqtt import SCHEMES
    from beltguard.monitor.sources.reads import GrowingLog, RecordedLog, Topic

    if is_address(settings.input):
        return Topic(name, predictor, Address(settings.input, "input", SCHEMES), settings.ca_file)
    path = Path(settings.input)
    if settings.input.isdecimal() or path.is_dir() or is_video(path):
        raise UsageError("input: an rfid model watches one log file, or an mqtt:// topic.")
    if settings.follow and not is_workbook(path):
        return GrowingLog(name, predictor, path, marks)
    return RecordedLog(name, predictor, path)
