"""Stepping this rank's environments with the policy."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tfrl.data import Episode, Segment, State, Step, Whereabouts
from tfrl.envs import EnvBatch
from tfrl.errors import RunError
from tfrl.nets.policy import ActorCritic
from tfrl.randomness import Key, stream
from tfrl.training.progress import Stopwatch


@dataclass(frozen=True)
class Rollout:
    segment: Segment
    episodes: dict[tuple[int, int], Episode]  # by (step, global env index), which orders them on any number of ranks
    frames: int
    trail: list[Whereabouts]  # one for each step, or none


class Collector:
    def __init__(self, envs: EnvBatch, indices: range, policy: ActorCritic, steps: int) -> None:
        self._envs, self._indices, self._policy, self._steps = envs, indices, policy, steps
        self._returns = np.zeros(envs.num_envs)
        self._lengths = np.zeros(envs.num_envs, dtype=int)
        self._table: np.ndarray | None = None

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
        count, head = self._envs.num_envs, self._policy.head
        period = head.noise_period if head.noise_period > 0 else self._steps
        noise = key.per_env("actions", lambda random: head.noise(random, -(-self._steps // period)))
        table = self._observation_table()
        next_rows = np.arange(count, (self._steps + 1) * count).reshape(self._steps, count)
        used_rows = (self._steps + 1) * count

        records, episodes, trail = [], {}, []
        for t in range(self._steps):
            table[t * count : (t + 1) * count] = self._observation
            with stopwatch.part("act"):
                actions, executed, log_probs, values = self._policy.explore(self._observation, noise[t // period])
                if not np.isfinite(log_probs).all():
                    raise RunError("the policy gave a non-finite action; try a smaller step size")
            with stopwatch.part("env"):
                step = self._envs.step(executed)
            for env, episode in self._account(step, stopwatch):
                episodes[t, self._indices[env]] = episode
                table[used_rows], next_rows[t, env] = step.last_observations[env], used_rows
                used_rows += 1
            self._observation = self._checked(step.observation)
            trail += [step.whereabouts] if step.whereabouts else []
            records.append(
                (values, actions, executed, log_probs, step.reward, step.terminated, step.truncated, step.frames)
            )

        acted_rows = self._steps * count
        table[acted_rows : acted_rows + count] = self._observation
        values, actions, executed, log_probs, rewards, terminated, truncated, frames = map(
            np.stack, zip(*records, strict=True)
        )
        with stopwatch.part("act"):
            other_values = self._policy.estimate_values(table[acted_rows:used_rows])
        values = np.concatenate([*values, other_values])
        segment = Segment(
            table[:used_rows], values, next_rows, actions, executed, log_probs, rewards, terminated, truncated, key
        )
        return Rollout(segment, episodes, int(frames.sum()), trail)

    def _observation_table(self) -> np.ndarray:
        """Has room for every step to end an episode. Rows that are never written take no memory."""
        if self._table is None:
            rows = (2 * self._steps + 1) * self._envs.num_envs
            self._table = np.empty((rows, *self._observation.shape[1:]), self._observation.dtype)
        return self._table

    def _account(self, step: Step, stopwatch: Stopwatch) -> Iterator[tuple[int, Episode]]:
        """Adds a step to the episodes under way, and yields those that it ended."""
        self._returns += self._checked(step.reward, "reward")
        self._lengths += 1
        for env in np.flatnonzero(step.ended).tolist():
            metrics = step.episode_metrics.get(env, {})
            yield env, Episode(float(self._returns[env]), int(self._lengths[env]), stopwatch.wall_time, metrics)
            self._returns[env], self._lengths[env] = 0, 0

    def _checked(self, values: np.ndarray, what: str = "observation") -> np.ndarray:
        for field in values.dtype.names or ():
            self._checked(values[field], what)
        if values.dtype.kind == "f" and not np.isfinite(values).all():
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
