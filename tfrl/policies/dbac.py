"""The networks of the Dynamic Bottleneck actor-critic. Inside, continuous actions span −1 to 1."""

import math
from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from tfrl.config.settings.policy import PolicySettings
from tfrl.core.spaces import action_table
from tfrl.nets.normalization import RootMeanSquareNorm
from tfrl.nets.observations import Reader
from tfrl.nets.torsos import Transform, dense, mlp
from tfrl.nets.weights import Networks
from tfrl.ops import histograms
from tfrl.policies.actions import as_members, nearest_rows, stretched, unstretched
from tfrl.policies.behaviour import BehaviourPolicy, perturbed_entries, perturbed_values, unless_replaced
from tfrl.policies.heads import SMALL_GAIN
from tfrl.policies.policy import Tensors
from tfrl.runtime.backend import keras, tf

LATENT_SIZE = 32
NOISE_RANGE = 0.15, 0.8  # of the sd of a continuous action's noise
EPSILON_RANGE = 0.01, 0.3  # of the chance that a discrete action is random
TARGET_NOISE, TARGET_NOISE_LIMIT = 0.2, 0.3  # as in DrQ-v2
REWARD_GAIN = 3.0  # so that the critic notices one reward among many features
_LEAST_STD = 1e-3


class BottleneckPolicy(BehaviourPolicy):
    """An encoder, a critic whose values are histograms, and the bottleneck's posterior q(z|s, a) and predictor.

    Each environment draws how much it explores anew in every iteration, so the replay always gets both careful and
    wild episodes, and no schedule has to fit the task.
    """

    longest_hold = 8
    action_size: int  # of an action as networks read it

    def __init__(self, reader: Reader, settings: PolicySettings, custom_torso: Transform | None) -> None:
        super().__init__(reader, settings, custom_torso)
        encoder, hidden = self._encoder_network(), settings.hidden_sizes[:1]
        self.feature_size = width = encoder.output_shape[-1]
        self.critic = self.make_critic()
        self.posterior = self._network([width, self.action_size], hidden, dense(2 * LATENT_SIZE, gain=0.5))
        self.predictor = self._network([LATENT_SIZE], hidden, dense(1 + width, gain=1.0))
        self.networks = {
            "encoder": Networks(torso=encoder),
            "critic": Networks(histograms=self.critic),
            "bottleneck": Networks(posterior=self.posterior, predictor=self.predictor),
        }

    def make_encoder(self) -> keras.Model:
        """Another network like `encoder`, with the same weights trainable."""
        encoder = self._encoder_network()
        if not self.encoder.trainable:
            encoder.trainable = False
        return encoder

    def make_critic(self) -> keras.Model:
        raise NotImplementedError

    def logits(self, critic: keras.Model, features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        """Of the histograms of these actions' values, [B, BINS]."""
        raise NotImplementedError

    def target_actions(self, features: tf.Tensor, normal: tf.Tensor) -> tf.Tensor:
        """Those whose values a target bootstraps from. `normal`, [B, action_size], are standard normal draws."""
        raise NotImplementedError

    def as_vectors(self, actions: tf.Tensor) -> tf.Tensor:
        return actions

    def critic_state(self, features: tf.Tensor, rewards: tf.Tensor, shown: tf.Tensor | float = 1.0) -> tf.Tensor:
        """What the critic takes for a state. `rewards`, [B], came with the features, and are hidden where `shown` is 0.

        A reward can tell the critic what no picture shows, such as a speed.
        """
        if not self.settings.critic_reads_reward:
            return features
        shown *= tf.ones_like(rewards)
        return tf.concat([features, tf.stack([shown * REWARD_GAIN * tf.asinh(rewards), shown], axis=1)], axis=1)

    def compress(self, features: tf.Tensor, actions: tf.Tensor) -> Tensors:
        """The mean and the sd of q(z|s, a), each [B, LATENT_SIZE]."""
        mean, spread = tf.split(self.posterior([features, self.as_vectors(actions)]), 2, axis=1)
        return mean, tf.nn.softplus(spread - 1) + _LEAST_STD

    def predict(self, latents: tf.Tensor) -> Tensors:
        """asinh of the step's reward, [B], and the next features, [B, F]."""
        outputs = self.predictor(latents)
        return outputs[:, 0], outputs[:, 1:]

    def _encoder_network(self) -> keras.Model:
        """It ends in a layer norm, so that its features can be neither shrunk nor inflated to ease a loss."""
        has_vectors = not all(source.is_image for source in self.reader.inputs)
        torso = self.make_torso(self.settings.hidden_sizes[:1] if has_vectors else ())
        if self.settings.layernorm and not has_vectors:
            return torso
        features = dense(self.settings.feature_size, gain=1.0)(torso.output) if has_vectors else torso.output
        return keras.Model(torso.inputs, keras.layers.LayerNormalization()(features))

    def _network(self, widths: Sequence[int], hidden_sizes: Sequence[int], last: keras.Layer) -> keras.Model:
        inputs, joined = _inputs(widths)
        return keras.Model(inputs, last(mlp(joined, hidden_sizes, self.settings.activation)))

    def _critic(self, widths: Sequence[int], count: int) -> keras.Model:
        """From inputs of these widths to the logits of `count` histograms, side by side."""
        settings, (inputs, hidden) = self.settings, _inputs(widths)
        for size in settings.hidden_sizes if settings.value_hidden_sizes is None else settings.value_hidden_sizes:
            hidden = keras.layers.Activation(settings.activation)(RootMeanSquareNorm()(dense(size)(hidden)))
        prior = keras.initializers.Constant(np.tile(histograms.PRIOR_LOGITS, count))
        last = keras.layers.Dense(count * histograms.BINS, kernel_initializer="zeros", bias_initializer=prior)
        return keras.Model(inputs, last(hidden))


class ContinuousBottleneckPolicy(BottleneckPolicy):
    """tanh of an actor's output, plus noise."""

    def __init__(
        self, reader: Reader, action_space: spaces.Box, settings: PolicySettings, custom_torso: Transform | None
    ) -> None:
        self._space, self.action_size = action_space, math.prod(action_space.shape)
        super().__init__(reader, settings, custom_torso)
        self.actor = self._network([self.feature_size], settings.hidden_sizes, dense(self.action_size, gain=SMALL_GAIN))
        self.networks["actor"] = Networks(actor=self.actor)

    def make_critic(self) -> keras.Model:
        return self._critic([self.feature_size + 2 * self.settings.critic_reads_reward, self.action_size], 1)

    def logits(self, critic: keras.Model, features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        return critic([features, actions])

    def target_actions(self, features: tf.Tensor, normal: tf.Tensor) -> tf.Tensor:
        noise = tf.clip_by_value(TARGET_NOISE * normal, -TARGET_NOISE_LIMIT, TARGET_NOISE_LIMIT)
        return tf.clip_by_value(tf.tanh(self.actor(features)) + noise, -1, 1)

    def as_chosen(self, actions: np.ndarray) -> np.ndarray:
        return unstretched(self._space, actions)

    def perturbation(self, generator: np.random.Generator, randomness: np.ndarray) -> np.ndarray:
        return perturbed_entries(generator, randomness, self.action_size, std=_log_uniform(generator, NOISE_RANGE))

    def explore(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, noise: tf.Tensor | None) -> Tensors:
        actions = tf.tanh(self.actor(self.encode(observations)))
        if noise is not None:
            actions = unless_replaced(tf.clip_by_value(actions + noise[:, 0], -1, 1), noise)
        return actions, as_members(self._space, stretched(self._space, actions)), carry


class DiscreteBottleneckPolicy(BottleneckPolicy):
    """The critic values every action, so the best needs no actor to find it."""

    def __init__(
        self, reader: Reader, action_space: spaces.Space, settings: PolicySettings, custom_torso: Transform | None
    ) -> None:
        self._table = action_table(action_space)
        self.action_size = len(self._table)
        super().__init__(reader, settings, custom_torso)

    def make_critic(self) -> keras.Model:
        return self._critic([self.feature_size], self.action_size)

    def logits(self, critic: keras.Model, features: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self._all_logits(critic, features) * self.as_vectors(actions)[..., None], axis=1)

    def values(self, features: tf.Tensor) -> tf.Tensor:
        """Of all actions, [B, A]."""
        return histograms.mean(self._all_logits(self.critic, features))

    def target_actions(self, features: tf.Tensor, normal: tf.Tensor) -> tf.Tensor:
        return tf.argmax(self.values(features), axis=1, output_type=tf.int32)

    def as_vectors(self, actions: tf.Tensor) -> tf.Tensor:
        return tf.one_hot(actions, self.action_size)

    def as_chosen(self, actions: np.ndarray) -> np.ndarray:
        return nearest_rows(self._table, actions)

    def perturbation(self, generator: np.random.Generator, randomness: np.ndarray) -> np.ndarray:
        chances = np.maximum(randomness, _log_uniform(generator, EPSILON_RANGE))
        return perturbed_values(generator, chances, self.action_size)

    def explore(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, noise: tf.Tensor | None) -> Tensors:
        values = self.values(self.encode(observations))
        actions = tf.argmax(values if noise is None else values + noise, axis=1, output_type=tf.int32)
        return actions, tf.gather(self._table, actions), carry

    def _all_logits(self, critic: keras.Model, features: tf.Tensor) -> tf.Tensor:
        return tf.reshape(critic(features), [-1, self.action_size, histograms.BINS])


def _inputs(widths: Sequence[int]) -> tuple[object, tf.Tensor]:
    """A network's input or list of inputs, and all of them joined."""
    inputs = [keras.Input((width,)) for width in widths]
    return (inputs, keras.layers.Concatenate()(inputs)) if len(inputs) > 1 else (inputs[0], inputs[0])


def _log_uniform(generator: np.random.Generator, ends: tuple[float, float]) -> float:
    return math.exp(generator.uniform(*np.log(ends)))
