"""Soft actor-critic with a learned or fixed temperature (Haarnoja et al. 2018)."""

import math

from tfrl.learners.replay_learner import ReplayLearner
from tfrl.optim.objective import Terms
from tfrl.policies.minibatch import Replayed
from tfrl.runtime.backend import tf


class SAC(ReplayLearner):
    extends, noise_draws = "sac", 2

    def build(self) -> None:
        wanted = self.settings.target_entropy
        self._target_entropy = -self.policy.action_size if wanted is None else wanted
        self._target_critics = self.add_target("critic", self.policy.make_critics())
        self._log_temperature = self.add_variable(math.log(self.settings.initial_temperature))

    @property
    def temperature(self) -> float:
        return math.exp(self._log_temperature.numpy())

    def loss(self, batch: Replayed) -> Terms:
        policy, temperature = self.policy, tf.stop_gradient(tf.exp(self._log_temperature))
        features, next_features = policy.encode(batch.inputs), policy.encode(batch.next_inputs)
        next_actions, next_log_probs = policy.sample(policy.actor(next_features), batch.noise[:, 1])
        later = tf.reduce_min(self._target_critics([next_features, next_actions]), axis=1)
        targets = tf.stop_gradient(batch.returns + batch.discounts * (later - temperature * next_log_probs))
        values = policy.critics([features, batch.actions])
        errors = targets[:, None] - values
        critic_loss = tf.reduce_mean(tf.square(errors), axis=1)

        chosen, log_probs = policy.sample(policy.actor(tf.stop_gradient(features)), batch.noise[:, 0])
        actor_loss = temperature * log_probs - policy.value_for_actor(features, chosen)
        excess_entropy = tf.stop_gradient(-log_probs - self._target_entropy)
        temperature_loss = float(self.settings.tune_temperature) * excess_entropy * self._log_temperature
        return {
            "loss": batch.weights * (critic_loss + actor_loss + temperature_loss),
            "critic_loss": critic_loss,
            "actor_loss": actor_loss,
            "td_error": tf.reduce_mean(tf.abs(errors), axis=1),
            "value": values[:, 0],
            "entropy": -log_probs,
            "temperature": temperature * tf.ones_like(log_probs),
        }
