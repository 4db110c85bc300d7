"""TensorFlow, Keras and TensorFlow Probability, imported quietly and with the fast CPU kernels on.

Both need settings in place before the first import, so every other module takes these libraries from here.
"""

import contextlib
import logging
import os
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from typing import Any

os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # halves the cost of convolutions, but is off by default on AMD
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("KERAS_BACKEND", "tensorflow")


@contextlib.contextmanager
def _banners_hidden() -> Iterator[None]:
    """Holds back what C++ code writes to standard error, and shows it only if the block fails."""
    sys.stderr.flush()
    original = os.dup(2)
    with tempfile.TemporaryFile() as held, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        os.dup2(held.fileno(), 2)
        try:
            yield
        except BaseException:
            held.seek(0)
            os.write(original, held.read())
            raise
        finally:
            os.dup2(original, 2)
            os.close(original)


with _banners_hidden():
    import keras
    import tensorflow as tf
    from tensorflow_probability.python import distributions as tfd

tf.get_logger().setLevel(logging.ERROR)

__all__ = ["Compiled", "claim_devices", "eagerly", "keras", "tf", "tfd"]


def claim_devices(threads: int, local_rank: int) -> str:
    """Takes this rank's share of the machine, and describes it.

    TensorFlow fixes its threads and devices at its first operation; after that, the earlier choice stands.
    """
    gpus = tf.config.list_physical_devices("GPU")
    with contextlib.suppress(RuntimeError):
        tf.config.threading.set_intra_op_parallelism_threads(threads)
        tf.config.threading.set_inter_op_parallelism_threads(1)
        if gpus:
            gpu = gpus[local_rank % len(gpus)]
            tf.config.set_visible_devices(gpu, "GPU")
            tf.config.experimental.set_memory_growth(gpu, True)  # several ranks may share it
            tf.config.experimental.enable_op_determinism()
    threads = tf.config.threading.get_intra_op_parallelism_threads()
    names = [gpu.name.removeprefix("/physical_device:") for gpu in tf.config.get_visible_devices("GPU")]
    return ", ".join([f"{threads or 'all'} thread{'s' * (threads != 1)}", *(names or ["no GPU"])])


@contextlib.contextmanager
def eagerly(enabled: bool) -> Iterator[None]:
    """Runs `Compiled` functions as plain Python within the block, so that a debugger can stop inside them."""
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(enabled or before)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)


class Compiled:
    """A function of tensors, run as a graph, that takes and returns NumPy arrays (or tuples of them).

    By default each input shape gets its own graph, which runs fastest; `any_batch` makes one graph for every batch
    size. Unlike `tf.function`'s own relaxing of shapes, neither depends on earlier calls, so a resumed run computes the
    same bits. `xla` fuses the graph, which speeds up small dense networks and slows convolutions on a CPU.

    An empty batch, which is a rank's share of a very small minibatch, gives zeros without running: oneDNN would fail.
    """

    def __init__(self, function: Callable[..., Any], *, any_batch: bool = False, xla: bool = False) -> None:
        self._function = function
        self._any_batch = any_batch
        self._xla = xla
        self._graphs: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        tensors = [tf.constant(leaf) for leaf in tf.nest.flatten(arguments)]
        if tensors[0].shape[:1] == [0]:
            outputs = self._graph(arguments, tensors).structured_outputs
            results = tf.nest.map_structure(lambda out: tf.zeros([size or 0 for size in out.shape], out.dtype), outputs)
        elif tf.config.functions_run_eagerly():
            results = self._function(*tf.nest.pack_sequence_as(arguments, tensors))
        else:
            results = self._graph(arguments, tensors)(*tensors)
        if isinstance(results, tuple):
            return tuple(result.numpy() for result in results)
        return None if results is None else results.numpy()

    def _graph(self, arguments: tuple[Any, ...], tensors: list[tf.Tensor]) -> Any:
        signature = tuple((self._shape(tensor), tensor.dtype) for tensor in tensors)
        if signature not in self._graphs:
            layout = tf.nest.map_structure(lambda _: 0, arguments)  # so that the graph keeps no batch alive
            function = tf.function(
                lambda *leaves: self._function(*tf.nest.pack_sequence_as(layout, leaves)),
                autograph=False,
                jit_compile=self._xla,
            )
            self._graphs[signature] = function.get_concrete_function(*(tf.TensorSpec(*spec) for spec in signature))
        return self._graphs[signature]

    def _shape(self, tensor: tf.Tensor) -> tuple[int | None, ...]:
        shape = tuple(tensor.shape)
        return (None, *shape[1:]) if self._any_batch and shape else shape
