"""A learner: PPO with a fixed penalty on the KL divergence instead of clipping (Schulman et al. 2017, section 4).

python -m tfrl.run --env CartPole-v1 --algo examples/learner.py:Penalty --kl_weight 3

The base class cuts each batch into minibatches, averages the gradient over all ranks, takes Adam steps and saves the
optimiser. Its settings, such as lr and nepochs, are inherited. Each key is logged, as in penalty/kl.
"""

import tfrl
from tfrl.backend import tf


class Penalty(tfrl.PolicyLearner):
    class Settings(tfrl.PolicyLearner.Settings):
        kl_weight: float = tfrl.setting(1.0, "weight of the KL from the policy that acted", minimum=0)

    def loss(self, observations, actions, old_log_probs, advantages, returns):
        settings, head = self.settings, self.policy.head
        parameters, values = self.policy.parameters_and_values(observations)
        log_ratio = head.log_prob(parameters, actions) - old_log_probs
        kl = tf.exp(log_ratio) - 1 - log_ratio  # an unbiased estimate that is never negative
        policy_loss = settings.kl_weight * kl - tf.exp(log_ratio) * advantages
        value_loss = tf.reduce_sum((values - returns) ** 2, axis=-1)  # a bonus may have a value of its own
        entropy = head.entropy(parameters)
        loss = policy_loss + settings.vf_coeff * value_loss - settings.ent_coeff * entropy
        return {"loss": loss, "kl": kl, "value_loss": value_loss, "entropy": entropy}
