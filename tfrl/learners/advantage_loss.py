"""The plain actor-critic loss, which A2C and A3C share."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tfrl.core.data import Batch, flat
from tfrl.ops import losses
from tfrl.optim.objective import Terms
from tfrl.policies.actor_critic import ActorCritic
from tfrl.runtime.backend import tf


@dataclass(frozen=True)
class AdvantageLoss:
    """−A·log π(a|s) + `value_weight`·(V − R)² − `entropy_weight`·H(π)."""

    policy: ActorCritic
    value_weight: float

    def inputs(self, batch: Batch, entropy_weight: float) -> tuple[Any, ...]:
        """The whole batch, as the arguments of `terms`."""
        segment = batch.segment
        weights = np.ones(segment.size, np.float32) if batch.weights is None else batch.weights
        samples = self.policy.samples(segment, flat(segment.actions), batch.advantages, batch.returns, weights)
        return *samples.inputs(np.arange(samples.per_env * len(segment.key.envs))), np.float32(entropy_weight)

    def terms(
        self,
        observations: Any,
        actions: tf.Tensor,
        advantages: tf.Tensor,
        returns: tf.Tensor,
        weights: tf.Tensor,
        entropy_weight: tf.Tensor,
    ) -> Terms:
        parameters, values = self.policy.parameters_and_values(observations)
        policy_loss = -weights * advantages * self.policy.head.log_prob(parameters, actions)
        value_loss = weights * losses.value_loss(values, returns)
        entropy = weights * self.policy.head.entropy(parameters)
        loss = policy_loss + self.value_weight * value_loss - entropy_weight * entropy
        return {"loss": loss, "policy_loss": policy_loss, "value_loss": value_loss, "entropy": entropy}
