"""The quickest ways that we know to run a peer's exported network over files."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import openvino

from beltguard.core.runtime import Graph, cores, map_ahead
from benchmarks.common import median_seconds


def seconds_a_file(
    path: Path, files: Sequence[str], prepare: Callable[[str], np.ndarray], finish: Callable[[Any], Any], rounds: int
) -> dict[str, float]:
    """For each runtime, the better of all cores on each file with decoding overlapped, and a core for each file.

    OpenVINO chooses its own precision, which is bfloat16 where the processor has it.
    """

    def all_cores(run: Callable[[np.ndarray], Any]) -> list[Any]:
        return [finish(run(pixels)) for pixels in map_ahead(prepare, files)]

    def a_core_each(run: Callable[[np.ndarray], Any]) -> list[Any]:
        return list(map_ahead(lambda file: finish(run(prepare(file))), files, cores()))

    def best(shared: Callable[[np.ndarray], Any], alone: Callable[[np.ndarray], Any]) -> float:
        ways = partial(all_cores, shared), partial(a_core_each, alone)
        return min(median_seconds(way, rounds) for way in ways) / len(files)

    graph = path.read_bytes()
    precision = openvino.Core().get_property("CPU", "INFERENCE_PRECISION_HINT").get_type_name()
    return {
        "ONNX Runtime": best(Graph(graph), Graph(graph, threads=1)),
        f"OpenVINO in {precision}": best(_openvino(path, "LATENCY"), _openvino(path, "THROUGHPUT")),
    }


def _openvino(path: Path, hint: str) -> Callable[[np.ndarray], Any]:
    model, own = openvino.Core().compile_model(path, "CPU", {"PERFORMANCE_HINT": hint}), threading.local()

    def run(pixels: np.ndarray) -> Any:
        if not hasattr(own, "request"):
            own.request = model.create_infer_request()
        own.request.start_async([pixels], share_inputs=True)
        own.request.wait()
        return [own.request.get_output_tensor(0).data]

    return run
