"""What the training loop asks of an iteration, whichever family the algorithm is from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from tfrl.config.settings.policy import PolicySettings
from tfrl.config.settings.run import RunSettings
from tfrl.core.data import Metrics, Segment, State
from tfrl.core.randomness import Key
from tfrl.job.console import say
from tfrl.job.job import Job
from tfrl.job.progress import Stopwatch
from tfrl.model.model import Model
from tfrl.replay.sampling import Replay
from tfrl.rollouts.runner import EnvRunner, EpisodeStats
from tfrl.training.foreground import ForegroundTrainer


@dataclass(frozen=True)
class Outcome:
    """What an iteration did. The statistics and the metrics are of all ranks, and the rest is for TensorBoard."""

    stats: EpisodeStats
    metrics: Metrics
    recent: Callable[[int], np.ndarray]  # the first environment's last observations, at most so many
    distributions: dict[str, np.ndarray]


class Round:
    """A way to spend an iteration. It starts and ends with the same model on every rank."""

    replay: Replay | None = None  # this rank's part

    def __init__(self, job: Job, model: Model) -> None:
        self._job, self._model, self._world = job, model, job.world
        self._seed = job.config[RunSettings].seed
        self.foreground = ForegroundTrainer(job, model) if model.foreground else None
        self._runner = EnvRunner(self.foreground.envs if self.foreground else job.envs, job.env_indices, model.policy)
        self._mixes = "rollout" in job.config.tags or bool(model.reward_models)

    def start(self) -> None:
        """Fits the foreground and measures the observations if that is still to do, then starts every episode."""
        if self.foreground:
            self.foreground.start()
        steps = -(-self._job.config[PolicySettings].warmup_steps // self._job.layout.total_envs)
        if steps and not self._model.reader.is_measured:
            say(self._job, f"measuring observations over {steps * self._job.layout.total_envs:,} random steps")
            self._model.reader.measure(self._runner.random_rollout(steps, self._seed), self._world, images=True)
            if (auxiliary := self._model.policy.auxiliary) and auxiliary.maker.augmenter:
                auxiliary.maker.augmenter.prepare_whitening()
                self._model.reader.load_state(self._world.broadcast(self._model.reader.state()))  # one rank's rounding
        self._start_episodes()

    def iterate(self, iteration: int, fraction_done: float, stopwatch: Stopwatch) -> Outcome:
        """`run`, and then the foreground's turn."""
        outcome = self.run(iteration, fraction_done, stopwatch)
        if self.foreground is None:
            return outcome
        outcome.metrics.update(self.foreground.follow(outcome.stats.steps, stopwatch))
        whole = self.foreground.recent()
        return replace(outcome, recent=lambda count: whole[-count:]) if len(whole) else outcome

    def run(self, iteration: int, fraction_done: float, stopwatch: Stopwatch) -> Outcome:
        raise NotImplementedError

    def env_states(self) -> list[State]:
        states, mixer = self._runner.env_states(), self._model.mixer
        return [state | {"sums": mixer.env_state(env)} for env, state in enumerate(states)] if self._mixes else states

    def load_env_states(self, states: Sequence[State | None]) -> bool:
        """Returns whether every environment carries on exactly."""
        self._model.mixer.start_episodes(len(states))
        is_exact = self._runner.load_env_states(states)
        for env, state in enumerate(states):
            if state and is_exact and self._mixes:
                self._model.mixer.load_env_state(env, state["sums"])
        return is_exact

    def empty_replay(self) -> None:
        """Before one is loaded."""

    def _start_episodes(self) -> None:
        self._runner.reset()
        self._model.mixer.start_episodes(self._job.envs.num_envs)

    def _train_reward_models(self, segment: Segment, stopwatch: Stopwatch) -> Metrics:
        """Returns their metrics, and the rewards that they gave."""
        metrics = self._model.mixer.report()
        with stopwatch.part("reward"):
            for name, reward_model in self._model.reward_models.items():
                metrics |= prefixed(name, reward_model.update(segment))
        return metrics

    def _key(self, iteration: int, part: int = 0) -> Key:
        return Key(self._seed, iteration, self._job.env_indices, self._job.layout.total_envs, part)

    def _follow_rank_zero(self, metrics: Metrics) -> Metrics:
        """After an exchange: takes over rank 0's policy and learner, and returns its metrics."""
        parts = self._model.policy, self._model.learner
        if self._world.size == 1:
            return metrics
        metrics, states = self._world.broadcast((metrics, [] if self._world.rank else [part.state() for part in parts]))
        for part, state in zip(parts, states, strict=True):
            part.load_state(state)
        return metrics


def prefixed(prefix: str, metrics: Metrics) -> Metrics:
    """An auxiliary loss's metrics have their own prefix already."""
    return {name if "/" in name else f"{prefix}/{name}": value for name, value in metrics.items()}
