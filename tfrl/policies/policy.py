"""What every policy has: a torso, and a way to act."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfrl.config.settings.policy import PolicySettings
from tfrl.core.data import State
from tfrl.nets.inputs import Source
from tfrl.nets.observations import Reader
from tfrl.nets.torsos import Transform, encode_image, mlp, observation_network, with_maps
from tfrl.nets.weights import Networks
from tfrl.policies.auxiliary import AuxiliaryLosses
from tfrl.policies.minibatch import Encoded
from tfrl.runtime.backend import keras, tf
from tfrl.runtime.graphs import Compiled

Tensors = tuple[tf.Tensor, ...]


class Policy:
    """A function from an observation, a carry and noise to an action and the next carry.

    The carry, [B, C], is what a policy remembers within an episode, and is zero at its start. Most have C = 0. The
    caller draws the noise, so that each environment can own its random stream.

    A user's `custom_torso` replaces the convolutions, or comes before the dense layers if there are no images.
    """

    carry_size = 0
    remembers = False  # whether the carry matters without noise, too
    noise_period = 1  # steps for which one draw of noise is kept; -1 is a whole rollout
    networks: dict[str, Networks]
    auxiliary: AuxiliaryLosses | None = None

    def __init__(self, reader: Reader, settings: PolicySettings, custom_torso: Transform | None) -> None:
        self.reader, self.settings, self._custom_torso = reader, settings, custom_torso
        self.prefers_xla = not reader.has_images and custom_torso is None
        self._act = Compiled(lambda *inputs: self.choose(*inputs)[1:], any_batch=True)

    def make_torso(self, hidden_sizes: Sequence[int]) -> keras.Model:
        settings, custom = self.settings, self._custom_torso

        def encode(images: tf.Tensor, source: Source) -> tf.Tensor:
            features = custom(images) if custom else encode_image(images, source, settings)
            return keras.layers.LayerNormalization()(features) if settings.layernorm else features

        def finish(features: tf.Tensor) -> tf.Tensor:
            if custom and not self.reader.has_images:
                features = custom(features)
            return mlp(features, hidden_sizes, settings.activation)

        return observation_network(self.reader.inputs, encode, finish)

    @property
    def encoder(self) -> keras.Model:
        """The torso that actions come from."""
        return next(iter(self.networks.values())).layers["torso"]

    def encoded(self, observations: Sequence[tf.Tensor]) -> Encoded:
        """The reader's arrays, passed through that torso unless they have been."""
        if isinstance(observations, Encoded) and observations.features is not None:
            return observations
        seen, outputs = Encoded(observations), self._encoder_with_maps(self.reader(observations))
        seen.features, seen.maps = outputs["features"], outputs["maps"]
        return seen

    def encode(self, observations: Sequence[tf.Tensor]) -> tf.Tensor:
        """Their features, [B, F]."""
        return self.encoded(observations).features

    @functools.cached_property
    def _encoder_with_maps(self) -> keras.Model:
        with tf.init_scope():
            return with_maps(self.encoder, with_convolutions=self._custom_torso is None)

    def with_auxiliary(self, terms: dict[str, tf.Tensor], fields: Sequence[Any], **shared: Any) -> dict[str, tf.Tensor]:
        """A learner's terms, joined by those of any auxiliary losses. `shared` are the inputs that it has encoded."""
        if self.auxiliary is None:
            return terms
        extra = self.auxiliary.terms(fields, **shared)
        return terms | extra | {"loss": terms["loss"] + extra["loss"]}

    def add_auxiliary(self, losses: AuxiliaryLosses) -> None:
        """Their layers are then trained and saved with the policy's."""
        self.auxiliary, self.networks["auxiliary"] = losses, losses.networks

    def noise(self, generator: np.random.Generator, count: int) -> np.ndarray:
        """What `choose` needs for `count` exploring actions."""
        raise NotImplementedError

    def choose(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, noise: tf.Tensor | None = None) -> Tensors:
        """Actions as the learner wants them, the same as the environment takes them, and the next carry.

        `observations` are the reader's arrays. Without noise, the actions are the most likely ones.
        """
        raise NotImplementedError

    def first_carry(self, count: int) -> np.ndarray:
        return np.zeros((count, self.carry_size), np.float32)

    def act(
        self, observations: np.ndarray, carry: np.ndarray, noise: np.ndarray | None = None
    ) -> tuple[np.ndarray, ...]:
        """For raw observations: the actions as the environment takes them, and the next carry."""
        return self._act(self.reader.arrays(observations), carry, *([] if noise is None else [noise]))

    @property
    def variables(self) -> list[keras.Variable]:
        return [variable for networks in self.networks.values() for variable in networks.variables]

    def state(self) -> State:
        return {role: networks.state() for role, networks in self.networks.items()}

    def load_state(self, state: State) -> None:
        for role, networks in self.networks.items():
            networks.load_state(state[role])
