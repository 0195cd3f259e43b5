"""Pretrained backbones: as Keras networks to train, or as cached ONNX graphs that need no TensorFlow."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from beltguard.core.errors import BeltguardError
from beltguard.core.files import cache_folder, content_key, replacing
from beltguard.core.progress import say

Weights = dict[str, np.ndarray]

_FILE = "model.safetensors"
_STRIDES = ("stride4", "stride8", "stride16", "stride32")
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


@dataclass(frozen=True)
class Backbone:
    repository: str
    """Where the weights are on huggingface.co."""
    module: str
    """The module here that defines the network: in Keras by `stages(pixels, weights)`, or else in ONNX."""
    stages: tuple[str, ...]
    in_keras: bool = True
    """Whether it can be fine-tuned. If not, its module gives `graph(weights, stages)`."""


BACKBONES = {
    "mobilenetv4": Backbone(
        "timm/mobilenetv4_conv_small.e2400_r224_in1k",
        "mobilenetv4",
        ("stride4", "stride8", "stride16", "stride32", "top"),
    ),
    "dinov2": Backbone("facebook/dinov2-small", "dinov2", tuple(f"layer{n}" for n in range(1, 13)), in_keras=False),
    "resnet18": Backbone("timm/resnet18.a1_in1k", "resnet", _STRIDES),
    "resnet50": Backbone("timm/resnet50.a1_in1k", "resnet", _STRIDES),
    "vgg16": Backbone("timm/vgg16.tv_in1k", "vgg", _STRIDES),
    "densenet121": Backbone("timm/densenet121.ra_in1k", "densenet", _STRIDES),
    "densenet161": Backbone("timm/densenet161.tv_in1k", "densenet", _STRIDES),
}


def network(name: str, stages: Sequence[str], weights_dir: Path | None = None, dtype: str = "uint8") -> Any:
    """A Keras network from RGB in 0 to 255 (batch, height, width, 3) to a list of feature maps, channels last."""
    from beltguard.nets.backend import keras, layers

    backbone = BACKBONES[name]
    rgb = keras.Input((None, None, 3), dtype=dtype, name="rgb")
    pixels = layers.Rescaling((1 / (255 * STD)).tolist(), (-MEAN / STD).tolist())(rgb)
    maps = import_module(f"{__name__}.{backbone.module}").stages(pixels, pretrained(backbone.repository, weights_dir))
    by_name = dict(zip(backbone.stages, maps, strict=True))
    return keras.Model(rgb, [by_name[stage] for stage in stages], name=name)


def frozen(
    name: str, stages: Sequence[str], size: tuple[int, int] | None = None, weights_dir: Path | None = None
) -> bytes:
    """A backbone as an ONNX graph with the input and outputs of `network`, cut after the last stage asked for.

    `size` fixes its width and height.
    """
    import onnx
    from onnx.utils import Extractor

    backbone = BACKBONES[name]
    if backbone.in_keras:
        whole = onnx.load_from_string(_exported(name, weights_dir))
        outputs = dict(zip(backbone.stages, (output.name for output in whole.graph.output), strict=True))
        cut = Extractor(whole).extract_model([whole.graph.input[0].name], [outputs[stage] for stage in stages])
    else:
        cut = import_module(f"{__name__}.{backbone.module}").graph(pretrained(backbone.repository, weights_dir), stages)
    if size:
        _, height, width, _ = cut.graph.input[0].type.tensor_type.shape.dim
        width.dim_value, height.dim_value = size
    return cut.SerializeToString()


def pretrained(repository: str, weights_dir: Path | None = None) -> Weights:
    """A repository's weights: from the local folder if one is set, from the download cache, or downloaded."""
    from safetensors import SafetensorError
    from safetensors.numpy import load_file

    path = weights_file(repository, weights_dir)
    try:
        return load_file(path)
    except SafetensorError as error:
        raise BeltguardError(f"{path} is damaged ({error}). Delete it and fetch it again.") from error


def weights_file(repository: str, weights_dir: Path | None) -> Path:
    address = f"https://huggingface.co/{repository}/resolve/main/{_FILE}"
    if folder := weights_dir or os.environ.get("BELTGUARD_WEIGHTS"):
        if not (path := Path(folder, repository, _FILE)).is_file():
            raise BeltguardError(f"{path} is missing. Download {address} and save it there.")
        return path
    from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url, try_to_load_from_cache

    if isinstance(cached := try_to_load_from_cache(repository, _FILE), str):
        return Path(cached)
    say(f"Downloading the pretrained weights {repository}; this happens once.")
    try:
        # With no network this fails at once, where the download would keep retrying.
        get_hf_file_metadata(hf_hub_url(repository, _FILE), timeout=constants.HF_HUB_ETAG_TIMEOUT)
        return Path(hf_hub_download(repository, _FILE))
    except Exception as error:  # the client raises its own errors and those of its HTTP library
        raise BeltguardError(
            f"Could not download {address} ({type(error).__name__}). Fetch it on another machine, save it as "
            f"<folder>/{repository}/{_FILE}, and set train.weights_dir or BELTGUARD_WEIGHTS to that folder."
        ) from error


def _exported(name: str, weights_dir: Path | None) -> bytes:
    """The graph with every stage, exported once for each version of its definition."""
    backbone = BACKBONES[name]
    here = Path(__file__).parent
    version = content_key(
        backbone, here / f"{backbone.module}.py", here / "parts.py", here.parents[1] / "nets/export.py"
    )
    path = cache_folder() / "backbones" / f"{name}-{version:016x}.onnx"
    if path.is_file():
        return path.read_bytes()
    weights_file(backbone.repository, weights_dir)  # fail before the wait for TensorFlow
    say(f"Preparing the {name} backbone; this happens once.")
    from beltguard.nets.export import to_onnx

    example = np.random.default_rng(0).integers(0, 256, (2, 112, 140, 3), np.uint8)
    graph = to_onnx(network(name, backbone.stages, weights_dir), [example])
    with suppress(OSError), replacing(path) as draft:  # a cache that cannot be written only costs time
        draft.write_bytes(graph)
    return graph
