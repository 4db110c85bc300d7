"""A frozen copy of an actor and its critics, which learned from states."""

import numpy as np

from tfrl.nets.inputs import CLIP
from tfrl.nets.torsos import dense, mlp
from tfrl.ops.moments import Moments
from tfrl.policies.control import SquashedGaussianPolicy, make_critics
from tfrl.runtime.backend import keras, tf

HIDDEN_SIZES, ACTIVATION = (128, 128), "relu"


class TeacherNetwork(keras.Layer):
    """From states to actions between −1 and 1. It is saved with its student, so that a checkpoint is whole."""

    def __init__(self, state_size: int, action_size: int) -> None:
        super().__init__()
        states = keras.Input((state_size,))
        self._means = keras.Model(states, dense(action_size)(mlp(states, HIDDEN_SIZES, ACTIVATION)))
        count = SquashedGaussianPolicy.critic_count
        self._critics = make_critics(count, (state_size, action_size), HIDDEN_SIZES, ACTIVATION)
        self._temperature = self.add_weight(shape=(1,), initializer="ones")
        self._centre, self._scale = (self.add_weight(shape=(state_size,), initializer="zeros") for _ in range(2))
        self.trainable, self.built = False, True

    @property
    def has_learned(self) -> bool:
        return bool(self._scale.numpy().any())

    def take(self, states: Moments, means: list[np.ndarray], critics: list[np.ndarray], temperature: float) -> None:
        self._centre.assign(states.mean.astype(np.float32))
        self._scale.assign((1 / states.std).astype(np.float32))
        self._means.set_weights(means)
        self._critics.set_weights(critics)
        self._temperature.assign([temperature])

    def standardized(self, states: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value((states - self._centre) * self._scale, -CLIP, CLIP)

    def call(self, states: tf.Tensor) -> tf.Tensor:
        return tf.tanh(self._means(self.standardized(states)))

    def q_value(self, states: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """The lesser of the critics' values, [B], over SAC's temperature, which takes out the rewards' scale."""
        values = self._critics([self.standardized(states), tf.clip_by_value(actions, -1, 1)])
        return tf.reduce_min(values, axis=1) / self._temperature
