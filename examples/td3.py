"""An off-policy learner: twin delayed DDPG (Fujimoto et al. 2018).

python -m tfrl.run --env Pendulum-v1 --algo examples/td3.py:TD3 --num_timesteps 20000

The base class gives DDPG's policy, exploration and settings. It draws each batch from every rank's replay, averages
the gradients, moves the target networks and saves everything. Each key is logged, as in td3/actor_loss.
"""

import tfrl
from tfrl.backend import tf


class TD3(tfrl.ReplayLearner):
    class Settings(tfrl.ReplayLearner.Settings):
        policy_delay: int = tfrl.setting(2, "steps of the critics for each step of the actor", minimum=1)
        target_noise: float = tfrl.setting(0.2, "sd of the noise on the target's actions", minimum=0)
        target_noise_clip: float = tfrl.setting(0.5, "limit on that noise", minimum=0)

    noise_draws = 1

    def build(self):
        policy = self.policy
        self.twin = self.add_network("twin", policy.make_critics())
        self.target_actor = self.add_target("actor", policy.make_actor())
        self.target_critics = [self.add_target(name, policy.make_critics()) for name in ("critic", "twin")]
        self.add_optimizer("actor", self.actor_loss, [policy.actor], period=self.settings.policy_delay)

    def loss(self, batch):
        settings, policy = self.settings, self.policy
        features, next_features = policy.encode(batch.inputs), policy.encode(batch.next_inputs)
        limit = settings.target_noise_clip
        noise = tf.clip_by_value(settings.target_noise * batch.noise[:, 0], -limit, limit)
        next_actions = tf.clip_by_value(tf.tanh(self.target_actor(next_features)) + noise, -1, 1)
        later = tf.minimum(*(critic([next_features, next_actions])[:, 0] for critic in self.target_critics))
        targets = tf.stop_gradient(batch.returns + batch.discounts * later)
        values = tf.concat([critic([features, batch.actions]) for critic in (policy.critics, self.twin)], axis=1)
        errors = targets[:, None] - values
        loss = batch.weights * tf.reduce_sum(errors**2, axis=1)
        return {"loss": loss, "td_error": tf.abs(errors[:, 0]), "value": values[:, 0]}

    def actor_loss(self, batch):
        features = self.policy.encode(batch.inputs)
        actions = tf.tanh(self.policy.actor(features))
        penalty = self.settings.action_penalty * tf.reduce_mean(actions**2, axis=1)
        return {"loss": penalty - self.policy.critics([features, actions])[:, 0]}
