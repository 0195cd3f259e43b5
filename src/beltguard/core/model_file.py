"""The model file: one zip of a JSON manifest, plain arrays and graphs. See docs/model-file.md."""

import io
import json
import sys
import zipfile
import zlib
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from beltguard.core import looks
from beltguard.core.config import Config
from beltguard.core.config_file import validate
from beltguard.core.contract import Fitted
from beltguard.core.dataset import Memory
from beltguard.core.errors import ModelFileError, UsageError
from beltguard.core.files import content_key, replacing

FORMAT_VERSION = 1
MAX_UNPACKED_MB = 2048
MAX_MANIFEST_MB = 64
_LIBRARIES = ("beltguard", "numpy", "pandas", "onnxruntime", "keras", "tensorflow", "xgboost")


@dataclass(frozen=True)
class Stored:
    """The contents of a model file."""

    config: Config
    fitted: Fitted
    memory: Memory
    simulated: bool = False


def json_default(value: Any) -> Any:
    """Let `json.dumps` write numpy's numbers and arrays."""
    return value.tolist()


def save(stored: Stored, path: Path) -> None:
    """Write the file beside `path`, then rename it."""
    manifest = {
        "format_version": FORMAT_VERSION,
        "job": stored.config.job,
        "config": stored.config.plain() | {"compare": None},
        "facts": stored.fitted.facts,
        "history": stored.fitted.history,
        "data": {
            "fingerprint": f"{content_key(stored.memory.keys.tobytes()):016x}",
            "last": stored.memory.last,
            "simulated": stored.simulated,
        },
        "libraries": {name: _version(name) for name in _LIBRARIES if name in sys.modules},
    }
    arrays = {f"arrays/{name}.npy": array for name, array in stored.fitted.arrays.items()}
    arrays |= {"looks.npy": stored.memory.stills} if len(stored.memory.stills) else {}
    # ZipInfo's fixed date makes equal models equal files.
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(zipfile.ZipInfo("manifest.json"), json.dumps(manifest, indent=1, default=json_default))
        for name, array in {"seen.npy": stored.memory.keys, **arrays}.items():
            with archive.open(zipfile.ZipInfo(name), "w") as member:
                np.save(member, array, allow_pickle=False)
        for name, content in stored.fitted.files.items():
            archive.writestr(zipfile.ZipInfo(f"files/{name}"), content)


def load(path: Path) -> Stored:
    """Read a model file. This runs no code from it, and reads no other file."""
    if not path.is_file():
        raise ModelFileError(f"{path}: no such model file. `beltguard train` writes one named model.beltguard.")
    try:
        with zipfile.ZipFile(path) as archive:
            return _unpack(archive, path)
    except UsageError as error:
        raise ModelFileError(f"{path} is damaged, or needs a newer beltguard:\n{error}") from error
    except (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, RuntimeError) as error:
        raise ModelFileError(f"{path} is damaged or is not a beltguard model file ({error}).") from error
    except MemoryError as error:
        raise ModelFileError(f"{path} is damaged, or too large for this machine's memory.") from error


def _unpack(archive: zipfile.ZipFile, path: Path) -> Stored:
    too_large = sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_MB * 2**20
    if too_large or archive.getinfo("manifest.json").file_size > MAX_MANIFEST_MB * 2**20:
        raise ModelFileError(f"{path} unpacks past the limit of {MAX_UNPACKED_MB} MB ({MAX_MANIFEST_MB} MB of JSON).")

    def read(name: str) -> bytes:
        """No more than the stated size is unpacked, which zipfile can only promise of these two methods."""
        member = archive.getinfo(name)
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{name} is packed by an unknown method")
        with archive.open(member) as file:
            return file.read(member.file_size + 1)

    manifest = json.loads(read("manifest.json"))
    if manifest["format_version"] > FORMAT_VERSION:
        raise ModelFileError(
            f"{path} has format version {manifest['format_version']}, and this beltguard reads up to "
            f"{FORMAT_VERSION}. Upgrade beltguard."
        )

    def array(name: str) -> np.ndarray:
        return np.load(io.BytesIO(read(name)), allow_pickle=False)

    names = archive.namelist()
    fitted = Fitted(
        facts=dict(manifest["facts"]),
        arrays={name[len("arrays/") : -len(".npy")]: array(name) for name in names if name.startswith("arrays/")},
        files={name[len("files/") :]: read(name) for name in names if name.startswith("files/")},
        history=dict(manifest["history"]),
    )
    stills = array("looks.npy").reshape(-1, looks.LENGTH) if "looks.npy" in names else looks.stacked()
    memory = Memory(array("seen.npy"), manifest["data"]["last"], stills)
    return Stored(validate(manifest["config"]), fitted, memory, manifest["data"]["simulated"])


def _version(library: str) -> str:
    return getattr(sys.modules[library], "__version__", None) or metadata.version(library)
