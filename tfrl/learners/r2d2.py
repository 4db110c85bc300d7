"""Recurrent replay distributed DQN (Kapturowski et al. 2019)."""

from typing import Any, NamedTuple

import numpy as np

from tfrl.config.settings.off_policy import QSettings
from tfrl.core.data import flat
from tfrl.learners.replay_learner import ReplayLearner
from tfrl.ops import losses
from tfrl.optim.objective import Terms
from tfrl.policies.q_values import QNetwork
from tfrl.replay.transforms import MAX_SHARE
from tfrl.runtime.backend import tf


class ReplayedSequences(NamedTuple):
    """`Sequences`, with the reader's arrays for their observations."""

    inputs: Any
    first_carry: Any
    starts: Any
    actions: Any
    returns: Any
    discounts: Any
    reaches: Any
    weights: Any


class R2D2(ReplayLearner):
    Settings, extends = QSettings, "r2d2"

    def build(self) -> None:
        self._target = self.add_target("q", self.policy.make_network())

    def minibatch(self, steps: Any, weights: np.ndarray, random: np.random.Generator) -> ReplayedSequences:
        arrays = self.policy.reader.arrays(flat(steps.observations))
        seen = tuple(array.reshape(*steps.starts.shape, *array.shape[1:]) for array in arrays)
        columns = steps.actions, steps.returns, steps.discounts, steps.reaches.astype(np.int32), weights
        return ReplayedSequences(seen, steps.first_carry, steps.starts, *columns)

    def loss(self, batch: Any) -> Terms:
        """A next observation is valued within the same unroll, so its carry is the one that led to it."""
        observations, first_carry, starts, actions, returns, discounts, reaches, weights = batch
        steps, networks = (observations, actions, starts), (self.policy.q, self._target)
        trained, lagging = (self._after_burn_in(network, steps, first_carry) for network in networks)
        length, is_real = returns.shape[1], tf.cast(reaches > 0, tf.float32)
        later = losses.next_q_values(lagging, trained if self.settings.double_q else lagging)
        values = losses.values_of(trained, actions[:, self.settings.burn_in :])[:, :length]
        errors = is_real * (returns + discounts * tf.gather(later, tf.range(length) + reaches, batch_dims=1) - values)

        def mean(by_step: tf.Tensor) -> tf.Tensor:
            return tf.reduce_sum(by_step * is_real, axis=1) / tf.reduce_sum(is_real, axis=1)

        return {
            "loss": weights * tf.reduce_mean(losses.td_loss(errors, self.settings.huber), axis=1),
            "td_error": MAX_SHARE * tf.reduce_max(tf.abs(errors), axis=1) + (1 - MAX_SHARE) * mean(tf.abs(errors)),
            "value": mean(values),
        }

    def _after_burn_in(self, network: QNetwork, steps: tuple[Any, ...], carry: tf.Tensor) -> tf.Tensor:
        def unrolled(part: slice) -> tuple[tf.Tensor, tf.Tensor]:
            observations, actions, starts = tf.nest.map_structure(lambda each: each[:, part], steps)
            return network.unroll(observations, actions, starts, carry)

        if burn_in := self.settings.burn_in:
            carry = tf.stop_gradient(unrolled(slice(burn_in))[1])
        return unrolled(slice(burn_in, None))[0]
