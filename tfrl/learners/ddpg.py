"""Deep deterministic policy gradient (Lillicrap et al. 2016)."""

from typing import Any

import numpy as np

from tfrl.config.settings.off_policy import ControlSettings
from tfrl.core.data import Metrics, Transitions
from tfrl.learners.bootstrapping import Bootstrapped, Bootstrapper, transition_inputs
from tfrl.nets.weights import Networks
from tfrl.optim.objective import Terms
from tfrl.policies.control import DeterministicPolicy
from tfrl.runtime.backend import tf
from tfrl.world import World


class DDPG(Bootstrapped):
    def __init__(self, policy: DeterministicPolicy, settings: ControlSettings, world: World) -> None:
        self._policy, self._settings = policy, settings
        self._target_actor, self._target_critic = policy.make_actor(), policy.make_critics()
        targets = {"actor": Networks(actor=self._target_actor), "critic": Networks(critics=self._target_critic)}
        self.bootstrapper = Bootstrapper("DDPG", self.terms, policy, targets, settings, world)

    def update(
        self, steps: Transitions, weights: np.ndarray, random: np.random.Generator, fraction_done: float
    ) -> tuple[Metrics, np.ndarray]:
        inputs = transition_inputs(self._policy.reader, steps, self._settings.random_shift, random)
        return self.bootstrapper.step((*inputs, weights), fraction_done, (steps, random))

    def terms(
        self,
        observations: Any,
        actions: tf.Tensor,
        returns: tf.Tensor,
        discounts: tf.Tensor,
        next_observations: Any,
        weights: tf.Tensor,
    ) -> Terms:
        policy = self._policy
        features, next_features = policy.encode(observations), policy.encode(next_observations)
        later = self._target_critic([next_features, tf.tanh(self._target_actor(next_features))])[:, 0]
        values = policy.critics([features, actions])[:, 0]
        errors = returns + discounts * tf.stop_gradient(later) - values

        chosen = tf.tanh(policy.actor(tf.stop_gradient(features)))
        penalty = self._settings.action_penalty * tf.reduce_mean(tf.square(chosen), axis=1)
        actor_loss, critic_loss = penalty - policy.value_for_actor(features, chosen), tf.square(errors)
        return {
            "loss": weights * (critic_loss + actor_loss),
            "critic_loss": critic_loss,
            "actor_loss": actor_loss,
            "td_error": tf.abs(errors),
            "value": values,
        }
