"""Real training through Ultralytics and torchvision. This process never imports either; the worker does."""

import json
import os
import signal
import subprocess
import sys
from importlib.util import find_spec
from itertools import takewhile

import numpy as np
import pandas as pd
import pytest
import yaml

import beltguard
from beltguard.core.errors import BeltguardError
from tests.tear.marked_belts import write_marked_belts

pytestmark = [
    pytest.mark.extras,
    pytest.mark.skipif(not find_spec("ultralytics"), reason="the yolo and torchvision extras are not installed"),
]

YOLO = {"name": "yolo", "model": "yolov5n", "pretrained": False, "size": 96}
SAVE_AND_EXPORT = """
import cv2, json, sys, torch
from ultralytics import YOLO
from ultralytics.nn.tasks import DetectionModel

torch.manual_seed(0)
network = DetectionModel(sys.argv[1] + ".yaml", nc=2, verbose=False)
network.names = {0: "slit", 1: "spot"}
rgb = cv2.imread("frame.png")[..., ::-1].copy()
for module in network.modules():
    if isinstance(module, torch.nn.BatchNorm2d):
        module.momentum = 1.0
network(torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255)  # without real statistics, every score would be the same
torch.save({"model": network, "train_args": {"task": "detect"}}, "own.pt")
YOLO("own.pt").export(format="onnx", imgsz=192, simplify=False, **json.loads(sys.argv[2]))
boxes = YOLO("own.onnx").predict("frame.png", conf=1e-5, iou=0.5)[0].boxes
json.dump(boxes.data[0].tolist(), open("best.json", "w"))
"""
SAME_AS_TORCHVISION = """
import sys, numpy as np, torch
from types import SimpleNamespace
from beltguard.core.runtime import Graph
from beltguard.tear.peers.worker import torchvision_nets

torch.manual_seed(0)
size = 300 if sys.argv[1] == "ssd" else 128
fields = {"architecture": "resnet18", "weights": None, "classes": ["a", "b"], "size": size, "device": "cpu"}
trainee = torchvision_nets.build(None, SimpleNamespace(method=sys.argv[1], **fields))
trainee.network.eval().requires_grad_(False)
traced_on, fresh = torch.rand(2, 1, 3, size, size)
xyxy, scores, *_ = Graph(trainee.export(traced_on))(fresh.numpy())
best = {name: values[0].numpy() for name, values in trainee.network(fresh)[0].items()}
label = best["labels"] - 1
errors = np.abs(np.broadcast_to(xyxy, (*scores.shape, 4))[:, label].clip(0, size) - best["boxes"]).max(1)
assert errors.min() < 0.05 and np.abs(scores[errors < 0.05, label] - best["scores"]).min() < 1e-4
"""


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_marked_belts(tmp_path_factory.mktemp("belts"))


def config(data, method, **train):
    return {"job": "tear", "data": {"path": str(data)}, "method": method, "train": train, "min_score": 0.001}


def made_by_ultralytics(data, folder, name, options):
    """Write own.pt and own.onnx. Gives Ultralytics' best box in frame.png."""
    (folder / "frame.png").write_bytes((data.parent / "val/images/40.png").read_bytes())
    private = os.environ | {"YOLO_CONFIG_DIR": str(folder), "YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "0"}
    subprocess.run([sys.executable, "-c", SAVE_AND_EXPORT, name, json.dumps(options)], env=private, check=True)
    return json.loads((folder / "best.json").read_text())


def test_yolo_learns_and_leaves_no_trace(data, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    before = set(data.parent.rglob("*"))
    run = beltguard.train(config(data, YOLO, epochs=35), "run")
    assert run.metrics["scores"]["ap50"]["value"] > 0.5
    assert "trained from scratch" in run.report.read_text("utf-8")
    assert not {"torch", "ultralytics"} & set(sys.modules)
    assert set(data.parent.rglob("*")) == before and not list(tmp_path.rglob("*ltralytics*"))


def test_faster_rcnn_learns_and_survives_a_plain_picture(data):
    method = {"name": "faster_rcnn", "depth": 18, "size": 96, "batch": 2}
    run = beltguard.train(config(data, method, epochs=5))
    assert run.metrics["scores"]["ap50"]["value"] > 0.5
    assert run.model.predict(np.zeros((50, 90, 3), np.uint8))["status"].tolist() == ["unknown"]


def test_ssd_learns_and_its_boxes_lie_in_the_picture(data):
    run = beltguard.train(config(data, {"name": "ssd", "batch": 2}, epochs=3) | {"held_back": 0})
    assert run.metrics["scores"]["ap50"]["value"] > 0.3
    found = run.model.predict(data.parent / "val/images")
    assert len(found) > 10 and found["x2"].between(0, 192).all() and found["y2"].between(0, 128).all()
    assert found["x2"].max() > 150 and set(found["label"]) <= {"slit", "spot"}


@pytest.mark.parametrize("method", ["ssd", "faster_rcnn"])
def test_the_export_holds_torchvisions_own_best_box_on_a_new_picture(method):
    subprocess.run([sys.executable, "-W", "ignore", "-c", SAME_AS_TORCHVISION, method], check=True)


def test_a_timed_run_is_repeated_by_its_config(data):
    first = beltguard.train(config(data, YOLO | {"model": "yolo26n"}, minutes=0.2), "first")
    assert first.model.config.train.minutes is None and first.model.config.train.epochs < 100
    again = beltguard.train(first.folder / "config.yaml", "again")
    pd.testing.assert_frame_equal(*(run.model.predict(data.parent / "val/images") for run in (first, again)))


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_keeps_a_model_and_the_same_command_resumes(data, tmp_path):
    (tmp_path / "tear.yaml").write_text(yaml.safe_dump(config(data, YOLO, epochs=10_000)))
    trained = []
    for _ in range(2):
        command = [sys.executable, "-m", "beltguard", "train", "tear.yaml", "--out", "run"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as process:
            said = "".join(takewhile(lambda line: not line.startswith("Training:"), process.stderr))
            os.killpg(process.pid, signal.SIGINT)
            said += process.stderr.read()
        assert "Traceback" not in said
        trained.append(json.loads((tmp_path / "run/metrics.json").read_text())["details"]["pictures_trained_on"])
    assert f"Resuming after batch {trained[0] // 4}." in said and trained[1] > trained[0]


@pytest.mark.parametrize(("name", "options"), [("yolo11n", {}), ("yolo26n", {"nms": False})])
def test_a_real_export_gives_ultralytics_own_best_box(data, tmp_path, name, options):
    *xyxy, score, label = made_by_ultralytics(data, tmp_path, name, options)
    model = beltguard.train(config(data, {"name": "onnx", "file": "own.onnx"}) | {"min_score": 1e-5}).model
    best = model.predict("frame.png").iloc[0]
    assert best["label"] == ["slit", "spot"][int(label)] and best["score"] == pytest.approx(score, rel=1e-2)
    assert best[["x1", "y1", "x2", "y2"]].tolist() == pytest.approx(xyxy, abs=0.2)


def test_own_weights_set_the_network_and_a_damaged_file_is_named(data, tmp_path):
    made_by_ultralytics(data, tmp_path, "yolo11n", {})
    own = config(data, {"name": "yolo", "weights": "own.pt", "size": 96, "max_steps": 2})
    run = beltguard.train(own)
    assert run.model.path.stat().st_size < 20e6 and "from scratch" not in run.report.read_text("utf-8")
    (tmp_path / "own.pt").write_bytes(b"PK")
    with pytest.raises(BeltguardError, match=r"cannot make a detector of .*own\.pt"):
        beltguard.train(own)
