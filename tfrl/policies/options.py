"""A two-level policy: a choice among options, each of which moves its own slice of the action vector."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from gymnasium import spaces

from tfrl.config.settings.algorithms import OptionSettings
from tfrl.config.settings.policy import PolicySettings
from tfrl.nets.inputs import vector_size
from tfrl.nets.observations import Reader
from tfrl.nets.torsos import Transform, dense
from tfrl.policies.actor_critic import ActorCritic
from tfrl.policies.heads import SMALL_GAIN
from tfrl.policies.policy import Tensors
from tfrl.runtime.backend import tf, tfd


@dataclass(frozen=True)
class Level:
    """What one level of the policy makes of B steps."""

    log_prob: tf.Tensor  # [B]
    entropy: tf.Tensor  # [B]
    values: tf.Tensor  # [B, S]


class OptionPolicy(ActorCritic):
    """The carry is the running option, one-hot, and the steps that it has left. A stored action is an option, one-hot,
    and the Gaussian's sample, which is 0 outside that option's slice. There the env gets 0, or the nearest bound.

    The high level has a value for the moment of choosing, and each option has its own for while it runs.
    """

    remembers = True

    def __init__(
        self,
        reader: Reader,
        action_space: spaces.Space,
        settings: PolicySettings,
        value_count: int,
        custom_torso: Transform | None,
        options: OptionSettings,
    ) -> None:
        sizes = options.slice_sizes(vector_size(action_space))
        super().__init__(reader, action_space, settings, value_count * (1 + len(sizes)), custom_torso)
        self.count, self.carry_size, self._duration = len(sizes), len(sizes) + 1, float(options.option_steps)
        self._slices = np.repeat(np.eye(self.count, dtype=np.float32), sizes, axis=1)  # [options, A]
        assert isinstance(action_space, spaces.Box)
        self._rest = np.clip(np.zeros_like(action_space.low), action_space.low, action_space.high)
        self._chooser = dense(self.count, gain=SMALL_GAIN)
        self._chooser.build(self._bodies[0]["torso"].output_shape)
        self.actor.layers = {**self.actor.layers, "chooser": self._chooser}

    def noise(self, generator: np.random.Generator, count: int) -> np.ndarray:
        for_choice = generator.gumbel(size=(count, self.count)).astype(np.float32)
        return np.concatenate([for_choice, self.head.noise(generator, count)], axis=-1)

    def is_choosing(self, carry: tf.Tensor) -> tf.Tensor:
        """[B, 1]: 1 where no option is running, and 0 elsewhere."""
        return 1 - tf.minimum(self._parts(carry)[1], 1)

    def explore(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, noise: tf.Tensor | None) -> Tensors:
        features, values, _ = self.look(observations, carry)
        logits, parameters = self._chooser(features), self.head(features)
        if noise is None:
            move = self.head.mode(parameters)
        else:
            for_choice, for_move = self._parts(noise)
            logits, move = logits + for_choice, self.head.sample(features, parameters, for_move)
        (running, left), is_choosing = self._parts(carry), self.is_choosing(carry)
        option = is_choosing * tf.one_hot(tf.argmax(logits, axis=-1), self.count) + (1 - is_choosing) * running
        owned = tf.matmul(option, self._slices)
        move *= owned
        executed = tf.where(tf.reshape(owned, [-1, *self._rest.shape]) > 0, self.head.to_env(move), self._rest)
        actions = tf.concat([option, move], axis=-1)
        next_carry = tf.concat([option, left + is_choosing * self._duration - 1], axis=-1)
        return actions, executed, next_carry, *self._joint(features, values, carry, actions)

    def score(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, actions: tf.Tensor) -> Tensors:
        features, values, carry = self.look(observations, carry)
        return self._joint(features, values, carry, actions)

    def levels(self, observations: Sequence[tf.Tensor], carry: tf.Tensor, actions: tf.Tensor) -> tuple[Level, Level]:
        """The high level, whose figures mean something only where it is choosing, and the low one."""
        features, values, _ = self.look(observations, carry)
        return self._levels(features, values, actions)

    def _levels(self, features: tf.Tensor, values: tf.Tensor, actions: tf.Tensor) -> tuple[Level, Level]:
        option, move = self._parts(actions)
        log_chances = tf.nn.log_softmax(self._chooser(features))
        entropy = -tf.reduce_sum(tf.exp(log_chances) * log_chances, axis=-1)
        high = Level(tf.reduce_sum(option * log_chances, axis=-1), entropy, self._values_of(None, values))
        gaussian, owned = tfd.Normal(*self.head.summary(self.head(features))), tf.matmul(option, self._slices)
        log_prob, entropy = (tf.reduce_sum(owned * each, -1) for each in (gaussian.log_prob(move), gaussian.entropy()))
        return high, Level(log_prob, entropy, self._values_of(option, values))

    def _joint(self, features: tf.Tensor, values: tf.Tensor, carry: tf.Tensor, actions: tf.Tensor) -> Tensors:
        """Both levels' log-probability, and the value of a state before its action is known."""
        (high, low), is_choosing = self._levels(features, values, actions), self.is_choosing(carry)
        running = self._values_of(self._parts(carry)[0], values)
        return is_choosing[:, 0] * high.log_prob + low.log_prob, is_choosing * high.values + (1 - is_choosing) * running

    def _values_of(self, option: tf.Tensor | None, values: tf.Tensor) -> tf.Tensor:
        """[B, S] for a one-hot option, or without one for the high level."""
        table = tf.reshape(values, [-1, 1 + self.count, values.shape[-1] // (1 + self.count)])
        return table[:, 0] if option is None else tf.reduce_sum(option[:, :, None] * table[:, 1:], axis=1)

    def _parts(self, rows: tf.Tensor) -> list[tf.Tensor]:
        """The columns that belong to the options, and the rest."""
        return tf.split(rows, [self.count, rows.shape[-1] - self.count], axis=-1)
