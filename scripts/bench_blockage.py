"""The `patches` method beside anomalib's PaDiM and PatchCore on ResNet-18: accuracy, time to fit and time a frame.

    python scripts/bench_blockage.py DATA --peer-python PYTHON [--json FILE]

DATA has train/good and test/<kind>. PYTHON needs anomalib, openvino, onnx and onnxruntime. A fit is timed from files to
a model, with weights cached and libraries imported. A frame is timed from a decoded picture to its score; a peer
gets the quickest of PyTorch, ONNX Runtime and OpenVINO, and of one frame at a time or several at once.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

os.environ |= {"HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1", "TQDM_DISABLE": "1"}

import cv2
import numpy as np

TIMED_FRAMES, ROUNDS = 32, 3


def read(path):
    return cv2.cvtColor(cv2.imread(str(path)), cv2.COLOR_BGR2RGB)


def timed(work):
    """(result, wall seconds, CPU seconds)"""
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


def measure(fit_s, fit_cpu_s, scores, ways, frames):
    """`ways` maps a name to a function that scores a list of frames. The best round of the best way counts."""
    times = {name: min(timed(lambda way=way: way(frames))[1:] for _ in range(ROUNDS)) for name, way in ways.items()}
    way = min(times, key=times.get)
    frame_ms, frame_cpu_ms = (1000 * seconds / len(frames) for seconds in times[way])
    figures = {"fit_s": fit_s, "fit_cpu_s": fit_cpu_s, "frame_ms": frame_ms, "frame_cpu_ms": frame_cpu_ms}
    return figures | {"way": way, "scores": [float(score) for score in scores]}


def ours(data, test):
    from beltguard.core import registry
    from beltguard.core.config_file import load_config
    from beltguard.core.contract import Training
    from beltguard.core.runtime import Graph
    from beltguard.vision import backbones

    method, config = registry.method("blockage"), load_config({"job": "blockage", "data": {"path": data / "train"}})
    Graph(backbones.frozen("mobilenetv4", ["stride32"]))
    method.job.load(config)  # imports the loader, and brings the files into the cache for every contender
    fitted, *fit = timed(lambda: method.fit(method.job.load(config), config, Training()))
    predictor = method.predictor(fitted, config)

    def score(frames):
        return [row["score"] for row in predictor.predict(list(predictor.read(frames)))]

    frames = [read(path) for path in test]
    return measure(*fit, score(frames), {"ONNX Runtime": score}, frames[:TIMED_FRAMES])


def peer(name, data, test, coreset):
    sys.modules["openvino_telemetry"] = None  # OpenVINO then falls back on a stub that sends nothing
    import onnxruntime
    import openvino
    import torch
    from anomalib.models.image.padim.torch_model import PadimModel
    from anomalib.models.image.patchcore.torch_model import PatchcoreModel

    def prepare(rgb):
        small = cv2.resize(rgb, (256, 256), interpolation=cv2.INTER_AREA)
        pixels = (small.astype(np.float32) - np.float32([123.7, 116.3, 103.5])) / np.float32([58.4, 57.1, 57.4])
        return np.ascontiguousarray(pixels.transpose(2, 0, 1)[None])

    def fit():
        paths = sorted((data / "train/good").iterdir())
        for start in range(0, len(paths), 8):
            model(torch.from_numpy(np.concatenate([prepare(read(path)) for path in paths[start : start + 8]])))
        return model.fit() if name == "PaDiM" else model.subsample_embedding(coreset)

    class Scores(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.model = model

        def forward(self, pixels):
            result = self.model(pixels)
            return result.pred_score, result.anomaly_map

    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    model = (PadimModel() if name == "PaDiM" else PatchcoreModel(["layer2", "layer3"], "resnet18")).train()
    _, *fit_times = timed(fit)
    network, frames = Scores().eval(), [read(path) for path in test]
    with tempfile.TemporaryDirectory() as folder:
        graph = str(Path(folder, "peer.onnx"))
        torch.onnx.export(network, (torch.from_numpy(prepare(frames[0])),), graph, input_names=["x"], dynamo=False)
        session = onnxruntime.InferenceSession(graph)
        single, several = (
            openvino.Core().compile_model(graph, "CPU", {"PERFORMANCE_HINT": hint})
            for hint in ("LATENCY", "THROUGHPUT")
        )
    queue = openvino.AsyncInferQueue(several)
    ways = {
        "PyTorch": lambda frames: [network(torch.from_numpy(prepare(rgb)))[0].item() for rgb in frames],
        "ONNX Runtime": lambda frames: [session.run(None, {"x": prepare(rgb)})[0].item() for rgb in frames],
        "OpenVINO": lambda frames: [single(prepare(rgb))[0].item() for rgb in frames],
        "OpenVINO, queued": lambda frames: ([queue.start_async(prepare(rgb)) for rgb in frames], queue.wait_all()),
    }
    # Accuracy is taken at full precision, since OpenVINO may use bfloat16.
    scores = ways["ONNX Runtime"](frames)
    return measure(*fit_times, scores, ways, frames[:TIMED_FRAMES])


def compare(data, given):
    from beltguard.core.metrics import auroc

    anomalous, results = np.array([path.parent.name != "good" for path in tested(data)]), []
    for name in ["patches", *given.peers]:
        if results:
            command = [given.peer_python, "-Wignore", __file__, data, "--as-peer", name, f"--coreset={given.coreset}"]
            result = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()[-1])
        else:
            result = ours(data, tested(data))
        result = {"name": name, "auroc": auroc(anomalous, np.array(result.pop("scores")))} | result
        results.append(result)
        print(
            f"{name:10} AUROC {result['auroc']:.3f}"
            f" | fit {result['fit_s']:6.1f} s ({result['fit_cpu_s']:.1f} CPU),"
            f" {result['fit_s'] / results[0]['fit_s']:.1f}x"
            f" | frame {result['frame_ms']:5.1f} ms ({result['frame_cpu_ms']:.1f} CPU),"
            f" {result['frame_ms'] / results[0]['frame_ms']:.1f}x, {result['way']}",
            flush=True,
        )
        if given.json:
            given.json.write_text(json.dumps(results, indent=1), "utf-8")


def tested(data):
    return sorted(data.glob("test/*/*"))


def subset(data, most, target):
    for folder in (data / "train/good", *data.glob("test/*/")):
        (copy := target / folder.relative_to(data)).mkdir(parents=True)
        for path in sorted(folder.iterdir())[:most]:
            shutil.copyfile(path, copy / path.name)
    return target


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--peers", nargs="*", choices=["PaDiM", "PatchCore"], default=["PaDiM", "PatchCore"])
    parser.add_argument("--coreset", type=float, default=0.01, help="PatchCore's share; its own default is 0.1")
    parser.add_argument("--most", type=int, help="take only this many frames of each folder, for a quick try")
    parser.add_argument("--json", type=Path, help="write the figures here too, after each contender")
    parser.add_argument("--as-peer", help=argparse.SUPPRESS)
    given = parser.parse_args()
    data = given.data.resolve()
    if given.as_peer:
        print(json.dumps(peer(given.as_peer, data, tested(data), given.coreset)))
        return
    with tempfile.TemporaryDirectory() as folder:
        compare(subset(data, given.most, Path(folder)) if given.most else data, given)


if __name__ == "__main__":
    main()
