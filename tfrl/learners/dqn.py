"""Deep Q-learning (Mnih et al. 2015). Fed by actors it is Ape-X (Horgan et al. 2018), and without a replay it is
asynchronous n-step Q-learning (Mnih et al. 2016)."""

from typing import Any

import numpy as np

from tfrl.config.off_policy import QSettings
from tfrl.core.data import Metrics, Transitions
from tfrl.learners.bootstrapping import Bootstrapped, Bootstrapper, transition_inputs
from tfrl.nets.q_values import QPolicy
from tfrl.ops import losses
from tfrl.optim.objective import Terms
from tfrl.runtime.backend import tf
from tfrl.world import World


class DQN(Bootstrapped):
    def __init__(self, policy: QPolicy, settings: QSettings, world: World) -> None:
        self._policy, self._settings, self._target = policy, settings, policy.make_network()
        varies = settings.batch_size is None  # without a replay, a batch is whatever has just become ready
        self.bootstrapper = Bootstrapper(
            "Q", self.terms, policy, {"q": self._target}, settings, world, any_batch=varies
        )

    def update(
        self, steps: Transitions, weights: np.ndarray, random: np.random.Generator, fraction_done: float
    ) -> tuple[Metrics, np.ndarray]:
        return self.bootstrapper.step((*transition_inputs(self._policy.reader, steps), weights), fraction_done, steps)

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
        later = self._target(next_observations)
        chooser = self._policy.q(next_observations) if self._settings.double_q else later
        values = losses.values_of(self._policy.q(observations), actions)
        errors = returns + discounts * losses.next_q_values(later, chooser) - values
        loss = weights * losses.td_loss(errors, self._settings.huber)
        return {"loss": loss, "td_error": tf.abs(errors), "value": values}
