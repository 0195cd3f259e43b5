"""anomalib's PaDiM and PatchCore on ResNet-18."""

from functools import partial
from typing import Any

import cv2
import numpy as np
import onnxruntime
import openvino
import torch
from anomalib.models.image.padim.torch_model import PadimModel
from anomalib.models.image.patchcore.torch_model import PatchcoreModel

from benchmarks.common import best_seconds, timed

SIDE, BATCH, GRAPH = 256, 8, "anomaly.onnx"
CORESET = 0.01
"""PatchCore's own default is 0.1, which is slower."""


class Scores(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, pixels: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        result = self.model(pixels)
        return result.pred_score, result.anomaly_map


def read(file: str) -> np.ndarray:
    return cv2.imread(file, cv2.IMREAD_COLOR_RGB)


def prepare(rgb: np.ndarray) -> np.ndarray:
    small = cv2.resize(rgb, (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    pixels = (small.astype(np.float32) - np.float32([123.7, 116.3, 103.5])) / np.float32([58.4, 57.1, 57.4])
    return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])


def measure(name: str, normal: list[str], test: list[str], timed_frames: int, rounds: int) -> dict[str, Any]:
    """The seconds to fit, those of a decoded frame in each runtime, and the score of each test picture."""

    def fit() -> None:
        for start in range(0, len(normal), BATCH):
            model(torch.from_numpy(np.concatenate([prepare(read(file)) for file in normal[start : start + BATCH]])))
        if name == "PaDiM":
            model.fit()
        else:
            model.subsample_embedding(CORESET)

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model = (PadimModel() if name == "PaDiM" else PatchcoreModel(["layer2", "layer3"], "resnet18")).train()
    _, fit_s = timed(fit)
    network, frames = Scores(model).eval(), [read(file) for file in test]
    torch.onnx.export(network, (torch.from_numpy(prepare(frames[0])),), GRAPH, input_names=["x"], dynamo=False)
    session = onnxruntime.InferenceSession(GRAPH)
    single, several = (
        openvino.Core().compile_model(GRAPH, "CPU", {"PERFORMANCE_HINT": hint}) for hint in ("LATENCY", "THROUGHPUT")
    )
    queue = openvino.AsyncInferQueue(several)
    ways = {
        "PyTorch": lambda frames: [network(torch.from_numpy(prepare(rgb)))[0].item() for rgb in frames],
        "ONNX Runtime": lambda frames: [session.run(None, {"x": prepare(rgb)})[0].item() for rgb in frames],
        "OpenVINO": lambda frames: [single(prepare(rgb))[0].item() for rgb in frames],
        "OpenVINO, queued": lambda frames: ([queue.start_async(prepare(rgb)) for rgb in frames], queue.wait_all()),
    }
    # Accuracy is taken at full precision, since OpenVINO may use bfloat16.
    scores, some = ways["ONNX Runtime"](frames), frames[:timed_frames]
    seconds = {title: best_seconds(partial(way, some), rounds) / len(some) for title, way in ways.items()}
    return {"fit_s": fit_s, "seconds": seconds, "scores": scores}
