"""An iteration of one whole episode in each environment, for Monte-Carlo returns."""

import itertools

import numpy as np

from tfrl.config.settings.algorithms import A2CSettings
from tfrl.core.data import Batch, Metrics, Segment, flat
from tfrl.core.errors import RunError
from tfrl.inference.evaluation import MAX_EPISODE_STEPS
from tfrl.job.job import Job
from tfrl.model.model import Model
from tfrl.ops.moments import standardize
from tfrl.ops.returns import episode_returns, leave_one_out
from tfrl.rollouts.segments import concat_segments
from tfrl.training.rounds.on_policy import Iteration, OnPolicyRound


class EpisodicRound(OnPolicyRound):
    """Environments step together, so those that finish early play on. Such steps are counted but neither learned from
    nor logged: the episodes that fit into the wait would be the short ones."""

    def _learn(self, now: Iteration) -> Metrics:
        now.batches.append(self._judge_episodes(now, self._play(now)))
        stats, first = self._runner.stats, {}
        for moment, env in sorted(stats.episodes, reverse=True):
            first[env] = moment
        stats.episodes = {(moment, env): stats.episodes[moment, env] for env, moment in first.items()}
        self._start_episodes()
        return self._update(now, now.batches[0])

    def _play(self, now: Iteration) -> Segment:
        segments, has_ended = [], np.zeros(len(self._job.env_indices), bool)
        for part in itertools.count():
            segments.append(self._collect(now, part))
            has_ended |= segments[-1].ended.any(axis=0)
            if not self._world.sum(np.count_nonzero(~has_ended)):
                break
            if len(segments) * self._job.layout.steps >= MAX_EPISODE_STEPS:
                raise RunError(f"an episode has not ended in {MAX_EPISODE_STEPS:,} steps; set max_episode_steps")
        return concat_segments(segments)

    def _judge_episodes(self, now: Iteration, segment: Segment) -> Batch:
        world, is_playing = self._world, np.cumsum(segment.ended, axis=0) == segment.ended
        segment, streams = self._reward(now, segment, world)
        returns = np.stack([episode_returns(each.rewards, is_playing, each.discount) for each in streams], axis=-1)
        total, values = returns.sum(axis=-1), segment.values[: segment.size]
        totals, counts = world.sum(np.stack([total.sum(axis=1), is_playing.sum(axis=1)]))
        if self._job.config[A2CSettings].baseline == "leave_one_out":
            advantages = flat(total - leave_one_out(total, totals, counts))
        else:
            advantages = flat(total) - values.sum(axis=-1)
        counted = flat(is_playing)
        if self._settings.norm_adv:
            advantages[counted] = standardize(advantages[counted], world)
        weights = counted * (segment.steps * segment.key.total_envs / counts.sum())
        targets = np.where(counted[:, None], flat(returns), values)
        return Batch(segment, *(each.astype(np.float32) for each in (advantages * counted, targets, weights)))


def segments_or_episodes(job: Job, model: Model) -> OnPolicyRound:
    return (EpisodicRound if "monte_carlo" in job.config.tags else OnPolicyRound)(job, model)
