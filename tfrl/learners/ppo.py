"""Proximal policy optimisation (Schulman et al. 2017)."""

import numpy as np

from tfrl.config.settings.algorithms import PPOSettings
from tfrl.core.data import Batch, Metrics, State, flat
from tfrl.ops import losses
from tfrl.ops.minibatches import epochs
from tfrl.ops.schedules import scheduled
from tfrl.optim.adam import Adam
from tfrl.optim.objective import Objective, Terms
from tfrl.policies.actor_critic import ActorCritic
from tfrl.policies.minibatch import Minibatch
from tfrl.runtime.backend import tf
from tfrl.world import World


class PPO:
    def __init__(self, policy: ActorCritic, settings: PPOSettings, world: World) -> None:
        self._policy = policy
        self._settings = settings
        objective = Objective("PPO", policy.per_sample(self.terms), policy.variables, world, xla=policy.prefers_xla)
        decay = {"decay": settings.weight_decay, "decayed": policy.torso_kernels}
        self._adam = Adam(objective, epsilon=1e-5, max_norm=settings.max_grad_norm, limit=settings.kl_limit, **decay)

    def update(self, batch: Batch, fraction_done: float) -> Metrics:
        settings, segment = self._settings, batch.segment
        step_size = scheduled(settings.lr, settings.lr_schedule, fraction_done)
        clip = np.float32(scheduled(settings.cliprange, settings.cliprange_schedule, fraction_done))
        samples = self._policy.samples(
            segment,
            actions=flat(segment.actions),
            old_log_probs=flat(segment.log_probs),
            old_values=segment.values,
            advantages=batch.advantages,
            returns=batch.returns,
        )
        count = settings.minibatch_count(segment.steps * segment.key.total_envs)
        passes = epochs(segment.key, samples.per_env, count, "ppo", settings.nepochs)
        return self._adam.descend(lambda rows: (samples.minibatch(rows), clip), passes, step_size) | {"lr": step_size}

    def terms(self, batch: Minibatch, clip: tf.Tensor) -> Terms:
        policy, settings = self._policy, self._settings
        seen = policy.encoded(batch.inputs)
        parameters, values = policy.parameters_and_values(seen)
        log_ratio = policy.head.log_prob(parameters, batch.actions) - batch.old_log_probs
        policy_loss = losses.clipped_surrogate_loss(log_ratio, batch.advantages, clip)
        if settings.cliprange_vf is None:
            value_loss = losses.value_loss(values, batch.returns)
        else:
            value_loss = losses.clipped_value_loss(values, batch.old_values, batch.returns, settings.cliprange_vf)
        entropy = policy.head.entropy(parameters)
        terms = {
            "loss": policy_loss + settings.vf_coeff * value_loss - settings.ent_coeff * entropy,
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "approximate_kl": losses.approximate_kl(log_ratio),
            "clip_fraction": tf.abs(tf.exp(log_ratio) - 1) > clip,
        }
        return policy.with_auxiliary(terms, batch.auxiliary, inputs=seen)

    def state(self) -> State:
        return {"adam": self._adam.state()}

    def load_state(self, state: State) -> None:
        self._adam.load_state(state["adam"])
