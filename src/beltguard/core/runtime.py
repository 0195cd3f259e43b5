"""Running ONNX graphs, and overlapping that with decoding."""

import ctypes
import os
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import redirect_stdout
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from beltguard.core.errors import BeltguardError, ModelFileError

T = TypeVar("T")
U = TypeVar("U")


def cores() -> int:
    """How many processors this process may use. A worker is told its share in `BELTGUARD_THREADS`."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    share = os.environ.get("BELTGUARD_THREADS", "")
    return int(share) if share.isdecimal() and int(share) else usable


@cache
def providers() -> list[Any]:
    """Where graphs run: on an NVIDIA GPU if there is one and the `gpu` extra is installed, or else on the CPU."""
    import onnxruntime

    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers() or not _sees_gpu():
        return ["CPUExecutionProvider"]
    with redirect_stdout(sys.stderr):  # it prints its complaints, and standard output is for results
        onnxruntime.preload_dlls()
    # TF32 keeps ten bits of each factor, which would fail `check_export`.
    return [("CUDAExecutionProvider", {"use_tf32": 0, "cudnn_conv_algo_search": "HEURISTIC"}), "CPUExecutionProvider"]


def _sees_gpu() -> bool:
    """Whether NVIDIA's driver starts, which takes a device that `CUDA_VISIBLE_DEVICES` does not hide."""
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


class Graph:
    """An ONNX graph on ONNX Runtime. Call it with its inputs in order; it is safe to call from several threads."""

    def __init__(self, model: bytes, threads: int | None = None) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4
        options.intra_op_num_threads = threads or cores()
        # A spinning thread would take the core that decodes the next frames.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A graph can name other files to take its weights from. None can exist under the null device.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        try:
            self.session = onnxruntime.InferenceSession(model, options, providers(), enable_fallback=False)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise ModelFileError(f"The model's network cannot be loaded: {error}") from error
        self._inputs = [given.name for given in self.session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> list[np.ndarray]:
        return self.session.run(None, dict(zip(self._inputs, inputs, strict=True)))


def check_export(
    graph: bytes, example: Sequence[np.ndarray], expected: Sequence[np.ndarray], tolerance: float = 1e-4
) -> None:
    """Fail unless the graph gives the trained network's outputs, to `tolerance` of each output's scale."""
    for exported, trained in zip(Graph(graph)(*example), expected, strict=True):
        if exported.shape != trained.shape:
            raise BeltguardError(f"The exported network gives shape {exported.shape}, not {trained.shape}.")
        error = np.abs(exported - trained).max() / max(1.0, np.abs(trained).max())
        if not error <= tolerance:
            raise BeltguardError(
                f"The exported network differs from the trained one by {error:.2g}; nothing was saved."
            )


def map_ahead(function: Callable[[T], U], items: Iterable[T], workers: int | None = None) -> Iterator[U]:
    """`map` in threads and in order, a few items ahead of the consumer, so memory stays flat."""
    workers = workers or min(cores(), 8)
    pending: deque[Future[U]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers + 6:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(items: Iterable[T]) -> Iterator[T]:
    """Advance an iterator in another thread, a few items ahead of the consumer."""
    iterator = iter(items)
    for chunk in map_ahead(lambda _: list(islice(iterator, 1)), iter(int, 1), workers=1):
        if not chunk:
            return
        yield chunk[0]


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Consecutive lists of `size` items; the last may be shorter."""
    iterator = iter(items)
    while batch := list(islice(iterator, size)):
        yield batch
