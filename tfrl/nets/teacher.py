"""A frozen copy of a policy that acts from states."""

import numpy as np

from tfrl.nets.inputs import CLIP
from tfrl.nets.torsos import dense
from tfrl.ops.moments import Moments
from tfrl.runtime.backend import keras, tf

HIDDEN_SIZES, ACTIVATION = (128, 128), "relu"
_LARGEST_MEAN = 1.25  # actions are clipped to ±1, so how far beyond a mean lies is not worth learning


class TeacherNetwork(keras.Layer):
    """From states to the mean and sd of actions. It is saved with its student, so that a checkpoint is whole."""

    def __init__(self, state_size: int, action_size: int) -> None:
        super().__init__()
        layers = [*(dense(size, ACTIVATION) for size in HIDDEN_SIZES), dense(action_size)]
        self._means = keras.Sequential([keras.Input((state_size,)), *layers])
        self._std = self.add_weight(shape=(action_size,), initializer="ones")
        self._centre, self._scale = (self.add_weight(shape=(state_size,), initializer="zeros") for _ in range(2))
        self.trainable, self.built = False, True

    @property
    def has_learned(self) -> bool:
        return bool(self._scale.numpy().any())

    def take(self, states: Moments, weights: list[np.ndarray], std: np.ndarray) -> None:
        self._centre.assign(states.mean.astype(np.float32))
        self._scale.assign((1 / states.std).astype(np.float32))
        self._means.set_weights(weights)
        self._std.assign(std)

    def standardized(self, states: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value((states - self._centre) * self._scale, -CLIP, CLIP)

    def call(self, states: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        means = tf.clip_by_value(self._means(self.standardized(states)), -_LARGEST_MEAN, _LARGEST_MEAN)
        return means, tf.convert_to_tensor(self._std)
