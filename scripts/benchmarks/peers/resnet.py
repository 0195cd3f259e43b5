"""timm's ResNet18, fine-tuned on our folds."""

import time
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import timm
import torch

from benchmarks.peers.serving import seconds_a_file

SIDE, BATCH = 224, 16
MEAN, STD = np.float32([123.675, 116.28, 103.53])[:, None, None], np.float32([58.395, 57.12, 57.375])[:, None, None]


def prepared(file: str) -> np.ndarray:
    rgb = cv2.resize(cv2.imread(file, cv2.IMREAD_COLOR_RGB), (SIDE, SIDE))
    return ((np.ascontiguousarray(rgb.transpose(2, 0, 1)) - MEAN) / STD)[None]


def tuned(pictures: torch.Tensor, labels: torch.Tensor, seconds: float) -> torch.nn.Module:
    network = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=int(labels.max()) + 1)
    network = network.to(memory_format=torch.channels_last)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 0.4  # in so few steps, the usual 0.1 leaves the statistics behind the weights
    torch.nn.init.zeros_(network.fc.weight)
    body = [weight for name, weight in network.named_parameters() if not name.startswith("fc.")]
    optimizer = torch.optim.AdamW([{"params": body}, {"params": network.fc.parameters()}])
    started = time.perf_counter()
    while (share := (time.perf_counter() - started) / seconds) < 1:
        for part, peak in zip(optimizer.param_groups, (1e-4, 1e-2), strict=True):
            part["lr"] = peak * min(1.0, 2.5 * (1 - share))
        batch = torch.randperm(len(labels))[:BATCH]
        views = pictures[batch].flip(3) if torch.rand(1) < 0.5 else pictures[batch]
        optimizer.zero_grad()
        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            loss = torch.nn.functional.cross_entropy(network(views), labels[batch])
        loss.backward()
        optimizer.step()
    return network.eval()


def measure(files: list[str], truth: list[str], folds: list[int], seconds: float, rounds: int) -> dict[str, Any]:
    """The accuracy after `seconds` of training for each fold, and the last fold's time for a file."""
    pictures = torch.tensor(np.concatenate([prepared(file) for file in files]))
    labels, numbers = torch.tensor(np.unique(truth, return_inverse=True)[1]), torch.tensor(folds)
    torch.manual_seed(0)
    right = 0
    for fold in numbers.unique():
        network = tuned(pictures[numbers != fold], labels[numbers != fold], seconds)
        with torch.no_grad():
            for batch in torch.where(numbers == fold)[0].split(BATCH):
                right += int((network(pictures[batch]).argmax(1) == labels[batch]).sum())
    torch.onnx.export(network, pictures[:1], "resnet18.onnx", dynamo=False)
    times = seconds_a_file(Path("resnet18.onnx"), files[::3], prepared, lambda outputs: outputs[0].argmax(), rounds)
    return {"accuracy": right / len(files), "seconds": times}
