"""This rank's environments, and the episodes under way in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from gymnasium import spaces

from tfrl.core.data import Episode, State, Step
from tfrl.core.endings import heartbeat
from tfrl.core.errors import RunError
from tfrl.core.randomness import stream
from tfrl.core.ranges import sampler_of
from tfrl.envs import EnvBatch
from tfrl.job.progress import Stopwatch
from tfrl.policies.policy import Policy
from tfrl.world import World


@dataclass
class EpisodeStats:
    """What environments have done in an iteration. Episodes are keyed by (step, global env index), which orders them
    alike on any number of ranks."""

    steps: int = 0
    frames: int = 0
    episodes: dict[tuple[int, int], Episode] = field(default_factory=dict)

    def pooled(self, world: World) -> "EpisodeStats":
        by_rank = world.gather(self)
        episodes = dict(sorted(item for each in by_rank for item in each.episodes.items()))
        return EpisodeStats(sum(each.steps for each in by_rank), sum(each.frames for each in by_rank), episodes)


class EnvRunner:
    """The next action depends on `observation` and `carry`. `lengths` are the episodes' steps so far."""

    def __init__(self, envs: EnvBatch, indices: range, policy: Policy) -> None:
        self.envs, self.indices, self.stats = envs, indices, EpisodeStats()
        self.carry = policy.first_carry(envs.num_envs)
        self.lengths = np.zeros(envs.num_envs, dtype=int)
        self._returns = np.zeros(envs.num_envs)

    def reset(self) -> None:
        self.observation = self._checked(self.envs.reset())
        self.carry = np.zeros_like(self.carry)
        self._returns[:], self.lengths[:] = 0, 0

    def random_rollout(self, steps: int, seed: int) -> Iterator[np.ndarray]:
        """Yields the observations of a random policy. Call `reset` afterwards."""
        samplers = action_samplers(self.envs, self.indices, seed, "warm-up")
        self.envs.reset()
        for _ in range(steps if samplers else 0):
            heartbeat.beat()
            yield self._checked(self.envs.step(np.stack([sampler.sample() for sampler in samplers])).observation)

    def step(self, executed: np.ndarray, carry: np.ndarray, stopwatch: Stopwatch) -> Step:
        """Takes the actions, and keeps the policy's new carry for the episodes that go on."""
        require_finite_actions(executed)
        stopwatch.switch("env")
        step, stats = self.envs.step(executed), self.stats
        stopwatch.switch(None)
        self._returns += self._checked(step.reward, "reward")
        self.lengths += 1
        self.observation, self.carry = self._checked(step.observation), carry.copy()
        for env in step.last_observations:
            metrics = step.episode_metrics.get(env, {})
            episode = Episode(float(self._returns[env]), int(self.lengths[env]), stopwatch.wall_time, metrics)
            if step.frames[env] and env not in step.abandoned:  # a step of no frames only restarts an environment
                stats.episodes[stats.steps // len(self.indices), self.indices[env]] = episode
            self._returns[env], self.lengths[env], self.carry[env] = 0, 0, 0
        stats.steps += len(self.indices)
        stats.frames += sum(step.frames.tolist())
        return step

    def take_stats(self) -> EpisodeStats:
        stats, self.stats = self.stats, EpisodeStats()
        return stats

    def _checked(self, values: np.ndarray, what: str = "observation") -> np.ndarray:
        for name in values.dtype.names or ():
            self._checked(values[name], what)
        if not _is_finite(values):
            env = self.indices[int(np.argwhere(~np.isfinite(values))[0, 0])]
            raise RunError(f"environment {env} gave a non-finite {what}")
        return values

    def env_states(self) -> list[State]:
        rows = zip(self.envs.state(), self._returns.tolist(), self.lengths.tolist(), self.carry, strict=True)
        return [
            {"env": env, "return": total, "length": length} | ({"carry": carry} if carry.size else {})
            for env, total, length, carry in rows
        ]

    def load_env_states(self, states: Sequence[State | None]) -> bool:
        """Carries on with the episodes under way. Returns whether every environment could."""
        self.observation = self.envs.load_state([state and state["env"] for state in states])
        if not self.envs.exact:  # which ones failed is unknown, and a return must never span two episodes
            self.reset()
            return False
        for env, state in enumerate(states):
            self._returns[env], self.lengths[env] = (state["return"], state["length"]) if state else (0, 0)
            self.carry[env] = (state or {}).get("carry", 0)
        return True


def action_samplers(envs: EnvBatch, indices: range, seed: int, purpose: str) -> list[spaces.Space]:
    """A copy of the action space for each environment, seeded by its global index."""
    samplers = [sampler_of(envs.action_space) for _ in indices]
    for sampler, index in zip(samplers, indices, strict=True):
        sampler.seed(int(stream(seed, purpose, index).integers(2**63)))
    return samplers


def _is_finite(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or np.count_nonzero(np.isfinite(values)) == values.size  # faster than `all`


def require_finite_actions(values: np.ndarray) -> None:
    if not _is_finite(values):
        raise RunError("the policy gave a non-finite action; try a smaller step size")
