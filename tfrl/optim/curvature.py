"""The Fisher matrix as K-FAC approximates it (Martens and Grosse 2015; Grosse and Martens 2016).

A dense or convolutional layer's block is A ⊗ G. A is the second moment of the layer's inputs, with a 1 for its bias. G
is that of the gradient of a *sampled* output's log-likelihood at the layer's pre-activations. In a convolution each
patch is an input; A is the mean over the locations, and G the sum. Any other weight gets a diagonal block.
"""

import contextlib
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from tfrl.core.data import State
from tfrl.core.errors import RunError
from tfrl.optim.flat import FlatVariables
from tfrl.runtime.backend import keras, tf
from tfrl.runtime.graphs import Compiled
from tfrl.world import World

SIGNS = 16  # random signs for each sample, which give the diagonal without a gradient for each sample

Taps = list[list[tuple[tf.Tensor, tf.Tensor]]]
"""For each layer, the inputs and pre-activations of each of its calls."""


class Curvature:
    """`log_likelihood` gives one number for each sample, at an output that it draws from the model itself.

    The ranks share out the layers. Each block's eigenvectors and solutions come from one rank alone, so they are the
    same bits everywhere.
    """

    def __init__(
        self,
        parameters: FlatVariables,
        layers: Sequence[keras.Layer],
        log_likelihood: Callable[..., tf.Tensor],
        world: World,
        *,
        xla: bool = False,
    ) -> None:
        self._log_likelihood, self._world, self._size = log_likelihood, world, parameters.size
        places = dict(zip(map(id, parameters.variables), parameters.places(), strict=True))
        self._layers = [layer for layer in layers if _is_factored(layer, places)]
        self._blocks = [  # the places of a layer's weights in the flat vector, [inputs and bias, outputs]
            np.concatenate([places.pop(id(each.value)).reshape(-1, each.shape[-1]) for each in layer.weights])
            for layer in self._layers
        ]
        self._others = [variable for variable in parameters.variables if id(variable) in places]
        self._other_places = np.concatenate([np.zeros(0, int), *(each.ravel() for each in places.values())])
        self._sums = Compiled(self._local_sums, xla=xla)

        self.measurements = 0
        sizes = [size for block in self._blocks for size in block.shape]
        self.factors = [np.zeros((size, size), np.float32) for size in sizes]  # A, G, A, G, ...
        self.diagonal = np.zeros(len(self._other_places), np.float32)
        self._eigen = [[np.zeros(size, np.float32), np.eye(size, dtype=np.float32)] for size in sizes]

    def measure(self, inputs: tuple[Any, ...], signs: np.ndarray, decay: float) -> None:
        """Adds all ranks' samples to the running means. `signs` are [B, SIGNS] random values of ±1."""
        sums = self._world.sum(self._sums.summed(*inputs, signs))
        if not np.isfinite(sums).all():
            raise RunError("non-finite K-FAC factors; try a smaller step size, or norm_obs")
        self.measurements += 1
        rate, count = max(1 - decay, 1 / self.measurements), sums[-1]
        *factors, signed = np.split(sums[:-1], np.cumsum([factor.size for factor in self.factors], dtype=int))
        for mean, total in zip(self.factors, factors, strict=True):
            mean += rate * (total.reshape(mean.shape) / count - mean)
        self.diagonal += rate * (np.square(signed.reshape(SIGNS, -1)).mean(0) / count - self.diagonal)

    def decompose(self) -> None:
        """Makes `solve` use the factors as they are now."""
        world, mine = self._world, {}
        for place, factor in enumerate(self.factors):
            if place // 2 % world.size == world.rank:
                values, vectors = np.linalg.eigh(factor)
                mine[place] = [np.maximum(values, 0), np.ascontiguousarray(vectors)]
        found = {place: eigen for each in world.gather(mine) for place, eigen in each.items()}
        self._eigen = [found[place] for place in range(len(self.factors))]

    def solve(self, gradient: np.ndarray, damping: float) -> np.ndarray:
        """(F + damping·I)⁻¹·gradient. In the factors' eigenbases a block is diagonal, so the damping is exact."""
        world, solution = self._world, np.zeros(self._size, np.float32)
        for layer in range(world.rank, len(self._blocks), world.size):
            (in_values, in_vectors), (out_values, out_vectors) = self._eigen[2 * layer : 2 * layer + 2]
            turned = in_vectors.T @ gradient[self._blocks[layer]] @ out_vectors
            turned /= np.outer(in_values, out_values) + damping
            solution[self._blocks[layer]] = in_vectors @ turned @ out_vectors.T
        if world.rank == 0:
            solution[self._other_places] = gradient[self._other_places] / (self.diagonal + damping)
        return world.sum(solution)

    def _local_sums(self, *arguments: Any) -> tf.Tensor:
        *inputs, signs = arguments
        with tf.GradientTape(persistent=True) as tape, _tapped(self._layers) as taps:
            log_likelihood = self._log_likelihood(*inputs)
        zero, parts = tf.UnconnectedGradients.ZERO, []
        outputs = [[output for _, output in calls] for calls in taps]
        for layer, calls, slopes in zip(self._layers, taps, tape.gradient(log_likelihood, outputs), strict=True):
            patches = tf.concat([_by_location(_patches(layer, seen)) for seen, _ in calls], axis=1)
            if layer.use_bias:
                patches = tf.pad(patches, [[0, 0], [0, 0], [0, 1]], constant_values=1)
            gradients = tf.concat([_by_location(slope) for slope in slopes], axis=1)
            parts += [_second_moment(patches) / patches.shape[1], _second_moment(gradients)]
        for sign in tf.unstack(signs, axis=1) if self._others else ():  # E[(Σ ±gᵢ)²] = Σ gᵢ²
            parts += tape.gradient(log_likelihood, self._others, output_gradients=sign, unconnected_gradients=zero)
        parts.append(tf.reduce_sum(tf.ones_like(log_likelihood)))
        return tf.concat([tf.reshape(tf.convert_to_tensor(part), [-1]) for part in parts], axis=0)

    def state(self) -> State:
        return {
            "measurements": self.measurements,
            "factors": [factor.copy() for factor in self.factors],
            "diagonal": self.diagonal.copy(),
            "eigen": self._eigen,
        }

    def load_state(self, state: State) -> None:
        self.measurements, self._eigen = state["measurements"], state["eigen"]
        self.factors, self.diagonal = [factor.copy() for factor in state["factors"]], state["diagonal"].copy()


def _is_factored(layer: keras.Layer, trained: dict[int, np.ndarray]) -> bool:
    is_plain = type(layer) is keras.layers.Dense or (
        type(layer) is keras.layers.Conv2D and layer.groups == 1 and layer.data_format == "channels_last"
    )
    return is_plain and layer.built and all(id(weight.value) in trained for weight in layer.weights)


@contextlib.contextmanager
def _tapped(layers: Sequence[keras.Layer]) -> Iterator[Taps]:
    """Within the block, the layers record their calls. Keras applies an activation inside the layer, out of reach."""
    taps: Taps = [[] for _ in layers]
    originals = [dict(vars(layer)) for layer in layers]

    def recorder(layer: keras.Layer, calls: list[tuple[tf.Tensor, tf.Tensor]]) -> Callable[..., tf.Tensor]:
        activation = layer.activation

        def call(inputs: tf.Tensor, **_: Any) -> tf.Tensor:
            calls.append((inputs, type(layer).call(layer, inputs)))
            return activation(calls[-1][1])

        return call

    for layer, calls in zip(layers, taps, strict=True):
        vars(layer).update(call=recorder(layer, calls), activation=None)
    try:
        yield taps
    finally:
        for layer, original in zip(layers, originals, strict=True):
            del vars(layer)["call"]
            vars(layer).update({name: original[name] for name in ("call", "activation") if name in original})


def _patches(layer: keras.Layer, inputs: tf.Tensor) -> tf.Tensor:
    if isinstance(layer, keras.layers.Dense):
        return inputs
    size, stride, rate = ([1, *each, 1] for each in (layer.kernel_size, layer.strides, layer.dilation_rate))
    return tf.image.extract_patches(inputs, size, stride, rate, layer.padding.upper())


def _by_location(values: tf.Tensor) -> tf.Tensor:
    """[B, locations, D]."""
    return tf.reshape(values, [-1, math.prod(values.shape[1:-1]), values.shape[-1]])


def _second_moment(values: tf.Tensor) -> tf.Tensor:
    rows = tf.reshape(values, [-1, values.shape[-1]])
    return tf.matmul(rows, rows, transpose_a=True)
