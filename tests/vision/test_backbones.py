"""Each backbone gives the outputs of its reference implementation, which `backbone_pins.py` recorded."""

import json

import numpy as np
import onnx
import pytest

from beltguard.core.runtime import Graph
from beltguard.vision import backbones
from tests.vision.backbone_pins import PICTURE, PINS, digest, made_up, names_digest

PINNED = json.loads(PINS.read_text())


def densenet_shapes(growth, depths, width):
    shapes = {"features.conv0.weight": (width, 3, 7, 7)}
    norms = {"features.norm0": width}
    for block, depth in enumerate(depths, 1):
        for layer in (f"features.denseblock{block}.denselayer{number}" for number in range(1, depth + 1)):
            shapes |= {
                f"{layer}.conv1.weight": (4 * growth, width, 1, 1),
                f"{layer}.conv2.weight": (growth, 4 * growth, 3, 3),
            }
            norms |= {f"{layer}.norm1": width, f"{layer}.norm2": 4 * growth}
            width += growth
        if block < len(depths):
            shapes[f"features.transition{block}.conv.weight"] = (width // 2, width, 1, 1)
            norms[f"features.transition{block}.norm"] = width
            width //= 2
    parts = ("weight", "bias", "running_mean", "running_var")
    return shapes | {
        f"{name}.{part}": (size,) for name, size in (norms | {"features.norm5": width}).items() for part in parts
    }


def assert_pinned(name, outputs):
    for ours, theirs in zip(digest([np.asarray(one)[0] for one in outputs]), PINNED[name], strict=True):
        assert ours["shape"] == theirs["shape"]
        assert [ours["rms"], *ours["sums"]] == pytest.approx([theirs["rms"], *theirs["sums"]], abs=2e-4 * theirs["rms"])


def test_every_backbone_is_pinned():
    assert set(backbones.BACKBONES) <= set(PINNED)


@pytest.mark.parametrize("name", ["mobilenetv4", "dinov2"])
def test_the_frozen_graphs_of_the_defaults(name):
    assert_pinned(name, Graph(backbones.frozen(name, backbones.BACKBONES[name].stages))(PICTURE))


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["resnet18", "resnet50", "vgg16", "densenet121"])
def test_the_larger_networks(name):
    assert_pinned(name, backbones.network(name, backbones.BACKBONES[name].stages)(PICTURE))


@pytest.mark.real_data
def test_densenet161_takes_exactly_timms_weights(monkeypatch):
    shapes, taken = densenet_shapes(48, (6, 12, 36, 24), 96), set()
    assert names_digest(shapes) == PINNED["densenet161 names and shapes"]

    class Weights(dict):
        def __getitem__(self, name):
            taken.add(name)
            return made_up(name, shapes[name])

    monkeypatch.setattr(backbones, "pretrained", lambda *_: Weights(shapes))
    assert_pinned("densenet161", backbones.network("densenet161", backbones.BACKBONES["densenet161"].stages)(PICTURE))
    assert taken == set(shapes)


def test_densenet_takes_its_depth_and_growth_from_the_weights(monkeypatch):
    weights = {name: made_up(name, shape) for name, shape in densenet_shapes(4, (1, 2, 1, 3), 8).items()}
    monkeypatch.setattr(backbones, "pretrained", lambda *_: weights)
    network = backbones.network("densenet121", backbones.BACKBONES["densenet121"].stages)
    assert [output.shape[-1] for output in network.outputs] == [12, 14, 11, 17]


def test_dinov2_gives_each_picture_of_a_batch_its_own_answer_in_the_order_asked():
    third, first = Graph(backbones.frozen("dinov2", ["layer3", "layer1"]))(np.concatenate([255 - PICTURE, PICTURE]))
    alone = Graph(backbones.frozen("dinov2", ["layer1", "layer3"], (98, 70)))(PICTURE)
    assert first[1:] == pytest.approx(alone[0], abs=1e-4) and third[1:] == pytest.approx(alone[1], abs=1e-4)


def test_an_export_scales_its_pixels_after_parting_the_colours():
    graph = onnx.load_from_string(backbones.frozen("mobilenetv4", ["stride4"])).graph
    assert [node.op_type for node in graph.node[:4]] == ["Transpose", "Cast", "Mul", "Add"]
