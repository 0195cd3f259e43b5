"""Sharing tasks among processes (`--jobs`) or a Dask cluster (`--scheduler`), through joblib.

This module imports nothing heavy, so that a worker can limit its threads before any library starts its own.
"""

import os
import pickle
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable, Mapping
from concurrent.futures import BrokenExecutor
from contextlib import closing, redirect_stderr
from pathlib import Path
from typing import Any, Self, TypeVar

from beltguard import __version__
from beltguard.core.errors import BeltguardError, UsageError, require_extra

K = TypeVar("K")
T = TypeVar("T")

SAME_FILES = "Every worker needs the same files at the same absolute paths."
DYING = "Workers keep dying, most likely for lack of memory. Run fewer at once; the same command resumes."
_TRIES = 3
_IDLE_S = 20
_THREAD_VARIABLES = (
    "BELTGUARD_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS", "OPENCV_FOR_THREADS_NUM", "OPENCV_FFMPEG_THREADS",
)  # fmt: skip
# Keras keeps its seeds and its layers' names for the whole process, so a Dask worker's threads take turns.
_ONE_AT_A_TIME = threading.Lock()


class Workers:
    """Where tasks run: here, in `jobs` processes, or on the cluster at `scheduler`. Entering connects to it."""

    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        if jobs is not None and not (isinstance(jobs, int) and (jobs >= 1 or jobs == -1)):
            raise UsageError(f"--jobs must be 1 or more, or -1 for one a core; got {jobs!r}.")
        if scheduler is not None and not scheduler.strip():
            raise UsageError("--scheduler is empty. Give an address like tcp://host:8786.")
        self._jobs, self._scheduler = jobs, scheduler
        self._cluster: Any = None

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            require_extra("distributed", "dask", "--scheduler")
            from beltguard.workflow.cluster import Cluster

            self._cluster = Cluster(self._scheduler)
        return self

    def __exit__(self, *error: object) -> None:
        if self._cluster is not None:
            self._cluster.close()

    @property
    def remote(self) -> bool:
        """Whether tasks may run on other machines."""
        return self._scheduler is not None

    def map(self, function: Callable[..., T], tasks: Mapping[K, tuple[Any, ...]]) -> Generator[tuple[K, T], None, None]:
        """Each task's name with `function(*arguments)`, as they finish. A task whose worker dies is run again."""
        from beltguard.core.runtime import cores

        jobs = min(cores() if self._jobs == -1 else self._jobs or 1, len(tasks))
        if not tasks or (jobs == 1 and not self.remote):
            yield from ((name, function(*arguments)) for name, arguments in tasks.items())
            return
        from joblib import Parallel, delayed

        if self.remote:
            threads, options = None, {"backend": self._cluster, "n_jobs": self._jobs or -1}
        else:
            threads = max(1, cores() // jobs)
            options = {"backend": "loky", "n_jobs": jobs, "initializer": _follow_parent, "idle_worker_timeout": _IDLE_S}
        pending, deaths = dict(tasks), 0
        while pending:
            calls = (
                delayed(_run)(__version__, threads, pickle.dumps((name, function, arguments)))
                for name, arguments in list(pending.items())
            )
            parallel = Parallel(return_as="generator_unordered", batch_size=1, pre_dispatch="n_jobs", **options)
            try:
                with closing(parallel(calls)) as results:
                    for name, result in map(pickle.loads, results):
                        del pending[name]
                        deaths = 0
                        yield name, result
            except BrokenExecutor:
                if (deaths := deaths + 1) == _TRIES:
                    raise BeltguardError(DYING) from None


def sizes(files: Iterable[Path]) -> dict[Path, int | None]:
    """What `check_sizes` expects of these files."""
    return {file: file.stat().st_size if file.is_file() else None for file in set(files)}


def check_sizes(expected: Mapping[Path, int | None]) -> None:
    """Refuse to work on a machine whose copy of the files is missing or out of date."""
    for file, size in sizes(expected).items():
        if size != expected[file]:
            raise BeltguardError(f"{file} is missing or different on a worker. {SAME_FILES}")


def _follow_parent() -> None:
    """The process that started this one decides what Ctrl-C means, and this one ends if that is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _run(version: str, threads: int | None, task: bytes) -> bytes:
    """On a worker. The task and its result travel as bytes, which Dask neither looks into nor keeps on a worker."""
    if version != __version__:
        raise BeltguardError(f"A worker has beltguard {__version__}, not {version}. Install the same on all of them.")
    from threadpoolctl import threadpool_limits

    if threads is None:
        from distributed import get_worker

        threads = get_worker().state.nthreads
    with _ONE_AT_A_TIME, Path(os.devnull).open("w", encoding="utf-8") as nowhere, redirect_stderr(nowhere):
        os.environ.update(dict.fromkeys(_THREAD_VARIABLES, str(threads)))
        name, function, arguments = pickle.loads(task)
        with threadpool_limits(threads):
            return pickle.dumps((name, function(*arguments)))
