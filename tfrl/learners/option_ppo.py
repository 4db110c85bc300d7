"""PPO on both levels of a policy over options (Sutton et al. 1999).

Both levels are judged by the same λ-return G. The choice of an option has the advantage G − V(s), and the option's
action G − Q(s, option). Each level has its own probability ratio.
"""

import numpy as np

from tfrl.config.settings.algorithms import PPOSettings
from tfrl.core.data import Batch, Metrics, State, flat
from tfrl.ops import losses
from tfrl.ops.minibatches import epochs
from tfrl.ops.moments import standardize
from tfrl.ops.schedules import scheduled
from tfrl.optim.adam import Adam
from tfrl.optim.objective import Objective, Terms
from tfrl.policies.minibatch import Minibatch
from tfrl.policies.options import OptionPolicy
from tfrl.runtime.backend import tf
from tfrl.runtime.graphs import Compiled
from tfrl.world import World


class OptionPPO:
    def __init__(self, policy: OptionPolicy, settings: PPOSettings, world: World) -> None:
        self._policy, self._settings, self._world = policy, settings, world
        objective = Objective("option PPO", self.terms, policy.variables, world, xla=policy.prefers_xla)
        self._adam = Adam(objective, epsilon=1e-5, max_norm=settings.max_grad_norm, limit=settings.kl_limit)
        self._review = Compiled(self._log_probs_and_values, xla=policy.prefers_xla)

    def update(self, batch: Batch, fraction_done: float) -> Metrics:
        settings, segment = self._settings, batch.segment
        step_size = scheduled(settings.lr, settings.lr_schedule, fraction_done)
        clip = np.float32(scheduled(settings.cliprange, settings.cliprange_schedule, fraction_done))
        carries, actions = segment.carries[: segment.size], flat(segment.actions)
        review = self._review.joined(self._policy.read(segment)(np.arange(segment.size)), carries, actions)
        log_probs, values = review[..., 0], review[..., 1]

        advantages = batch.returns.sum(axis=1, keepdims=True) - values
        for level, rows in enumerate([carries[:, -1] == 0, slice(None)]):
            advantages[rows, level] = standardize(advantages[rows, level], self._world)

        columns = {"carries": carries, "actions": actions, "old_log_probs": log_probs, "advantages": advantages}
        samples = self._policy.samples(segment, **columns, returns=batch.returns)
        count = settings.minibatch_count(segment.steps * segment.key.total_envs)
        passes = epochs(segment.key, samples.per_env, count, "options", settings.nepochs)
        return self._adam.descend(lambda rows: (samples.minibatch(rows), clip), passes, step_size) | {"lr": step_size}

    def _log_probs_and_values(self, *inputs: tf.Tensor) -> tf.Tensor:
        """[B, level, 2], with the values summed over the reward streams."""
        levels = self._policy.levels(*inputs)
        return tf.stack([tf.stack([each.log_prob, tf.reduce_sum(each.values, -1)], -1) for each in levels], axis=1)

    def terms(self, batch: Minibatch, clip: tf.Tensor) -> Terms:
        """`old_log_probs` and `advantages` have a column for each level. The high one counts only where it chose."""
        settings, terms = self._settings, {"loss": 0.0, "approximate_kl": 0.0}
        levels = zip(("choice", "action"), self._policy.levels(batch.inputs, batch.carries, batch.actions), strict=True)
        for column, (name, level) in enumerate(levels):
            counts = self._policy.is_choosing(batch.carries)[:, 0] if name == "choice" else 1.0
            log_ratio = counts * (level.log_prob - batch.old_log_probs[:, column])
            policy_loss = losses.clipped_surrogate_loss(log_ratio, batch.advantages[:, column], clip)
            value_loss = tf.reduce_sum(losses.huber_loss(level.values - batch.returns), axis=-1)
            terms["loss"] += counts * (
                policy_loss + settings.vf_coeff * value_loss - settings.ent_coeff * level.entropy
            )
            terms["approximate_kl"] += losses.approximate_kl(log_ratio)
            terms |= {f"{name}_value_loss": counts * value_loss, f"{name}_entropy": level.entropy}
        return terms | {f"option_{option}_share": batch.actions[:, option] for option in range(self._policy.count)}

    def state(self) -> State:
        return {"adam": self._adam.state()}

    def load_state(self, state: State) -> None:
        self._adam.load_state(state["adam"])
