"""A frozen copy of a policy that acts from states."""

import numpy as np

from tfrl.nets.inputs import CLIP
from tfrl.nets.torsos import dense
from tfrl.ops.moments import Moments
from tfrl.runtime.backend import keras, tf

HIDDEN_SIZES, ACTIVATION = (128, 128), "relu"


class TeacherNetwork(keras.Layer):
    """From states to actions between −1 and 1. It is saved with its student, so that a checkpoint is whole."""

    def __init__(self, state_size: int, action_size: int) -> None:
        super().__init__()
        layers = [*(dense(size, ACTIVATION) for size in HIDDEN_SIZES), dense(action_size)]
        self._means = keras.Sequential([keras.Input((state_size,)), *layers])
        self._centre, self._scale = (self.add_weight(shape=(state_size,), initializer="zeros") for _ in range(2))
        self.trainable, self.built = False, True

    @property
    def has_learned(self) -> bool:
        return bool(self._scale.numpy().any())

    def take(self, states: Moments, weights: list[np.ndarray]) -> None:
        self._centre.assign(states.mean.astype(np.float32))
        self._scale.assign((1 / states.std).astype(np.float32))
        self._means.set_weights(weights)

    def standardized(self, states: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value((states - self._centre) * self._scale, -CLIP, CLIP)

    def call(self, states: tf.Tensor) -> tf.Tensor:
        return tf.tanh(self._means(self.standardized(states)))
