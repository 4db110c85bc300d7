"""A value for each action, and the policy that takes the best."""

from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from tfrl.config.settings.off_policy import ExplorationSettings, QSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.core.spaces import action_table
from tfrl.nets.lstm import make_lstm, merge_steps, remember, split_steps, unroll
from tfrl.nets.observations import Reader
from tfrl.nets.torsos import Transform, dense
from tfrl.nets.weights import Networks
from tfrl.policies.actions import nearest_rows
from tfrl.policies.behaviour import BehaviourPolicy, perturbed_values
from tfrl.policies.policy import Policy, Tensors
from tfrl.runtime.backend import keras, tf

_READOUT_WIDTH = 4  # times the LSTM's


class QNetwork(Networks):
    """With `dueling`, Q = V + A − mean A (Wang et al. 2016).

    An LSTM also reads the previous action, so the carry is its state and then that action, one-hot. A dense layer
    follows it: its outputs lie within ±1, and to give large values directly they would saturate and stop learning.
    """

    def __init__(self, policy: Policy, actions: int, dueling: bool) -> None:
        torso, lstm_size = policy.make_torso(policy.settings.hidden_sizes), policy.settings.lstm_size
        memory: dict[str, keras.Layer] = {}
        if lstm_size:
            memory["lstm"] = make_lstm(lstm_size, (torso.output_shape[0], torso.output_shape[1] + actions))
            memory["readout"] = dense(_READOUT_WIDTH * lstm_size, "relu")
            memory["readout"].build((None, lstm_size))
        head = dense(actions + dueling, gain=0.1)
        head.build((None, _READOUT_WIDTH * lstm_size) if lstm_size else torso.output_shape)
        super().__init__(torso=torso, **memory, head=head)
        self._reader, self._actions, self._dueling = policy.reader, actions, dueling
        self.carry_size = 2 * lstm_size + actions if lstm_size else 0

    def __call__(self, observations: Sequence[tf.Tensor]) -> tf.Tensor:
        """[B, A], for a network without an LSTM."""
        return self._values(self._features(observations))

    def step(self, observations: Sequence[tf.Tensor], carry: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """The values, and the state from which `carry_after` makes the next carry."""
        if not self.carry_size:
            return self(observations), carry
        state, previous = tf.split(carry, [-1, self._actions], axis=1)
        outputs, state = remember(self.layers["lstm"], tf.concat([self._features(observations), previous], 1), state)
        return self._values(outputs), state

    def carry_after(self, state: tf.Tensor, actions: tf.Tensor) -> tf.Tensor:
        return tf.concat([state, tf.one_hot(actions, self._actions)], axis=1) if self.carry_size else state

    def unroll(
        self, observations: Sequence[tf.Tensor], actions: tf.Tensor, starts: tf.Tensor, carry: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """[B, L, A] for [B, L] steps, and the carry after them."""
        length, (state, first) = starts.shape[1], tf.split(carry, [-1, self._actions], axis=1)
        previous = tf.concat([first[:, None], tf.one_hot(actions[:, :-1], self._actions)], axis=1)
        features = split_steps(self._features(merge_steps(observations)), length)
        inputs = tf.concat([features, tf.where(starts[..., None], 0.0, previous)], axis=2)
        outputs, state = unroll(self.layers["lstm"], inputs, state, starts)
        return split_steps(self._values(*merge_steps([outputs])), length), self.carry_after(state, actions[:, -1])

    def _features(self, observations: Sequence[tf.Tensor]) -> tf.Tensor:
        return self.layers["torso"](self._reader(observations))

    def _values(self, features: tf.Tensor) -> tf.Tensor:
        outputs = self.layers["head"](self.layers["readout"](features) if self.carry_size else features)
        if not self._dueling:
            return outputs
        value, advantages = outputs[:, :1], outputs[:, 1:]
        return value + advantages - tf.reduce_mean(advantages, axis=1, keepdims=True)


class QPolicy(BehaviourPolicy):
    """Takes the largest of value + noise."""

    def __init__(
        self,
        reader: Reader,
        action_space: spaces.Space,
        settings: PolicySettings,
        custom_torso: Transform | None,
        method: QSettings,
        exploration: ExplorationSettings,
    ) -> None:
        super().__init__(reader, settings, custom_torso)
        self._table, self._dueling = action_table(action_space, method.action_bins), method.dueling
        self._temperature = exploration.temperature if exploration.exploration == "boltzmann" else 0.0
        self.usual_randomness = 0.0 if self._temperature else exploration.epsilon_end
        self.longest_hold = exploration.epsilon_hold
        self.q = QNetwork(self, len(self._table), self._dueling)
        self.carry_size, self.remembers = self.q.carry_size, self.q.carry_size > 0
        self.networks = {"q": self.q}

    def make_network(self) -> QNetwork:
        """Another network like `q`, with the same weights trainable."""
        network = QNetwork(self, len(self._table), self._dueling)
        if not self.encoder.trainable:
            network.layers["torso"].trainable = False
        return network

    def as_chosen(self, actions: np.ndarray) -> np.ndarray:
        return nearest_rows(self._table, actions)

    def perturbation(self, generator: np.random.Generator, randomness: np.ndarray) -> np.ndarray:
        return perturbed_values(generator, randomness, len(self._table), self._temperature)

    def explore(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, noise: tf.Tensor | None) -> Tensors:
        values, state = self.q.step(observations, carry)
        actions = tf.argmax(values if noise is None else values + noise, axis=1, output_type=tf.int32)
        return actions, tf.gather(self._table, actions), self.q.carry_after(state, actions), values
