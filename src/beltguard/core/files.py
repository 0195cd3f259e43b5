"""Finding, reading, hashing and safely writing files."""

import hashlib
import os
import tempfile
import unicodedata
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from beltguard.core.errors import DataError, Problem, UsageError

T = TypeVar("T")

SIMULATED_MARK = "SIMULATED"
_LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "$recycle.bin", "system volume information", "lost+found"}


def is_litter(name: str) -> bool:
    """Whether an operating system or an office program left this file or folder behind."""
    return name.startswith((".", "~$")) or name.lower() in _LITTER


def list_files(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """All of `walk_files`."""
    return list(walk_files(folder, suffixes))


def walk_files(folder: Path, suffixes: Collection[str]) -> Iterator[Path]:
    """Every file under `folder` with one of the lower-case `suffixes`, in natural order (2 before 10)."""
    from natsort import natsorted

    visited: set[Path] = set()

    def walk(parent: Path) -> Iterator[Path]:
        if (real := parent.resolve()) in visited:  # a link to a folder above would otherwise be walked for ever
            return
        visited.add(real)
        try:
            names = natsorted(name for name in os.listdir(parent) if not is_litter(name))  # noqa: PTH208
        except PermissionError as error:
            raise DataError(Problem("cannot be opened. Get permission to read it, or move it.", str(parent))) from error
        for name in names:
            if (path := parent / name).is_dir():
                yield from walk(path)
            elif path.suffix.lower() in suffixes:
                yield path

    return walk(folder) if folder.is_dir() else iter(())


def by_ending(wanted: Iterable[str | Path], known: Iterable[tuple[str | Path, T]]) -> list[T | None]:
    """For each wanted path, the value of the known path that shares its longest ending; None if there is no one value.

    Tables name files as they lay on another machine, so case, the kind of slash and leading folders do not count.
    """

    def endings(path: str | Path) -> Iterator[tuple[str, ...]]:
        parts = tuple(unicodedata.normalize("NFC", str(path)).casefold().replace("\\", "/").split("/"))
        return (parts[start:] for start in range(len(parts)))

    values: dict[tuple[str, ...], set[T]] = {}
    for path, value in known:
        for ending in endings(path):
            values.setdefault(ending, set()).add(value)
    found = (next(filter(None, map(values.get, endings(path))), set()) for path in wanted)
    return [next(iter(candidates)) if len(candidates) == 1 else None for candidates in found]


def match_files(names: Iterable[str], paths: Iterable[Path]) -> list[Path | None]:
    """The file that each name in a table means."""
    return by_ending(names, ((path, path) for path in set(paths)))


def check_size(path: Path, limit_mb: int) -> None:
    """Refuse a missing file, or one past the limit."""
    if not path.is_file():
        raise DataError(Problem("is a folder, not a file." if path.is_dir() else "no such file.", str(path)))
    if path.stat().st_size > limit_mb * 2**20:
        raise DataError(Problem(f"is larger than the limit of {limit_mb} MB for this kind of file.", str(path)))


def read_text(path: Path, limit_mb: int, encoding: str | None = None) -> str:
    """The text of a file: UTF-8 with or without a byte-order mark, unless `encoding` says otherwise."""
    check_size(path, limit_mb)
    try:
        return path.read_text(encoding=encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError as error:
        advice = "Save it as UTF-8 or, for a data file, set data.encoding (such as cp1252 or utf-16)."
        raise DataError(Problem(f"is not {encoding or 'UTF-8'} text. {advice}", str(path))) from error


def content_key(*parts: object) -> int:
    """A 63-bit hash by which a model recognises a sample again. A `Path` counts by its contents."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, Path):
            with part.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        else:
            digest.update(hashlib.sha256(part if isinstance(part, bytes) else str(part).encode()).digest())
    return int.from_bytes(digest.digest()[:8]) >> 1


def is_simulated(path: Path) -> bool:
    """Whether `path` lies in a folder that one of our simulators wrote."""
    return any((folder / SIMULATED_MARK).is_file() for folder in (path, *path.resolve().parents))


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a path to write to beside `path`, and rename it over `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex[:8]}.partial{path.suffix}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def claimed(folder: Path) -> Iterator[bool]:
    """Whether no other run on this machine is writing to `folder`. The claim ends with the block, or the process."""
    from filelock import FileLock, Timeout

    # The lock lies on the local disk, since network drives often cannot lock.
    lock = FileLock(
        Path(tempfile.gettempdir(), f"beltguard-{content_key(bytes(folder.resolve())):016x}.lock"), timeout=0
    )
    try:
        lock.acquire()
    except Timeout:
        yield False
        return
    try:
        yield True
    finally:
        with suppress(OSError):  # Windows deletes it on release instead
            Path(lock.lock_file).unlink()
        lock.release()


def check_output(path: Path, inputs: Iterable[Path] = (), overwrite: bool = False) -> None:
    """Refuse, before any work, an output that is an input, an earlier result, or open in a spreadsheet program."""
    if not path.exists():
        return
    if any(source.exists() and path.samefile(source) for source in inputs):
        raise UsageError(f"{path} is an input, and inputs are never written over. Choose another name.")
    if path.is_dir():
        raise UsageError(f"{path} is a folder. Name a file.")
    if not overwrite:
        raise UsageError(f"{path} already exists. Choose another name, or pass --overwrite.")
    locks = (path.with_name(f"~${path.name}"), path.with_name(f".~lock.{path.name}#"))
    try:
        path.open("rb+").close()
        held = any(lock.exists() for lock in locks)
    except PermissionError:
        held = True
    if held:
        raise UsageError(f"{path} is read-only, or open in Excel or another program. Close it or choose another name.")


def cache_folder() -> Path:
    """Where work that repeats between runs is kept. It is safe to delete."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("BELTGUARD_CACHE") or user_cache_path("beltguard"))
