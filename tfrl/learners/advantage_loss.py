"""The plain actor-critic loss, which A2C and A3C share."""

from dataclasses import dataclass

import numpy as np

from tfrl.core.data import Batch, flat
from tfrl.ops import losses
from tfrl.optim.objective import Terms
from tfrl.policies.actor_critic import ActorCritic
from tfrl.policies.minibatch import Minibatch
from tfrl.runtime.backend import tf


@dataclass(frozen=True)
class AdvantageLoss:
    """−A·log π(a|s) + `value_weight`·(V − R)² − `entropy_weight`·H(π)."""

    policy: ActorCritic
    value_weight: float

    def inputs(self, batch: Batch, entropy_weight: float) -> tuple[Minibatch, np.float32]:
        """The whole batch, as the arguments of `terms`."""
        segment = batch.segment
        weights = np.ones(segment.size, np.float32) if batch.weights is None else batch.weights
        samples = self.policy.samples(
            segment, actions=flat(segment.actions), advantages=batch.advantages, returns=batch.returns, weights=weights
        )
        return samples.minibatch(np.arange(samples.per_env * len(segment.key.envs))), np.float32(entropy_weight)

    def terms(self, batch: Minibatch, entropy_weight: tf.Tensor) -> Terms:
        policy, seen = self.policy, self.policy.encoded(batch.inputs)
        parameters, values = policy.parameters_and_values(seen)
        policy_loss = -batch.weights * batch.advantages * policy.head.log_prob(parameters, batch.actions)
        value_loss = batch.weights * losses.value_loss(values, batch.returns)
        entropy = batch.weights * policy.head.entropy(parameters)
        loss = policy_loss + self.value_weight * value_loss - entropy_weight * entropy
        terms = {"loss": loss, "policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
        return policy.with_auxiliary(terms, batch.auxiliary, inputs=seen)
