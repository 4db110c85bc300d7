"""Deep Q-learning (Mnih et al. 2015). Fed by actors it is Ape-X (Horgan et al. 2018), and without a replay it is
asynchronous n-step Q-learning (Mnih et al. 2016)."""

import numpy as np

from tfrl.config.settings.off_policy import QSettings
from tfrl.core.data import Metrics, Transitions
from tfrl.learners.replay_learner import ReplayLearner
from tfrl.ops import losses
from tfrl.optim.objective import Terms
from tfrl.policies.minibatch import Replayed
from tfrl.runtime.backend import tf


class DQN(ReplayLearner):
    Settings, extends = QSettings, "dqn"

    def build(self) -> None:
        self._target = self.add_target("q", self.policy.make_network())

    def update(
        self, steps: Transitions, weights: np.ndarray, random: np.random.Generator, fraction_done: float
    ) -> tuple[Metrics, np.ndarray]:
        if self.settings.center_values and not self.steps:
            self._center_values(steps)
        return super().update(steps, weights, random, fraction_done)

    def _center_values(self, steps: Transitions) -> None:
        """Adds to every value, the target network's too, the constant that makes this batch's mean error 0.

        A network that must reach a large constant by gradient steps does so by scaling its features up. Unfamiliar
        states then get the most extreme values, and where rewards are negative the agent learns to avoid them.
        """
        sums = np.zeros(2)
        if len(steps.returns):
            inputs = tf.nest.map_structure(tf.constant, self._unweighted(steps))
            sums += np.sum(self._values_and_errors(inputs)[1]), np.sum(1 - steps.discounts)
        error, slope = self.world.sum(sums)  # a constant c lowers each error by c · (1 − discount)
        for network in (self.policy.q, self._target) if slope > 0 else ():
            bias = network.layers["head"].bias
            bias.assign(bias + np.float32(error / slope))

    def gradient(self, batch: Transitions) -> np.ndarray:
        return self.optimizer.objective.sums(self._unweighted(batch))

    def _unweighted(self, steps: Transitions) -> Replayed:
        inputs, next_inputs = map(self.policy.reader.arrays, (steps.observations, steps.next_observations))
        return Replayed(inputs, steps.actions, steps.returns, steps.discounts, next_inputs, np.ones_like(steps.returns))

    def loss(self, batch: Replayed) -> Terms:
        values, errors = self._values_and_errors(batch)
        loss = batch.weights * losses.td_loss(errors, self.settings.huber)
        return {"loss": loss, "td_error": tf.abs(errors), "value": values}

    def _values_and_errors(self, batch: Replayed) -> tuple[tf.Tensor, tf.Tensor]:
        later = self._target(batch.next_inputs)
        chooser = self.policy.q(batch.next_inputs) if self.settings.double_q else later
        values = losses.values_of(self.policy.q(batch.inputs), batch.actions)
        return values, batch.returns + batch.discounts * losses.next_q_values(later, chooser) - values
