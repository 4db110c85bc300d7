"""Normalising a layer's outputs, so that a critic stays trainable while its targets move."""

from collections.abc import Callable

from tfrl.runtime.backend import keras, tf

_EPSILON = 1e-3


class RootMeanSquareNorm(keras.Layer):
    """Divides each row of [B, F] by its root mean square (Zhang and Sennrich 2019), and learns nothing.

    Its gradient is written out, which takes a fraction of the operations of Keras's own layer.
    """

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        return shape

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return _normalized(inputs)


@tf.custom_gradient
def _normalized(inputs: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    scale = tf.math.rsqrt(tf.reduce_mean(inputs * inputs, axis=1, keepdims=True) + _EPSILON)
    outputs = inputs * scale
    return outputs, lambda slopes: scale * (slopes - outputs * tf.reduce_mean(slopes * outputs, axis=1, keepdims=True))
