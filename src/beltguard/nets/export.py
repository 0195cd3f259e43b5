"""From a Keras network to an ONNX graph that is checked against it."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx

from beltguard.core.runtime import check_export
from beltguard.nets.backend import keras, quiet, tf


def to_onnx(network: keras.Model, example: Sequence[np.ndarray]) -> bytes:
    """Export a functional network whose outputs are a tensor or a list. `example` has a real batch for each input."""
    specs = [tf.TensorSpec(given.shape, given.dtype, name=given.name) for given in network.inputs]

    @tf.function(input_signature=specs, autograph=False)
    def forward(*inputs: tf.Tensor) -> list[tf.Tensor]:
        return keras.tree.flatten(network(list(inputs) if len(inputs) > 1 else inputs[0], training=False))

    with quiet():
        import tf2onnx

        model = tf2onnx.convert.from_function(forward, specs, opset=18)[0]
    _scale_in_planes(model.graph)
    graph = model.SerializeToString()
    check_export(graph, example, [output.numpy() for output in forward(*example)])
    return graph


def _scale_in_planes(graph: onnx.GraphProto) -> None:
    """Where a graph starts Cast, Mul, Add, Transpose, as a backbone does, move the Transpose to the front.

    ONNX Runtime scales interleaved RGB three values at a time, which takes over a quarter of MobileNetV4's time.
    """
    constants = {one.name: one for one in graph.initializer}
    names = [graph.input[0].name]
    chain = []
    for kind in ("Cast", "Mul", "Add", "Transpose"):
        users = [node for node in graph.node if names[-1] in node.input]
        if [node.op_type for node in users] != [kind]:
            return
        chain.append(users[0])
        names.append(users[0].output[0])
    cast, scale, shift, transpose = chain
    factors = [constants.get(node.input[1]) for node in (scale, shift)]
    if transpose.attribute[0].ints != [0, 3, 1, 2] or any(one is None or one.dims != [3] for one in factors):
        return
    for one in filter(None, factors):
        one.dims.extend([1, 1])
    moved = onnx.helper.make_node("Transpose", names[:1], names[3:4], perm=[0, 3, 1, 2])
    cast.input[0], shift.output[0] = names[3:]
    graph.node.remove(transpose)
    graph.node.insert(0, moved)


def keras_bytes(network: keras.Model) -> bytes:
    """The network as a `.keras` file, for users to take out. We never load one, since that can run code."""
    with tempfile.TemporaryDirectory() as folder, quiet():
        path = Path(folder, "network.keras")
        network.save(path)
        return path.read_bytes()


def weight_arrays(network: keras.Model, prefix: str = "weights") -> dict[str, np.ndarray]:
    """The weights as plain arrays for the model file, from which training can continue."""
    return {f"{prefix}/{at}": weight for at, weight in enumerate(network.get_weights())}


def stored_weights(arrays: dict[str, np.ndarray], prefix: str = "weights") -> list[np.ndarray]:
    """The reverse of `weight_arrays`, ready for `set_weights`."""
    return [arrays[f"{prefix}/{at}"] for at in range(sum(name.startswith(f"{prefix}/") for name in arrays))]
