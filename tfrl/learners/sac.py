"""Soft actor-critic with a learned or fixed temperature (Haarnoja et al. 2018)."""

import math
from typing import Any

import numpy as np

from tfrl.config.settings.off_policy import ControlSettings
from tfrl.core.data import Metrics, Transitions
from tfrl.learners.bootstrapping import Bootstrapped, Bootstrapper, transition_inputs
from tfrl.nets.weights import Networks
from tfrl.optim.objective import Terms
from tfrl.policies.control import SquashedGaussianPolicy
from tfrl.runtime.backend import keras, tf
from tfrl.world import World


class SAC(Bootstrapped):
    def __init__(self, policy: SquashedGaussianPolicy, settings: ControlSettings, world: World) -> None:
        self._policy, self._settings, self._target_critics = policy, settings, policy.make_critics()
        self._target_entropy = -policy.action_size if settings.target_entropy is None else settings.target_entropy
        self._log_temperature = keras.Variable(math.log(settings.initial_temperature), dtype="float32")
        targets, extras = {"critic": Networks(critics=self._target_critics)}, (self._log_temperature,)
        self.bootstrapper = Bootstrapper("SAC", self.terms, policy, targets, settings, world, extras=extras)

    @property
    def temperature(self) -> float:
        return math.exp(self._log_temperature.numpy())

    def update(
        self, steps: Transitions, weights: np.ndarray, random: np.random.Generator, fraction_done: float
    ) -> tuple[Metrics, np.ndarray]:
        inputs = transition_inputs(self._policy.reader, steps, self._settings.random_shift, random)
        normal = random.standard_normal((len(weights), 2, self._policy.action_size), np.float32)
        return self.bootstrapper.step((*inputs, normal, weights), fraction_done, (steps, random))

    def terms(
        self,
        observations: Any,
        actions: tf.Tensor,
        returns: tf.Tensor,
        discounts: tf.Tensor,
        next_observations: Any,
        normal: tf.Tensor,
        weights: tf.Tensor,
    ) -> Terms:
        policy, temperature = self._policy, tf.stop_gradient(tf.exp(self._log_temperature))
        features, next_features = policy.encode(observations), policy.encode(next_observations)
        next_actions, next_log_probs = policy.sample(policy.actor(next_features), normal[:, 1])
        later = tf.reduce_min(self._target_critics([next_features, next_actions]), axis=1)
        targets = tf.stop_gradient(returns + discounts * (later - temperature * next_log_probs))
        values = policy.critics([features, actions])
        errors = targets[:, None] - values
        critic_loss = tf.reduce_mean(tf.square(errors), axis=1)

        chosen, log_probs = policy.sample(policy.actor(tf.stop_gradient(features)), normal[:, 0])
        actor_loss = temperature * log_probs - policy.value_for_actor(features, chosen)
        excess_entropy = tf.stop_gradient(-log_probs - self._target_entropy)
        temperature_loss = float(self._settings.tune_temperature) * excess_entropy * self._log_temperature
        return {
            "loss": weights * (critic_loss + actor_loss + temperature_loss),
            "critic_loss": critic_loss,
            "actor_loss": actor_loss,
            "td_error": tf.reduce_mean(tf.abs(errors), axis=1),
            "value": values[:, 0],
            "entropy": -log_probs,
            "temperature": temperature * tf.ones_like(log_probs),
        }
