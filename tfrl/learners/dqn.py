"""Deep Q-learning (Mnih et al. 2015). Fed by actors it is Ape-X (Horgan et al. 2018), and without a replay it is
asynchronous n-step Q-learning (Mnih et al. 2016)."""

from typing import Any

import numpy as np

from tfrl.config.settings.off_policy import QSettings
from tfrl.core.data import Metrics, Transitions
from tfrl.learners.bootstrapping import Bootstrapped, Bootstrapper, transition_inputs
from tfrl.ops import losses
from tfrl.optim.objective import Terms
from tfrl.policies.q_values import QPolicy
from tfrl.runtime.backend import tf
from tfrl.world import World


class DQN(Bootstrapped):
    def __init__(self, policy: QPolicy, settings: QSettings, world: World) -> None:
        self._policy, self._settings, self._target = policy, settings, policy.make_network()
        self._world = world
        varies = settings.batch_size is None  # without a replay, a batch is whatever has just become ready
        self.bootstrapper = Bootstrapper(
            "Q", self.terms, policy, {"q": self._target}, settings, world, any_batch=varies
        )

    def update(
        self, steps: Transitions, weights: np.ndarray, random: np.random.Generator, fraction_done: float
    ) -> tuple[Metrics, np.ndarray]:
        if self._settings.center_values and not self.steps:
            self._center_values(steps)
        return self.bootstrapper.step(
            (*transition_inputs(self._policy.reader, steps), weights), fraction_done, (steps, random)
        )

    def _center_values(self, steps: Transitions) -> None:
        """Adds to every value, the target network's too, the constant that makes this batch's mean error 0.

        A network that must reach a large constant by gradient steps does so by scaling its features up. Unfamiliar
        states then get the most extreme values, and where rewards are negative the agent learns to avoid them.
        """
        sums = np.zeros(2)
        if len(steps.returns):
            inputs = tf.nest.map_structure(tf.constant, transition_inputs(self._policy.reader, steps))
            sums += np.sum(self._values_and_errors(*inputs)[1]), np.sum(1 - steps.discounts)
        error, slope = self._world.sum(sums)  # a constant c lowers each error by c · (1 − discount)
        for network in (self._policy.q, self._target) if slope > 0 else ():
            bias = network.layers["head"].bias
            bias.assign(bias + np.float32(error / slope))

    def gradient(self, batch: Transitions) -> np.ndarray:
        weights = np.ones(len(batch.returns), np.float32)
        return self.bootstrapper.objective.sums(*transition_inputs(self._policy.reader, batch), weights)

    def apply(self, gradient: np.ndarray, fraction_done: float) -> Metrics:
        return self.bootstrapper.apply(gradient, fraction_done)

    def terms(
        self,
        observations: Any,
        actions: tf.Tensor,
        returns: tf.Tensor,
        discounts: tf.Tensor,
        next_observations: Any,
        weights: tf.Tensor,
    ) -> Terms:
        values, errors = self._values_and_errors(observations, actions, returns, discounts, next_observations)
        loss = weights * losses.td_loss(errors, self._settings.huber)
        return {"loss": loss, "td_error": tf.abs(errors), "value": values}

    def _values_and_errors(
        self, observations: Any, actions: tf.Tensor, returns: tf.Tensor, discounts: tf.Tensor, next_observations: Any
    ) -> tuple[tf.Tensor, tf.Tensor]:
        later = self._target(next_observations)
        chooser = self._policy.q(next_observations) if self._settings.double_q else later
        values = losses.values_of(self._policy.q(observations), actions)
        return values, returns + discounts * losses.next_q_values(later, chooser) - values
