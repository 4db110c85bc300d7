"""An LSTM whose whole state is one array."""

from collections.abc import Sequence

from tfrl.runtime.backend import keras, tf


def make_lstm(size: int, input_shape: tuple[int, ...]) -> keras.layers.LSTMCell:
    cell = keras.layers.LSTMCell(size)
    cell.build(input_shape)
    return cell


def remember(cell: keras.layers.LSTMCell, features: tf.Tensor, carry: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """One step: the output, [B, H], and the next carry, [B, 2H]."""
    output, state = cell(features, tf.split(carry, 2, axis=-1))
    return output, tf.concat(state, axis=-1)


def unroll(
    cell: keras.layers.LSTMCell, features: tf.Tensor, carry: tf.Tensor, starts: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The outputs for [B, L, F] features, and the last carry. Where `starts`, [B, L], is true, the carry restarts."""
    outputs = []
    for seen, goes_on in zip(
        tf.unstack(features, axis=1), tf.unstack(1 - tf.cast(starts, tf.float32), axis=1), strict=True
    ):
        output, carry = remember(cell, seen, carry * goes_on[:, None])
        outputs.append(output)
    return tf.stack(outputs, axis=1), carry


def merge_steps(arrays: Sequence[tf.Tensor]) -> list[tf.Tensor]:
    """Each [B, L, ...] as [B·L, ...]. Scalars pass."""
    return [tf.reshape(array, [-1, *array.shape[2:]]) if len(array.shape) else array for array in arrays]


def split_steps(array: tf.Tensor, length: int) -> tf.Tensor:
    """[B·L, ...] as [B, L, ...]."""
    return tf.reshape(array, [-1, length, *array.shape[1:]])
