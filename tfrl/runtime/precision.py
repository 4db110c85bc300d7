"""Whether image encoders multiply in bfloat16."""

import functools
import logging
import timeit

import numpy as np

from tfrl.runtime.backend import tf
from tfrl.runtime.graphs import Compiled

_WORTHWHILE = 0.85  # of float32's time


@functools.cache
def choose_precision(wanted: str) -> str:
    """float32 or bfloat16, for the `precision` setting on this machine."""
    if wanted == "float32":
        return wanted
    if not has_bfloat16():
        if wanted == "bfloat16":
            logging.getLogger("tfrl").warning("this processor has no bfloat16 instructions, so float32 is used")
        return "float32"
    is_chosen = wanted == "bfloat16" or _seconds("bfloat16") < _WORTHWHILE * _seconds("float32")
    return "bfloat16" if is_chosen else "float32"


def has_bfloat16() -> bool:
    from numba.core.codegen import get_host_cpu_features

    return bool({"+avx512bf16", "+amx-bf16", "+bf16"} & set(get_host_cpu_features().split(",")))


def _seconds(precision: str) -> float:
    """The time of a stem's two large products, forwards and backwards, on 64 small images."""

    def products(patches: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        inputs = tf.cast(patches, precision)
        hidden = tf.nn.leaky_relu(tf.matmul(inputs, tf.cast(kernel, precision)))
        return tf.cast(tf.matmul(inputs, hidden, transpose_a=True), tf.float32)

    run = functools.partial(Compiled(products), np.ones((64 * 144, 96), np.uint8), np.ones((96, 16), np.float32))
    return min(timeit.repeat(run, number=1, repeat=20))
