"""Proximal policy optimisation (Schulman et al. 2017)."""

from collections.abc import Iterator, Sequence

import numpy as np

from tfrl.backend import tf
from tfrl.config.algorithms import PPOSettings
from tfrl.data import Batch, Metrics, Segment, State, flat
from tfrl.nets.policy import ActorCritic
from tfrl.ops import losses
from tfrl.ops.minibatches import minibatches
from tfrl.ops.schedules import scheduled
from tfrl.optim.adam import Adam
from tfrl.optim.objective import Objective, Terms, average
from tfrl.world import World

KL_TOLERANCE = 1.5


class PPO:
    def __init__(self, policy: ActorCritic, settings: PPOSettings, world: World) -> None:
        self._policy = policy
        self._settings = settings
        variables = policy.actor.variables + policy.critic.variables
        self._objective = Objective("PPO", self.terms, variables, world, xla=policy.prefers_xla)
        self._adam = Adam(self._objective, epsilon=1e-5, max_norm=settings.max_grad_norm)

    def update(self, batch: Batch, fraction_done: float) -> Metrics:
        settings, segment = self._settings, batch.segment
        step_size = scheduled(settings.lr, settings.lr_schedule, fraction_done)
        clip = scheduled(settings.cliprange, settings.cliprange_schedule, fraction_done)
        columns = (flat(segment.actions), flat(segment.log_probs), segment.values, batch.advantages, batch.returns)

        steps: list[Metrics] = []
        for rows in self._minibatches(segment):
            observations = self._policy.reader.arrays(segment.observations[rows])
            gradient, metrics = self._objective.gradient(
                observations, *(column[rows] for column in columns), np.float32(clip)
            )
            if steps and settings.target_kl and metrics["approximate_kl"] > KL_TOLERANCE * settings.target_kl:
                break  # the metrics are all-reduced, so every rank stops here
            steps.append(metrics | {"gradient_norm": self._adam.apply(gradient, step_size)})
        return average(steps) | {"lr": step_size, "gradient_steps": len(steps)}

    def terms(
        self,
        observations: Sequence[tf.Tensor],
        actions: tf.Tensor,
        old_log_probs: tf.Tensor,
        old_values: tf.Tensor,
        advantages: tf.Tensor,
        returns: tf.Tensor,
        clip: tf.Tensor,
    ) -> Terms:
        settings, head = self._settings, self._policy.head
        parameters, values = self._policy.parameters_and_values(observations)
        log_ratio = head.log_prob(parameters, actions) - old_log_probs
        policy_loss = losses.clipped_surrogate_loss(log_ratio, advantages, clip)
        if settings.cliprange_vf is None:
            value_loss = losses.value_loss(values, returns)
        else:
            value_loss = losses.clipped_value_loss(values, old_values, returns, settings.cliprange_vf)
        entropy = head.entropy(parameters)
        return {
            "loss": policy_loss + settings.vf_coeff * value_loss - settings.ent_coeff * entropy,
            "policy_loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "approximate_kl": losses.approximate_kl(log_ratio),
            "clip_fraction": tf.abs(tf.exp(log_ratio) - 1) > clip,
        }

    def _minibatches(self, segment: Segment) -> Iterator[np.ndarray]:
        count = self._settings.minibatch_count(segment.steps * segment.key.total_envs)
        for epoch in range(self._settings.nepochs):
            yield from minibatches(segment.key, segment.steps, count, "ppo", epoch)

    def state(self) -> State:
        return {"adam": self._adam.state()}

    def load_state(self, state: State) -> None:
        self._adam.load_state(state["adam"])
