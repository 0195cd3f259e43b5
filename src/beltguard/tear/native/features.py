"""The frozen features of the `accurate` preset. Training and prediction compute them with this same code."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from beltguard.core.runtime import Graph
from beltguard.tear.native.layout import Layout
from beltguard.vision import backbones
from beltguard.vision.images import resize

COMPONENTS, FINE_DEPTH = 512, 64
_LAYERS = ("layer3", "layer6", "layer9", "layer12")


def graphs(weights_dir: Path | None) -> dict[str, bytes]:
    return {
        "main.onnx": backbones.frozen("dinov2", _LAYERS, weights_dir=weights_dir),
        "fine.onnx": backbones.frozen("mobilenetv4", ["stride8"], weights_dir=weights_dir),
    }


def whitening(tokens: np.ndarray) -> bytes:
    """A graph from a map of tokens to their leading principal components, which cache in a third of the memory.

    The variances are evened out most of the way: damage is rare, so it lies in the lesser components.
    """
    from onnx import TensorProto, helper, numpy_helper

    mean, spread = tokens.mean(axis=0), tokens.std(axis=0) + 1e-6
    scaled = (tokens - mean) / spread
    variances, directions = (
        part[..., ::-1][..., :COMPONENTS] for part in np.linalg.eigh(scaled.T @ scaled / len(scaled))
    )
    gains = (np.abs(variances) + 0.1) ** -0.45
    matrix = directions * gains / np.sqrt(np.mean(variances * gains**2) + 1e-6) / spread[:, None]
    graph = helper.make_graph(
        [
            helper.make_node("Sub", ["tokens", "mean"], ["centred"]),
            helper.make_node("MatMul", ["centred", "matrix"], ["main"]),
        ],
        "whitening",
        [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, (None, None, len(mean)))],
        [helper.make_tensor_value_info("main", TensorProto.FLOAT, (None, None, COMPONENTS))],
        [
            numpy_helper.from_array(value.astype(np.float32), name)
            for name, value in (("mean", mean), ("matrix", matrix))
        ],
    )
    return helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 18)]).SerializeToString()


class Backbones:
    """DINOv2 tokens for the main level, and MobileNetV4's stride-8 map, on a grid twice as fine, for small damage."""

    def __init__(self, files: Mapping[str, bytes], layout: Layout, threads: int | None = None) -> None:
        self._main, self._fine = Graph(files["main.onnx"], threads), Graph(files["fine.onnx"], threads)
        self._fine_size = 16 * layout.columns, 16 * layout.rows

    def __call__(self, rgb: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The tokens, each layer's standardised, and the fine map of a picture of the layout's size."""
        layers = [tokens[0] - tokens[0].mean(axis=-1, keepdims=True) for tokens in self._main(rgb[None])]
        tokens = np.concatenate([one / np.sqrt((one * one).mean(axis=-1, keepdims=True)) for one in layers], axis=-1)
        return tokens, self._fine(resize(rgb, *self._fine_size)[None])[0][0]
