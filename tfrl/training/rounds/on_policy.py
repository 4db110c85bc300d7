"""One iteration of on-policy training: collect segments, reward them, and learn from each."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import cast

import numpy as np

from tfrl.config.settings.run import RewardSettings
from tfrl.core.data import Batch, Metrics, PhysicsState, RewardStream, Segment, average, flat
from tfrl.job.job import Job
from tfrl.job.progress import Stopwatch
from tfrl.learners import Learner
from tfrl.model.model import Model
from tfrl.ops.moments import explained_variance, standardize
from tfrl.ops.returns import generalized_advantages
from tfrl.policies.actors import ScoringPolicy
from tfrl.rewards import in_chunks
from tfrl.rollouts.collector import Collector
from tfrl.rollouts.exploration import draw_noise
from tfrl.rollouts.segments import concat_segments
from tfrl.training.rounds.round import Outcome, Round, prefixed
from tfrl.world import World


@dataclass
class Iteration:
    """An iteration under way, and what this rank has gathered in it."""

    number: int
    fraction_done: float
    stopwatch: Stopwatch
    batches: list[Batch] = field(default_factory=list)
    trail: list[PhysicsState] = field(default_factory=list)


class OnPolicyRound(Round):
    def __init__(self, job: Job, model: Model) -> None:
        super().__init__(job, model)
        self._settings = job.config[RewardSettings]
        self._collector = Collector(self._runner, cast(ScoringPolicy, model.policy), model.frame_stack)

    def run(self, iteration: int, fraction_done: float, stopwatch: Stopwatch) -> Outcome:
        model, world, now = self._model, self._world, Iteration(iteration, fraction_done, stopwatch)
        learned = self._learn(now)
        segment = concat_segments([batch.segment for batch in now.batches])
        returns = np.concatenate([batch.returns for batch in now.batches])
        learned["explained_variance"] = explained_variance(segment.values[: segment.size, 0], returns[:, 0], world)
        metrics = prefixed(model.learner_name, learned) | self._train_reward_models(segment, stopwatch)
        # Only now, so that the updates saw the observations just as the policy did when it acted.
        model.reader.measure((segment.observations[rows] for rows in [slice(segment.size)]), world, images=False)
        if now.trail:
            model.visits = model.visits.extended(now.trail, segment.key, world)
            metrics["coverage/cells"] = len(model.visits.cells)

        first_env = np.arange(0, segment.size, len(segment.key.envs))
        advantages = np.concatenate([batch.advantages for batch in now.batches])
        distributions = {"actions": segment.executed, "rewards": segment.rewards, "log_probs": segment.log_probs}
        return Outcome(
            self._runner.take_stats().pooled(world),
            metrics,
            lambda count: segment.observations[first_env[-count:]],
            distributions | {"advantages": advantages, "returns": returns},
        )

    def _learn(self, now: Iteration) -> Metrics:
        """Collects the iteration's batches and learns from them. Returns the learner's metrics, alike on all ranks."""
        return average(
            [
                self._update(now, self._make_batch(now, self._collect(now, part), self._world))
                for part in range(self._job.layout.segments)
            ]
        )

    def _collect(self, now: Iteration, part: int) -> Segment:
        key = self._key(now.number, part)
        rollout = self._collector.collect(
            key, draw_noise(self._model.policy, key, self._job.layout.steps), now.stopwatch
        )
        now.trail += rollout.trail
        return rollout.segment

    def _make_batch(self, now: Iteration, segment: Segment, world: World) -> Batch:
        """Rewards a segment and estimates its advantages, with the statistics of the ranks in `world`."""
        segment, streams = self._reward(now, segment, world)
        advantages, returns = estimate_advantages(segment, streams, self._settings.lam)
        now.batches.append(
            Batch(segment, standardize(advantages, world) if self._settings.norm_adv else advantages, returns)
        )
        return now.batches[-1]

    def _reward(self, now: Iteration, segment: Segment, world: World) -> tuple[Segment, list[RewardStream]]:
        """The segment, with the bonus's features if an auxiliary loss wants them, and its rewards."""
        auxiliary, table = self._model.policy.auxiliary, segment.observations
        with now.stopwatch.part("reward"):
            streams = self._model.mixer.mix(segment, world)
            if auxiliary and auxiliary.read("later_features"):
                features = in_chunks(lambda rows: self._model.bonus.features(table[rows]), len(table))
                segment = replace(segment, features=standardize(features, world))
        return segment, streams

    def _update(self, now: Iteration, batch: Batch) -> Metrics:
        with now.stopwatch.part("update"):
            return cast(Learner, self._model.learner).update(batch, now.fraction_done)


def estimate_advantages(segment: Segment, streams: Sequence[RewardStream], lam: float) -> tuple[np.ndarray, np.ndarray]:
    """Advantages summed over the streams, [T·N], and each stream's value targets, [T·N, S]."""
    shape = segment.rewards.shape
    never = np.zeros(shape, dtype=bool)
    advantages = []
    for stream, values in zip(streams, segment.values.T, strict=True):
        if stream.episodic:
            next_values, terminated, ended = values[segment.next_rows], segment.terminated, segment.ended
        else:  # the first observation of the next episode follows as if nothing had happened
            next_values, terminated, ended = values[shape[1] : segment.size + shape[1]].reshape(shape), never, never
        current = values[: segment.size].reshape(shape)
        advantages.append(
            generalized_advantages(stream.rewards, current, next_values, terminated, ended, stream.discount, lam)
        )
    by_stream = flat(np.stack(advantages, axis=-1)).astype(np.float32)
    return by_stream.sum(axis=1), by_stream + segment.values[: segment.size]
