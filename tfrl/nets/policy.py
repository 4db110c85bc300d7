"""The actor-critic."""

from collections.abc import Callable, Sequence

import numpy as np
from gymnasium import spaces

from tfrl.backend import keras, tf
from tfrl.config.policy import PolicySettings
from tfrl.data import Segment, State
from tfrl.graphs import Compiled
from tfrl.nets.gaussians import GaussianHead, StateDependentHead
from tfrl.nets.heads import BernoulliHead, CategoricalHead, Head
from tfrl.nets.observations import Arrays, Reader
from tfrl.nets.torsos import Transform, convolve, dense, mlp, observation_network
from tfrl.nets.weights import Networks

Read = Callable[[np.ndarray], Arrays]
"""Gives the reader's arrays for some steps of a segment."""

_CHUNK = 256  # observations held as whole stacks at a time


def make_head(space: spaces.Space, settings: PolicySettings) -> Head:
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return CategoricalHead(space)
    if isinstance(space, spaces.MultiBinary):
        return BernoulliHead(space)
    assert isinstance(space, spaces.Box)
    return StateDependentHead(space, settings) if settings.use_sde else GaussianHead(space, settings)


class ActorCritic:
    """A torso and an action head; and a value for each reward stream, on the same torso or on one of its own.

    A user's `custom_torso` replaces the convolutions, or comes before the dense layers if there are no images.
    """

    def __init__(
        self,
        reader: Reader,
        action_space: spaces.Space,
        settings: PolicySettings,
        value_count: int = 1,
        custom_torso: Transform | None = None,
    ) -> None:
        self.reader = reader
        self.prefers_xla = not reader.has_images and custom_torso is None
        self._settings = settings
        self._custom_torso = custom_torso

        self._torso = self._make_torso(settings.hidden_sizes)
        self.head = make_head(action_space, settings)
        self.head.build(self._torso.output_shape)
        self.actor = Networks(torso=self._torso, head=self.head)

        self._value = dense(value_count, gain=1.0)
        if settings.shares_torso:
            self._value_torso = self._torso
            self.critic = Networks(value=self._value)
        else:
            sizes = settings.hidden_sizes if settings.value_hidden_sizes is None else settings.value_hidden_sizes
            self._value_torso = self._make_torso(sizes)
            self.critic = Networks(torso=self._value_torso, value=self._value)
        self._value.build(self._value_torso.output_shape)

        self._sample = Compiled(lambda observations, noise: self.explore(observations, noise)[1], any_batch=True)
        self._greedy = Compiled(self.greedy_actions, any_batch=True)

    def _make_torso(self, hidden_sizes: Sequence[int]) -> keras.Model:
        settings, custom = self._settings, self._custom_torso

        def encode_image(images: tf.Tensor) -> tf.Tensor:
            features = custom(images) if custom else convolve(images, settings.conv_channels, settings.feature_size)
            return keras.layers.LayerNormalization()(features) if settings.layernorm else features

        def finish(features: tf.Tensor) -> tf.Tensor:
            if custom and not self.reader.has_images:
                features = custom(features)
            return mlp(features, hidden_sizes, settings.activation)

        return observation_network(self.reader.inputs, encode_image, finish)

    # Functions of tensors, for losses. `observations` are the reader's arrays.

    def parameters(self, observations: Sequence[tf.Tensor]) -> tf.Tensor:
        """The action distribution's parameters, [B, P]."""
        return self.head(self._torso(self.reader(observations)))

    def values(self, observations: Sequence[tf.Tensor]) -> tf.Tensor:
        """[B, S]."""
        return self._value(self._value_torso(self.reader(observations)))

    def parameters_and_values(self, observations: Sequence[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        features, values = self._features_and_values(observations)
        return self.head(features), values

    def greedy_actions(self, observations: Sequence[tf.Tensor]) -> tf.Tensor:
        return self.head.to_env(self.head.mode(self.parameters(observations)))

    def _features_and_values(self, observations: Sequence[tf.Tensor]) -> tuple[tf.Tensor, tf.Tensor]:
        inputs = self.reader(observations)
        features = self._torso(inputs)
        return features, self._value(features if self._settings.shares_torso else self._value_torso(inputs))

    def explore(self, observations: Sequence[tf.Tensor], noise: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Sampled actions, the same as the environment takes them, their log-probabilities, and values."""
        features, values = self._features_and_values(observations)
        parameters = self.head(features)
        actions = self.head.sample(features, parameters, noise)
        return actions, self.head.to_env(actions), self.head.log_prob(parameters, actions), values

    # Functions of raw NumPy observations, for acting.

    def act(self, observations: np.ndarray, noise: np.ndarray | None = None) -> np.ndarray:
        """Actions as the environment takes them: sampled with this noise, or without it the most likely."""
        arrays = self.reader.arrays(observations)
        return self._greedy(arrays) if noise is None else self._sample(arrays, noise)

    def read(self, segment: Segment) -> Read:
        """Images are fetched for each minibatch. Anything else is small, and is prepared once for all epochs."""
        if self.reader.has_images:
            return lambda rows: self.reader.arrays(segment.observations[rows])
        chunks = np.split(np.arange(segment.size), range(_CHUNK, segment.size, _CHUNK))
        parts = zip(*(self.reader.arrays(segment.observations[rows]) for rows in chunks), strict=True)
        arrays = [np.concatenate(part) for part in parts]
        return lambda rows: tuple(array[rows] for array in arrays)

    def state(self) -> State:
        return {"actor": self.actor.state(), "critic": self.critic.state()}

    def load_state(self, state: State) -> None:
        self.actor.load_state(state["actor"])
        self.critic.load_state(state["critic"])
