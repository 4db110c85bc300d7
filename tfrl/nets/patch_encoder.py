"""An image encoder made of matrix products alone, which a CPU runs much faster than convolutions of few channels."""

import math
from collections.abc import Callable, Sequence

from tfrl.runtime.backend import keras, tf

Fold = Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]
"""From a kernel for standardised patches to one for raw patches, and what to take from each patch's result."""


class PatchEncoder(keras.Layer):
    """Embeds each 4×4 patch, merges 2×2 neighbours twice, and ends with a linear layer.

    These are convolutions whose strides equal their sizes. Standardising is linear, so `fold` applies it to the first
    kernel instead of to every pixel. The weights are float32 whatever the `precision` of the products.
    """

    def __init__(self, channels: Sequence[int], feature_size: int, fold: Fold | None, precision: str) -> None:
        super().__init__()
        self._widths, self._fold, self._precision = [*channels, feature_size], fold, precision

    def build(self, shape: tuple[int, ...]) -> None:
        _, patches, depth = shape
        first, second, third, _ = self._widths
        depths = [depth, 4 * first, 4 * second, patches // 16 * third]
        gains = [math.sqrt(2)] * 3 + [1.0]
        self._kernels = [
            self.add_weight(shape=(inputs, outputs), initializer=keras.initializers.Orthogonal(gain))
            for inputs, outputs, gain in zip(depths, self._widths, gains, strict=True)
        ]
        self._biases = [self.add_weight(shape=(width,), initializer="zeros") for width in self._widths]

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape[0], self._widths[-1]

    def call(self, patches: tf.Tensor) -> tf.Tensor:
        stem = tf.convert_to_tensor(self._kernels[0])
        stem, offsets = self._fold(stem) if self._fold else (stem, tf.zeros((patches.shape[1], 1)))
        hidden = self._product(tf.cast(patches, self._precision), stem)
        hidden = self._biased(hidden, tf.reshape(self._biases[0] - offsets, [-1]))
        for kernel, bias in zip(self._kernels[1:], self._biases[1:], strict=True):
            hidden = self._biased(self._product(tf.nn.leaky_relu(hidden), kernel), bias)
        return tf.cast(hidden, tf.float32)

    def _product(self, inputs: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
        return tf.matmul(tf.reshape(inputs, [-1, kernel.shape[0]]), tf.cast(kernel, self._precision))

    def _biased(self, inputs: tf.Tensor, bias: tf.Tensor) -> tf.Tensor:
        return tf.nn.bias_add(tf.reshape(inputs, [-1, bias.shape[0]]), tf.cast(bias, self._precision))
