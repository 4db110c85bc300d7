"""Stepping this rank's environments with the policy."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tfrl.data import Episode, Segment, State, Step, Whereabouts
from tfrl.envs import EnvBatch
from tfrl.errors import RunError
from tfrl.nets.explorers import make_explorer
from tfrl.nets.policy import ActorCritic
from tfrl.randomness import Key, stream
from tfrl.training.observation_log import ObservationLog
from tfrl.training.progress import Stopwatch


@dataclass(frozen=True)
class Rollout:
    segment: Segment
    episodes: dict[tuple[int, int], Episode]  # by (step, global env index), which orders them on any number of ranks
    frames: int
    trail: list[Whereabouts]  # one for each step, or none


class Collector:
    def __init__(self, envs: EnvBatch, indices: range, policy: ActorCritic, steps: int, frame_stack: int = 1) -> None:
        self._envs, self._indices, self._policy, self._steps = envs, indices, policy, steps
        self._explorer = make_explorer(policy)
        self._returns = np.zeros(envs.num_envs)
        self._lengths = np.zeros(envs.num_envs, dtype=int)
        self._table = ObservationLog(envs.observation_space, envs.num_envs, steps, frame_stack)

    def reset(self) -> None:
        self._observation = self._checked(self._envs.reset())
        self._returns[:], self._lengths[:] = 0, 0

    def wander(self, steps: int, seed: int) -> Iterator[np.ndarray]:
        """Yields the observations of a random policy. Call `reset` afterwards."""
        samplers = [copy.deepcopy(self._envs.action_space) for _ in self._indices]
        for sampler, index in zip(samplers, self._indices, strict=True):
            sampler.seed(int(stream(seed, "warm-up", index).integers(2**63)))
        self._envs.reset()
        for _ in range(steps):
            yield self._checked(self._envs.step(np.stack([sampler.sample() for sampler in samplers])).observation)

    def collect(self, key: Key, stopwatch: Stopwatch) -> Rollout:
        """The next segment, whose observations stay valid until the following call."""
        head, table = self._policy.head, self._table
        period = head.noise_period if head.noise_period > 0 else self._steps
        noise = key.per_env("actions", lambda random: head.noise(random, -(-self._steps // period)))
        table.start(self._observation)
        self._explorer.start()

        records, episodes, trail = [], {}, []
        for t in range(self._steps):
            stopwatch.switch("act")
            actions, executed = self._explorer.act(self._observation, noise[t // period])
            _require_finite(actions)
            stopwatch.switch("env")
            step = self._envs.step(executed)
            stopwatch.switch(None)
            for env, episode in self._account(step, stopwatch):
                episodes[t, self._indices[env]] = episode
            self._observation = self._checked(step.observation)
            table.add(t, step)
            trail += [step.whereabouts] if step.whereabouts else []
            records.append((actions, executed, step.reward, step.terminated, step.truncated, step.frames))

        actions, executed, rewards, terminated, truncated, frames = map(np.array, zip(*records, strict=True))
        observations, next_rows = table.finish()
        with stopwatch.part("act"):
            log_probs, values = self._explorer.score(observations, actions)
        _require_finite(log_probs)
        segment = Segment(
            observations, values, next_rows, actions, executed, log_probs, rewards, terminated, truncated, key
        )
        return Rollout(segment, episodes, int(frames.sum()), trail)

    def _account(self, step: Step, stopwatch: Stopwatch) -> Iterator[tuple[int, Episode]]:
        """Adds a step to the episodes under way, and yields those that it ended."""
        self._returns += self._checked(step.reward, "reward")
        self._lengths += 1
        for env in sorted(step.last_observations):
            metrics = step.episode_metrics.get(env, {})
            yield env, Episode(float(self._returns[env]), int(self._lengths[env]), stopwatch.wall_time, metrics)
            self._returns[env], self._lengths[env] = 0, 0

    def _checked(self, values: np.ndarray, what: str = "observation") -> np.ndarray:
        for field in values.dtype.names or ():
            self._checked(values[field], what)
        if not _is_finite(values):
            env = self._indices[int(np.argwhere(~np.isfinite(values))[0, 0])]
            raise RunError(f"environment {env} gave a non-finite {what}")
        return values

    def env_states(self) -> list[State]:
        rows = zip(self._envs.state(), self._returns.tolist(), self._lengths.tolist(), strict=True)
        return [{"env": env, "return": total, "length": length} for env, total, length in rows]

    def load_env_states(self, states: Sequence[State | None]) -> bool:
        """Carries on with the episodes under way. Returns whether every environment could."""
        self._observation = self._envs.load_state([state and state["env"] for state in states])
        if not self._envs.exact:  # which ones failed is unknown, and a return must never span two episodes
            self.reset()
            return False
        for env, state in enumerate(states):
            self._returns[env], self._lengths[env] = (state["return"], state["length"]) if state else (0, 0)
        return True


def _is_finite(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or np.count_nonzero(np.isfinite(values)) == values.size  # faster than `all`


def _require_finite(values: np.ndarray) -> None:
    if not _is_finite(values):
        raise RunError("the policy gave a non-finite action; try a smaller step size")
