"""One iteration of on-policy training: collect a segment, reward it, and learn from it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tfrl.config.policy import PolicySettings
from tfrl.config.run import RewardSettings, RunSettings
from tfrl.data import Batch, Episode, Metrics, RewardStream, Segment, State, flat
from tfrl.ops.moments import explained_variance, standardize
from tfrl.ops.returns import generalized_advantages
from tfrl.randomness import Key
from tfrl.training.collector import Collector
from tfrl.training.console import say
from tfrl.training.job import Job
from tfrl.training.model import Model
from tfrl.training.progress import Stopwatch


@dataclass(frozen=True)
class Outcome:
    """What an iteration did on all ranks together; only `batch` is this rank's own."""

    steps: int
    frames: int
    episodes: list[Episode]
    metrics: Metrics
    batch: Batch


class OnPolicyRound:
    def __init__(self, job: Job, model: Model) -> None:
        self._job, self._model, self._world = job, model, job.world
        self._seed = job.config[RunSettings].seed
        self._collector = Collector(job.envs, job.env_indices, model.policy, job.steps, model.frame_stack)

    def start(self) -> None:
        """Measures the observations of a random policy if they are still unknown, then starts every episode."""
        steps = -(-self._job.config[PolicySettings].warmup_steps // self._job.total_envs)
        if steps and not self._model.reader.is_measured:
            say(self._job, f"measuring observations over {steps * self._job.total_envs:,} random steps")
            self._model.reader.measure(self._collector.wander(steps, self._seed), self._world, images=True)
        self._collector.reset()
        self._model.mixer.start_episodes(self._job.envs.num_envs)

    def run(self, iteration: int, fraction_done: float, stopwatch: Stopwatch) -> Outcome:
        job, model, world = self._job, self._model, self._world
        rollout = self._collector.collect(Key(self._seed, iteration, job.env_indices, job.total_envs), stopwatch)
        segment = rollout.segment
        with stopwatch.part("reward"):
            streams, metrics = model.mixer.mix(segment)

        with stopwatch.part("update"):
            settings = job.config[RewardSettings]
            advantages, returns = estimate_advantages(segment, streams, settings.lam)
            batch = Batch(segment, standardize(advantages, world) if settings.norm_adv else advantages, returns)
            learned = model.learner.update(batch, fraction_done)
            learned["explained_variance"] = explained_variance(segment.values[: segment.size, 0], returns[:, 0], world)
            metrics = _prefixed(model.learner_name, learned) | metrics
        with stopwatch.part("reward"):
            for name, reward_model in model.reward_models.items():
                metrics |= _prefixed(name, reward_model.update(segment))
        # Only now, so that the update saw the observations just as the policy did when it acted.
        model.reader.measure((segment.observations[rows] for rows in [slice(segment.size)]), world, images=False)
        if rollout.trail:
            model.visits = model.visits.extended(rollout.trail, segment.key, world)
            metrics["coverage/cells"] = len(model.visits.cells)

        by_rank = world.gather((rollout.frames, rollout.episodes))
        episodes = sorted(item for _, ended in by_rank for item in ended.items())
        frames = sum(frames for frames, _ in by_rank)
        return Outcome(job.steps * job.total_envs, frames, [episode for _, episode in episodes], metrics, batch)

    def env_states(self) -> list[State]:
        mixer = self._model.mixer
        return [state | {"sums": mixer.env_state(env)} for env, state in enumerate(self._collector.env_states())]

    def load_env_states(self, states: Sequence[State | None]) -> bool:
        """Returns whether every environment carries on exactly."""
        self._model.mixer.start_episodes(len(states))
        is_exact = self._collector.load_env_states(states)
        for env, state in enumerate(states):
            if state and is_exact:
                self._model.mixer.load_env_state(env, state["sums"])
        return is_exact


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


def _prefixed(prefix: str, metrics: Metrics) -> Metrics:
    return {f"{prefix}/{name}": value for name, value in metrics.items()}
