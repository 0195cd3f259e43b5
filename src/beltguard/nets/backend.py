"""Keras and TensorFlow, imported without their log noise. Import them from here and nowhere else."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

__all__ = ["keras", "layers", "ops", "quiet", "seed_everything", "tf"]


@contextmanager
def quiet() -> Iterator[None]:
    """Discard standard error at the descriptor, where TensorFlow's C++ writes before it reads its log level."""
    sys.stderr.flush()
    saved, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        sys.stderr.flush()
        os.dup2(saved, 2)
        os.close(saved)
        os.close(null)


os.environ["KERAS_BACKEND"] = "tensorflow"
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # ONNX Runtime shares the GPU
with quiet():
    import keras
    import tensorflow as tf
    from keras import layers, ops

    tf.constant(0.0) + 1  # the first operation probes the devices, and reports on them

tf.config.experimental.enable_tensor_float_32_execution(False)  # an export would not match such rounded sums

for _name in ("tensorflow", "tf2onnx", "absl"):
    logging.getLogger(_name).setLevel(logging.ERROR)


def seed_everything(seed: int) -> None:
    """Call this before building a network, so that the same seed and epochs give the same weights on a CPU."""
    keras.backend.clear_session(free_memory=False)
    keras.utils.set_random_seed(seed)
    if not tf.config.get_visible_devices("GPU"):  # there, an operation with no repeatable form would raise
        tf.config.experimental.enable_op_determinism()
