"""DINOv2-small (Oquab et al., 2023): a vision transformer on patches of 14 pixels, for pictures of any size.

It is never fine-tuned, so it is written straight in ONNX, whose single operations for attention, GELU and layer norm
an export from Keras cannot reach. That needs no TensorFlow either.
"""

from collections.abc import Sequence

import numpy as np
import onnx

from beltguard.vision.backbones import MEAN, STD, Weights

PATCH, WIDTH, HEADS, TRAINED_GRID = 14, 384, 6, 37

# `down` and `across` resample the trained grid of positions as PyTorch does (bicubic, a = -0.75, edges repeated).
_TOKENS = f"""
    planes = Transpose<perm = [0, 3, 1, 2]>(rgb)
    levels = Cast<to = 1>(planes)
    embedded = Conv<strides = [{PATCH}, {PATCH}]>(levels, patch_kernel, patch_bias)
    patches = Transpose<perm = [0, 2, 3, 1]>(embedded)
    grid = Shape(patches)
    rows = Shape<start = 1, end = 2>(patches)
    columns = Shape<start = 2, end = 3>(patches)
    down_size = Concat<axis = 0>(rows, trained)
    across_size = Concat<axis = 0>(columns, trained)
    down = Resize<mode = "cubic">(eye, "", "", down_size)
    across = Resize<mode = "cubic">(eye, "", "", across_size)
    flat_rows = MatMul(down, positions)
    position_rows = Reshape(flat_rows, rows_shape)
    position_grid = MatMul(across, position_rows)
    placed = Add(patches, position_grid)
    tokens = Reshape(placed, tokens_shape)
    batch = Shape<end = 1>(patches)
    first_shape = Concat<axis = 0>(batch, one, one)
    first = Expand(class_token, first_shape)
    x0 = Concat<axis = 1>(first, tokens)
"""
# One layer: # stands for its number, and @ for the number before.
_LAYER = f"""
    seen# = LayerNormalization<epsilon = 1e-6>(x@, norm1_weight#, norm1_bias#)
    q# = MatMul(seen#, query_weight#)
    query# = Add(q#, query_bias#)
    key# = MatMul(seen#, key_weight#)
    value# = MatMul(seen#, value_weight#)
    mixed# = Attention<q_num_heads = {HEADS}, kv_num_heads = {HEADS}>(query#, key#, value#)
    o# = MatMul(mixed#, out_weight#)
    out# = Add(o#, out_bias#)
    y# = Add(x@, out#)
    normed# = LayerNormalization<epsilon = 1e-6>(y#, norm2_weight#, norm2_bias#)
    h# = MatMul(normed#, fc1_weight#)
    hidden# = Add(h#, fc1_bias#)
    active# = Gelu(hidden#)
    f# = MatMul(active#, fc2_weight#)
    fed# = Add(f#, fc2_bias#)
    x# = Add(y#, fed#)
"""
_MAP = """
    patches# = Slice(x#, one, end, one)
    layer# = Reshape(patches#, grid)
"""


def graph(weights: Weights, stages: Sequence[str]) -> onnx.ModelProto:
    """From RGB to the patch tokens after the layers named in `stages`, as maps, without the final layer norm."""
    wanted = [stage.removeprefix("layer") for stage in stages]
    body, constants = _TOKENS, _token_constants(weights)
    for number in range(1, max(map(int, wanted)) + 1):
        text = _LAYER + _MAP * (str(number) in wanted)
        body += text.replace("#", str(number)).replace("@", str(number - 1))
        constants |= {f"{name}{number}": value for name, value in _layer_constants(weights, number - 1).items()}
    outputs = ", ".join(f"float[?, ?, ?, {WIDTH}] {stage}" for stage in stages)
    model = onnx.parser.parse_model(
        f'<ir_version: 11, opset_import: ["": 23]> dinov2 (uint8[?, ?, ?, 3] rgb) => ({outputs}) {{{body}}}'
    )
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, name) for name, value in constants.items())
    return model


def _token_constants(weights: Weights) -> dict[str, np.ndarray]:
    """The patches do not overlap and have no padding, so the scaling of the pixels folds into their kernel."""
    kernel, bias = (weights[f"embeddings.patch_embeddings.projection.{part}"] for part in ("weight", "bias"))
    positions = weights["embeddings.position_embeddings"][0]
    shapes = {
        "one": [1],
        "end": [2**62],
        "trained": [TRAINED_GRID],
        "rows_shape": [-1, TRAINED_GRID, WIDTH],
        "tokens_shape": [0, -1, WIDTH],
    }
    return {name: np.array(value, np.int64) for name, value in shapes.items()} | {
        "patch_kernel": np.float32(kernel / (255 * STD[:, None, None])),
        "patch_bias": np.float32(bias - kernel.sum(axis=(2, 3)) @ (MEAN / STD)),
        "eye": np.eye(TRAINED_GRID, dtype=np.float32),
        "positions": positions[1:].reshape(TRAINED_GRID, -1),
        "class_token": weights["embeddings.cls_token"] + positions[0],
    }


def _layer_constants(weights: Weights, index: int) -> dict[str, np.ndarray]:
    """A key's bias cancels in the softmax, and a value's passes through it, so neither is added on its own."""

    def pair(name: str, scale: str = "") -> tuple[np.ndarray, np.ndarray]:
        weight, bias = (weights[f"encoder.layer.{index}.{name}.{part}"].T for part in ("weight", "bias"))
        gain = weights[f"encoder.layer.{index}.{scale}.lambda1"] if scale else 1
        return weight * gain, bias * gain

    pairs = {name: pair(f"attention.attention.{name}") for name in ("query", "key", "value")}
    pairs |= {"norm1": pair("norm1"), "norm2": pair("norm2"), "fc1": pair("mlp.fc1")}
    weight, bias = pair("attention.output.dense", "layer_scale1")
    pairs |= {"out": (weight, bias + pairs["value"][1] @ weight), "fc2": pair("mlp.fc2", "layer_scale2")}
    constants = {f"{name}_weight": weight for name, (weight, _) in pairs.items()}
    return constants | {f"{name}_bias": bias for name, (_, bias) in pairs.items() if name not in ("key", "value")}
