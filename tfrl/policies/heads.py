"""Action heads: from features to a distribution over actions.

Sampling is a function of noise that the caller draws, so each environment can own its random stream.
"""

import math

import numpy as np
from gymnasium import spaces

from tfrl.core.spaces import category_sizes
from tfrl.nets.torsos import dense
from tfrl.runtime.backend import keras, tf, tfd

SMALL_GAIN = 0.01  # so that the first policy ignores the observation


class Head(keras.Layer):
    """Calling a head gives the distribution's parameters as one [B, P] tensor."""

    noise_period = 1  # steps for which one draw of noise is kept; -1 is a whole rollout

    def distribution(self, parameters: tf.Tensor) -> tfd.Distribution:
        raise NotImplementedError

    def noise(self, generator: np.random.Generator, count: int) -> np.ndarray:
        """What `sample` needs for `count` actions."""
        raise NotImplementedError

    def sample(self, features: tf.Tensor, parameters: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def mode(self, parameters: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def to_env(self, actions: tf.Tensor) -> tf.Tensor:
        """Sampled actions, [B, A], as members of the action space."""
        raise NotImplementedError

    def from_env(self, actions: np.ndarray) -> np.ndarray:
        """The inverse of `to_env`, for scoring actions that came from elsewhere."""
        raise NotImplementedError

    def summary(self, parameters: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """The distribution as a person would ask for it: probabilities, or a mean and an sd."""
        raise NotImplementedError

    def log_prob(self, parameters: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        return self.distribution(parameters).log_prob(actions)

    def entropy(self, parameters: tf.Tensor) -> tf.Tensor:
        return self.distribution(parameters).entropy()

    def kl(self, first: tf.Tensor, second: tf.Tensor) -> tf.Tensor:
        return tfd.kl_divergence(self.distribution(first), self.distribution(second))


class CategoricalHead(Head):
    """Independent categorical choices: one for a Discrete space, several for a MultiDiscrete one."""

    def __init__(self, space: spaces.Discrete | spaces.MultiDiscrete) -> None:
        super().__init__()
        self._space, self._shape = space, np.shape(space.start)
        self._sizes = tuple(category_sizes(space))
        self._logits = dense(sum(self._sizes), gain=SMALL_GAIN)

    def build(self, shape: tuple[int, ...]) -> None:
        self._logits.build(shape)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return self._logits(features)

    def distribution(self, parameters: tf.Tensor) -> tfd.Distribution:
        return tfd.Independent(tfd.Categorical(logits=self._table(parameters)), 1)

    def noise(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return generator.gumbel(size=(count, sum(self._sizes))).astype(np.float32)

    def sample(self, features: tf.Tensor, parameters: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return self.mode(parameters + noise)  # the Gumbel-max trick

    def mode(self, parameters: tf.Tensor) -> tf.Tensor:
        return tf.argmax(self._table(parameters), axis=-1, output_type=tf.int32)

    def to_env(self, actions: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.reshape(actions, [-1, *self._shape]), self._space.dtype) + self._space.start

    def from_env(self, actions: np.ndarray) -> np.ndarray:
        return (actions - self._space.start).reshape(-1, len(self._sizes)).astype(np.int32)

    def summary(self, parameters: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return tuple(tf.nn.softmax(logits) for logits in tf.split(parameters, list(self._sizes), axis=-1))

    def _table(self, parameters: tf.Tensor) -> tf.Tensor:
        """Logits as [B, choices, most options]. Options that a choice lacks get a probability of zero."""
        widest = max(self._sizes)
        rows = [
            tf.pad(logits, [[0, 0], [0, widest - size]], constant_values=-1e9)
            for logits, size in zip(tf.split(parameters, list(self._sizes), axis=-1), self._sizes, strict=True)
        ]
        return tf.stack(rows, axis=1)


class BernoulliHead(Head):
    """Independent switches, for a MultiBinary space."""

    def __init__(self, space: spaces.MultiBinary) -> None:
        super().__init__()
        self._space = space
        self._size = math.prod(space.shape)
        self._logits = dense(self._size, gain=SMALL_GAIN)

    def build(self, shape: tuple[int, ...]) -> None:
        self._logits.build(shape)

    def call(self, features: tf.Tensor) -> tf.Tensor:
        return self._logits(features)

    def distribution(self, parameters: tf.Tensor) -> tfd.Distribution:
        return tfd.Independent(tfd.Bernoulli(logits=parameters, dtype=tf.float32), 1)

    def noise(self, generator: np.random.Generator, count: int) -> np.ndarray:
        return generator.logistic(size=(count, self._size)).astype(np.float32)

    def sample(self, features: tf.Tensor, parameters: tf.Tensor, noise: tf.Tensor) -> tf.Tensor:
        return self.mode(parameters + noise)

    def mode(self, parameters: tf.Tensor) -> tf.Tensor:
        return tf.cast(parameters > 0, tf.float32)

    def to_env(self, actions: tf.Tensor) -> tf.Tensor:
        return tf.cast(tf.reshape(actions, [-1, *self._space.shape]), self._space.dtype)

    def from_env(self, actions: np.ndarray) -> np.ndarray:
        return actions.reshape(-1, self._size).astype(np.float32)

    def summary(self, parameters: tf.Tensor) -> tuple[tf.Tensor, ...]:
        return (tf.sigmoid(parameters),)
