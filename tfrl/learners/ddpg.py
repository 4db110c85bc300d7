"""Deep deterministic policy gradient (Lillicrap et al. 2016)."""

from tfrl.learners.replay_learner import ReplayLearner
from tfrl.optim.objective import Terms
from tfrl.policies.minibatch import Replayed
from tfrl.runtime.backend import tf


class DDPG(ReplayLearner):
    def build(self) -> None:
        self._target_actor = self.add_target("actor", self.policy.make_actor())
        self._target_critic = self.add_target("critic", self.policy.make_critics())

    def loss(self, batch: Replayed) -> Terms:
        policy = self.policy
        features, next_features = policy.encode(batch.inputs), policy.encode(batch.next_inputs)
        later = self._target_critic([next_features, tf.tanh(self._target_actor(next_features))])[:, 0]
        values = policy.critics([features, batch.actions])[:, 0]
        errors = batch.returns + batch.discounts * tf.stop_gradient(later) - values

        chosen = tf.tanh(policy.actor(tf.stop_gradient(features)))
        penalty = self.settings.action_penalty * tf.reduce_mean(tf.square(chosen), axis=1)
        actor_loss, critic_loss = penalty - policy.value_for_actor(features, chosen), tf.square(errors)
        return {
            "loss": batch.weights * (critic_loss + actor_loss),
            "critic_loss": critic_loss,
            "actor_loss": actor_loss,
            "td_error": tf.abs(errors),
            "value": values,
        }
