"""The base of a user's on-policy learner, which then differs from the others only in its loss."""

from typing import Any

from tfrl.config.settings.algorithms import MinibatchSettings
from tfrl.core.data import Batch, Metrics, State, flat
from tfrl.ops.minibatches import epochs
from tfrl.ops.schedules import scheduled
from tfrl.optim.adam import Adam
from tfrl.optim.objective import Objective, Terms
from tfrl.policies.actor_critic import ActorCritic
from tfrl.policies.minibatch import Minibatch
from tfrl.runtime.backend import tf
from tfrl.world import World


class PolicyLearner:
    """Takes Adam steps on `loss` over minibatches of all ranks' steps. Each key of the loss is logged."""

    Settings: Any = MinibatchSettings

    def __init__(self, policy: ActorCritic, settings: Any, world: World) -> None:
        self.policy, self.settings, self.world = policy, settings, world
        name, terms = type(self).__name__, policy.per_sample(self._terms)
        objective = Objective(name, terms, policy.variables, world, xla=policy.prefers_xla)
        decay = {"decay": settings.weight_decay, "decayed": policy.torso_kernels}
        self.adam = Adam(objective, epsilon=1e-5, max_norm=settings.max_grad_norm, **decay)

    def loss(
        self, observations: Any, actions: tf.Tensor, old_log_probs: tf.Tensor, advantages: tf.Tensor, returns: tf.Tensor
    ) -> Terms:
        """One number for each of B steps under each key, of which "loss" is minimised. `returns` are [B, S]."""
        raise NotImplementedError

    def _terms(self, batch: Minibatch) -> Terms:
        seen = self.policy.encoded(batch.inputs)
        terms = self.loss(seen, batch.actions, batch.old_log_probs, batch.advantages, batch.returns)
        return self.policy.with_auxiliary(terms, batch.auxiliary, inputs=seen)

    def update(self, batch: Batch, fraction_done: float) -> Metrics:
        settings, segment = self.settings, batch.segment
        step_size = scheduled(settings.lr, settings.lr_schedule, fraction_done)
        columns = {"actions": flat(segment.actions), "old_log_probs": flat(segment.log_probs)}
        samples = self.policy.samples(segment, **columns, advantages=batch.advantages, returns=batch.returns)
        count = settings.minibatch_count(segment.steps * segment.key.total_envs)
        passes = epochs(segment.key, samples.per_env, count, "learner", settings.nepochs)
        return self.adam.descend(lambda rows: (samples.minibatch(rows),), passes, step_size) | {"lr": step_size}

    def state(self) -> State:
        return {"adam": self.adam.state()}

    def load_state(self, state: State) -> None:
        self.adam.load_state(state["adam"])
